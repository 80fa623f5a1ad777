"""``fastwsd tag``"""

import logging
import os
import sys
from typing import Annotated, Any

import typer

from fastwsd.cli import learning, options, streaming
from fastwsd.errors import InputError, some

logger = logging.getLogger(__name__)


def tag(
    text: Annotated[
        str | None, typer.Argument(help="The text to tag. Default: standard input.")
    ] = None,
    inputs: options.InputsOption = None,
    output: options.OutputOption = None,
    model: Annotated[
        str, typer.Option(metavar="base|fast|PATH", help="A bundled tagger, or one you trained.")
    ] = "base",
    senses: options.SensesTable = None,
    precision: learning.Precision = None,
    device: learning.Device = None,
    scheduler: options.Scheduler = None,
    encoding: options.Encoding = None,
    column: options.Column = None,
    force: options.Force = False,
) -> None:
    """Give WordNet senses to English text, or to the marked instances of a corpus or table.

    Common senses that are newer than WordNet have names that begin with "new:". With --senses,
    the glossary's words get its senses; --senses wordnet gives WordNet's alone.
    """
    from fastwsd._utils.unpacking import STANDARD_INPUT
    from fastwsd.data.inputs import Inputs
    from fastwsd.data.options import ReadOptions
    from fastwsd.data.sense_keys import names_wordnet
    from fastwsd.streaming.tagging import tagging
    from fastwsd.tagger import Tagger
    from fastwsd.tagger.sources import read_document_parts, split_document

    if text is not None and inputs:
        raise InputError("Give either a text or -i FILE, not both.")
    if text is None and not inputs and sys.stdin.isatty():
        raise InputError('There is nothing to tag. Try: fastwsd tag "She sat on the bank."')
    if text and "." in text.strip(". ") and os.path.isfile(text):  # noqa: PTH113 (takes any text)
        raise InputError(f"{text} is a file. To tag what it holds, use: fastwsd tag -i {text}")
    sources = (inputs or [STANDARD_INPUT]) if text is None else []
    stated = ReadOptions(**options.reading(encoding, column))
    glossary: Any = senses
    if senses and not names_wordnet(senses):
        from fastwsd.corpora.glossaries import open_glossary

        glossary = open_glossary(senses, stated)
    files = Inputs(sources, streaming.report, output, corpora=True, options=stated)
    out = files.open_output(
        "tags",
        lambda files: (one for part in files.read(read_document_parts) for one in part.instances),
        force=force,
    )
    parts = files.read(read_document_parts) if text is None else split_document("", [text])
    parts = streaming.begin(parts, files)
    with learning.connect(scheduler) as cluster:
        tagger = Tagger.load(
            model, senses=glossary, precision=precision or "auto", device=device or "auto"
        )
        unknown = streaming.stream(tagging(tagger, out.form), parts, files, out, cluster)
    if unknown:
        words = some(list(unknown))
        logger.warning(f"WordNet has no sense for {unknown.total():,} instances, of: {words}")
    streaming.end(files)
