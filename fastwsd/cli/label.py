"""``fastwsd label``"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from fastwsd.cli import learning, options
from fastwsd.cli.options import SensesTable

logger = logging.getLogger(__name__)


def label(
    file: Annotated[Path, typer.Argument(help="A table. Each answer is saved in it at once.")],
    browser: Annotated[
        bool, typer.Option("--browser", help="Label, and revise the senses, on a local page.")
    ] = False,
    port: Annotated[
        int | None,
        typer.Option(metavar="N", help="The page's, on 127.0.0.1. By default any free one."),
    ] = None,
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
) -> None:
    """Label the most useful rows in the terminal or a browser, a key for each."""
    from fastwsd.labelling.asking import label

    running = {"precision": precision, "device": device, "no_cache": no_cache}
    wsd = learning.make_disambiguator(model, pos=pos, no_drop=no_drop, language=language, **running)
    reading = options.reading(encoding, column)
    if answers := label(file, wsd, browser=browser, port=port, senses=senses, **reading):
        logger.info(
            f"Answers saved in {file}: {answers:,}. `fastwsd propagate` gives senses to the rest."
        )
