"""``fastwsd find``"""

import logging
import sys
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
    inputs: options.Inputs = None,
    output: options.Output = None,
    scheduler: options.Scheduler = None,
    encoding: options.Encoding = None,
    column: options.Column = None,
    force: options.Force = False,
) -> None:
    """Collect the occurrences of words in your texts into a table.

    Inflected forms match too (bank: banks, banked; bank.n: the noun's only). An abbreviation
    matches in its own case. Reads text, Markdown, DOCX and tables of texts, gzipped or not.
    """
    from fastwsd.corpora.destination import FORMATS, check_format
    from fastwsd.corpora.options import ReadOptions
    from fastwsd.corpora.unpacking import STANDARD_INPUT
    from fastwsd.labelling import finding
    from fastwsd.streaming.inputs import Inputs
    from fastwsd.streaming.sink import Sink

    if not inputs and sys.stdin.isatty():
        raise InputError("There is no text to search. Name files or folders after -i.")
    if output:
        check_format(output, [suffix for suffix in FORMATS if suffix != ".key"])
    wanted = finding.clean_words(words)
    stated = ReadOptions(**options.reading(encoding, column))
    files = Inputs(inputs or [STANDARD_INPUT], streaming.report, output, options=stated)
    sink = Sink(files, "instances", partial(finding.found_in, wanted), force=force)
    stretches = streaming.begin(files.read(partial(finding.read_stretches, wanted)), files)
    with learning.connect(scheduler) as cluster, finding.searching(wanted) as job:
        counts = streaming.stream(job, stretches, sink, cluster)
    finding.warn_of_missing([word for word in wanted if not counts[word]])
    if not counts:
        hint = "" if inputs else " To search files, name them after -i."
        raise InputError(f"Nothing was found, so nothing was written.{hint}")
    logger.info(f"Found {', '.join(f'{w} ({counts[w]:,})' for w in wanted if counts[w])}.")
    streaming.end(files)
