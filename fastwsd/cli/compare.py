"""``fastwsd compare``"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from fastwsd.cli import learning, options
from fastwsd.cli.options import Files, SensesTable

logger = logging.getLogger(__name__)


def compare(
    files: Files,
    by: Annotated[str, options.BY],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .csv, .tsv, .xlsx or .jsonl file, or a report (.html) with the shares drawn.",
        ),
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
    force: options.Force = False,
) -> None:
    """Give each sense's share in each group, with a 95% interval."""
    from fastwsd.data.terminal import table_lines
    from fastwsd.labelling.comparing import Comparison, compare
    from fastwsd.labelling.reporting import PAGE_SUFFIXES, report

    running = {"precision": precision, "device": device, "no_cache": no_cache}
    wsd = learning.make_disambiguator(model, pos=pos, no_drop=no_drop, language=language, **running)
    reading = options.reading(encoding, column)
    if output and output.suffix.lower() in PAGE_SUFFIXES:
        report(files, output, wsd, by=by, senses=senses, force=force, **reading)
        logger.info(f"Wrote {output}. Open it in a browser.")
        return
    destination = Comparison.output(output, force=force)
    comparison = compare(files, by, wsd, senses=senses, **reading)
    destination.write_table(comparison.to_rows())
    ranked = [{"word": word, "difference": v} for word, v in comparison.differences.items()]
    logger.info("".join(table_lines(ranked[: learning.MOST_WORDS_LISTED])).rstrip())
