"""``fastwsd predict``"""

from pathlib import Path
from typing import Annotated

import typer

from fastwsd.cli import learning
from fastwsd.cli.options import Files, Output


def predict(
    saved: Annotated[
        Path, typer.Argument(help="A model written by propagate --save, or train networks.")
    ],
    files: Files,
    output: Output = None,
    min_score: learning.MinScore = None,
    precision: learning.Precision = None,
    device: learning.Device = None,
    no_cache: learning.NoCache = False,
) -> None:
    """Apply a saved model to new rows."""
    from fastwsd.corpora import check_output, read, write
    from fastwsd.disambiguator import Disambiguator
    from fastwsd.word_networks import WordNetworks, holds_networks

    options = learning.chosen(
        min_score=min_score, precision=precision, device=device, no_cache=no_cache
    )
    wsd = (WordNetworks if holds_networks(saved) else Disambiguator).load(saved, **options)
    instances = read(*files)
    check_output(output, instances)
    if isinstance(wsd, WordNetworks):
        write(instances, output, wsd.predict(instances))
        return
    results = wsd.apply(instances)
    results.write(output)
    learning.describe_doubts(results)
