"""``fastwsd find``"""

import logging
import sys
from collections import Counter
from functools import partial
from typing import Annotated

import typer

from fastwsd.cli import learning, options, streaming
from fastwsd.errors import InputError

logger = logging.getLogger(__name__)


def find(
    words: Annotated[
        list[str],
        typer.Argument(metavar="WORD...", help='Words, abbreviations or "quoted phrases".'),
    ],
    inputs: options.InputsOption = None,
    output: options.OutputOption = None,
    language: options.Language = None,
    form: options.Form = None,
    exclude: options.Exclude = None,
    sample: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="At most N rows a word, from all over the input."),
    ] = None,
    scheduler: options.Scheduler = None,
    encoding: options.Encoding = None,
    column: options.Column = None,
    force: options.Force = False,
) -> None:
    """Collect the occurrences of words in your texts into a table.

    Inflected forms match too (bank: banks, banked; bank.n: the noun's only). An abbreviation
    matches in its own case. Reads text, Markdown, HTML, DOCX, PDF and tables of texts.
    """
    from fastwsd._utils.unpacking import STANDARD_INPUT
    from fastwsd.data.formats.registry import WRITTEN_SUFFIXES
    from fastwsd.data.inputs import Inputs
    from fastwsd.data.options import ReadOptions
    from fastwsd.data.output import check_format
    from fastwsd.data.words.search import Search
    from fastwsd.labelling import finding
    from fastwsd.streaming.finding import copying, searching

    if not inputs and sys.stdin.isatty():
        raise InputError("There is no text to search. Name files or folders after -i.")
    if output:
        check_format(output, [suffix for suffix in WRITTEN_SUFFIXES if suffix != ".key"])
    search = Search.of(words, language, options.forms(form), options.excluded(exclude))
    stated = ReadOptions(**options.reading(encoding, column))
    files = Inputs(inputs or [STANDARD_INPUT], streaming.report, output, options=stated)
    out = files.open_output("instances", partial(finding.found_in, search, sample), force=force)
    counts: Counter[str] = Counter()
    if sample:
        drawn = streaming.begin(finding.found_in(search, sample, files, counts), files)
        streaming.stream(copying(out.form), drawn, files, out, None)
    else:
        stretches = streaming.begin(finding.read_stretches(search, files), files)
        with learning.connect(scheduler) as cluster, searching(search, out.form) as job:
            counts = streaming.stream(job, stretches, files, out, cluster)
    finding.describe_forms(counts, search.words)
    if not counts:
        hint = "" if inputs else " To search files, name them after -i."
        raise InputError(f"Nothing was found, so nothing was written.{hint}")
    if sample:
        logger.info(f"Drew at most {sample:,} rows of each word from these.")
    streaming.end(files)
