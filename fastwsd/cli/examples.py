"""``fastwsd examples``"""

from typing import Annotated

import typer

from fastwsd.cli import learning, options
from fastwsd.cli.options import Files, SensesTable, TableOption


def examples(
    files: Files,
    n: Annotated[int, typer.Option("-n", metavar="N", help="Sentences for each sense.")] = 5,
    output: TableOption = None,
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
    """Write the sentences that illustrate each sense best."""
    from fastwsd.labelling.examples import GoodExamples, good_examples

    running = {"precision": precision, "device": device, "no_cache": no_cache}
    wsd = learning.make_disambiguator(model, pos=pos, no_drop=no_drop, language=language, **running)
    destination = GoodExamples.output(output, force=force)
    found = good_examples(files, wsd, n=n, senses=senses, **options.reading(encoding, column))
    destination.write_table(found.to_rows())
