"""``fastwsd report``"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from fastwsd.cli import learning, options
from fastwsd.cli.options import Files, SensesTable

logger = logging.getLogger(__name__)


def report(
    files: Files,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT.html", help="The page to write.")
    ],
    by: Annotated[str | None, options.BY] = None,
    model: learning.ModelOption = None,
    method: learning.Method = "auto",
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
    """Write an offline page: a map, a concordance, rows to check.

    Give it the --method that propagate had.
    """
    from fastwsd.labelling.reporting import report

    running = {"precision": precision, "device": device, "no_cache": no_cache}
    wsd = learning.make_disambiguator(
        model, method=method, pos=pos, no_drop=no_drop, language=language, **running
    )
    reading = options.reading(encoding, column)
    report(files, output, wsd, by=by, senses=senses, force=force, **reading)
    logger.info(f"Wrote {output}. Open it in a browser.")
