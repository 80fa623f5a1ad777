"""``fastwsd suggest``"""

import logging
from typing import Annotated

import typer

from fastwsd.cli import learning, options
from fastwsd.cli.options import Files, OutputOption, SensesTable
from fastwsd.errors import InputError

logger = logging.getLogger(__name__)


def suggest(
    files: Files,
    n: Annotated[
        float,
        typer.Option(
            "-n", metavar="N", help="Rows for each word, or if below 1 a share of its rows."
        ),
    ] = 10,
    output: OutputOption = None,
    model: learning.ModelOption = None,
    senses: SensesTable = None,
    pos: learning.Pos = False,
    no_drop: learning.NoDrop = False,
    language: options.Language = None,
    precision: learning.Precision = None,
    device: learning.Device = None,
    no_cache: learning.NoCache = False,
    encoding: options.Encoding = None,
    column: options.Column = None,
    force: options.Force = False,
) -> None:
    """Write the rows most worth labelling."""
    from fastwsd.corpora.glossaries import open_glossary
    from fastwsd.data.options import ReadOptions
    from fastwsd.data.output import Output
    from fastwsd.data.reading import read

    running = {"precision": precision, "device": device, "no_cache": no_cache}
    wsd = learning.make_disambiguator(model, pos=pos, no_drop=no_drop, language=language, **running)
    reading = options.reading(encoding, column)
    reading["language"] = language
    stated = ReadOptions(**reading)
    glossary = open_glossary(senses, stated)
    instances = read(*files, senses=glossary, **reading)
    unanswered = [i for i in instances if not i.senses and not i.unsure]
    if not unanswered:
        raise InputError("Every row has an answer already, so there is nothing to suggest.")
    destination = Output(output, unanswered, "sample", options=stated, force=force)
    chosen = wsd.suggest(instances, n, senses=glossary)
    destination.write(chosen)
    logger.info(
        f"Chose {len(chosen):,} of {len(unanswered):,} unlabelled rows. Fill in their senses, and "
        "give that file to `fastwsd propagate` together with the others."
    )
