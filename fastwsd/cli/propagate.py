"""``fastwsd propagate``"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from fastwsd.cli import learning
from fastwsd.cli.options import Files, Output, Scheduler, SensesTable
from fastwsd.errors import InputError

logger = logging.getLogger(__name__)


def propagate(
    files: Files,
    output: Output = None,
    model: learning.Model = None,
    method: learning.Method = "auto",
    save: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Also save the model, for predict.")
    ] = None,
    min_score: learning.MinScore = None,
    senses: SensesTable = None,
    pos: learning.Pos = False,
    precision: learning.Precision = None,
    device: learning.Device = None,
    no_cache: learning.NoCache = False,
    scheduler: Scheduler = None,
) -> None:
    """Give a sense to every unlabelled row."""
    from fastwsd.corpora import Destination, Inventory, read
    from fastwsd.corpora.tables import some
    from fastwsd.saving import check_model_path

    running = {"precision": precision, "device": device, "no_cache": no_cache}
    wsd = learning.make_disambiguator(model, method=method, min_score=min_score, pos=pos, **running)
    inventory = Inventory(senses) if senses else None
    instances = read(*files, senses=inventory)
    destination = Destination(output, instances)
    if save:
        check_model_path(save)
        if output and output.resolve() == save.resolve():
            raise InputError(f"{save} cannot be both the output and the model. Name two files.")

    with learning.connect(scheduler) as cluster:
        if cluster:
            wsd.encoder = cluster.encoder(wsd.encoder)
        results = wsd.fit(instances).results_
    if save:
        wsd.save(save)
    destination.write(results.predictions, results.columns)
    learning.describe_words(results)
    learning.describe_doubts(results.doubts, results.min_score)
    if all(instance.senses for instance in instances) and not save:
        logger.warning("Every row has a label already, so nothing was predicted.")
    unlabelled = [
        f"{sense} ({word})"
        for word, labelled in sorted(results.senses.items())
        for sense in (inventory.senses_of(word) if inventory else ())
        if sense not in labelled
    ]
    if unlabelled:
        logger.warning(f"No row can get these senses until one is labelled: {some(unlabelled)}.")
