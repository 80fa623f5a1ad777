"""``fastwsd propagate``"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from fastwsd.cli import learning, options
from fastwsd.cli.options import Files, OutputOption, Scheduler, SensesTable
from fastwsd.errors import InputError, some

logger = logging.getLogger(__name__)


def propagate(
    files: Files,
    output: OutputOption = None,
    model: learning.ModelOption = None,
    method: learning.Method = "auto",
    save: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Also save the model, for predict.")
    ] = None,
    min_score: learning.MinScore = None,
    senses: SensesTable = None,
    pos: learning.Pos = False,
    no_drop: learning.NoDrop = False,
    language: options.Language = None,
    precision: learning.Precision = None,
    device: learning.Device = None,
    no_cache: learning.NoCache = False,
    scheduler: Scheduler = None,
    encoding: options.Encoding = None,
    column: options.Column = None,
    force: options.Force = False,
) -> None:
    """Give a sense to every unlabelled row, from labels or a glossary."""
    from fastwsd._utils.archive import DISAMBIGUATOR, check_model_path
    from fastwsd.corpora.glossaries import open_glossary
    from fastwsd.data.options import ReadOptions
    from fastwsd.data.output import Output
    from fastwsd.data.reading import read

    running = {"precision": precision, "device": device, "no_cache": no_cache}
    wsd = learning.make_disambiguator(
        model,
        method=method,
        min_score=min_score,
        pos=pos,
        no_drop=no_drop,
        language=language,
        **running,
    )
    reading = options.reading(encoding, column)
    reading["language"] = language
    stated = ReadOptions(**reading)
    glossary = open_glossary(senses, stated)
    instances = read(*files, senses=glossary, **reading)
    destination = Output(output, instances, "predictions", options=stated, force=force)
    if save:
        check_model_path(save, DISAMBIGUATOR, force=force)
        if output and output.resolve() == save.resolve():
            raise InputError(f"{save} cannot be both the output and the model. Name two files.")

    with learning.connect(scheduler) as cluster:
        if cluster:
            wsd.encoder = cluster.encoder(wsd.encoder)
        results = wsd.fit(instances, senses=glossary).results_
    if save:
        wsd.save(save, force=force)
    destination.write(results.instances, results.predictions, results.columns)
    learning.describe_words(results)
    learning.describe_doubts(results.doubts, results.min_score)
    if all(instance.senses for instance in instances) and not save:
        logger.warning("Every row has a label already, so nothing was predicted.")
    unlabelled = [
        f"{sense} ({word})"
        for word, labelled in sorted(results.senses.items())
        for sense in (glossary.senses_of(word) if glossary else ())
        if sense not in labelled
    ]
    if unlabelled:
        logger.warning(
            f"No row can get these senses until one is labelled or defined: {some(unlabelled)}."
        )
