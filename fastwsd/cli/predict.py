"""``fastwsd predict``"""

import sys
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from fastwsd.cli import learning, options, streaming
from fastwsd.cli.options import OutputOption, Scheduler
from fastwsd.errors import InputError


def predict(
    saved: Annotated[
        Path, typer.Argument(help="A model written by propagate --save, or train networks.")
    ],
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE...",
            readable=False,
            help="Tables, lexical samples, texts or folders. Default, or -: standard input.",
        ),
    ] = None,
    output: OutputOption = None,
    min_score: learning.MinScore = None,
    language: options.Language = None,
    form: options.Form = None,
    exclude: options.Exclude = None,
    precision: learning.Precision = None,
    device: learning.Device = None,
    no_cache: learning.NoCache = False,
    scheduler: Scheduler = None,
    encoding: options.Encoding = None,
    column: options.Column = None,
    force: options.Force = False,
) -> None:
    """Apply a saved model to the rows of tables, or to its words wherever a text has them."""
    from fastwsd._utils.unpacking import STANDARD_INPUT
    from fastwsd.data.inputs import Inputs
    from fastwsd.data.options import ReadOptions
    from fastwsd.labelling.finding import describe_forms
    from fastwsd.streaming import predicting

    if not files and sys.stdin.isatty():
        raise InputError("There is nothing to predict. Name tables or texts after the model.")
    running = learning.chosen(
        min_score=min_score, precision=precision, device=device, no_cache=no_cache
    )
    model, identity = predicting.load(saved, running)
    search = predicting.search_for(model, language, options.forms(form), options.excluded(exclude))
    inputs = Inputs(
        files or [STANDARD_INPUT],
        streaming.report,
        output,
        predicting.SUFFIXES,
        corpora=True,
        options=ReadOptions(**options.reading(encoding, column), language=language),
    )
    out = inputs.open_output("predictions", partial(predicting.read_for, search), force=force)
    found: Counter[str] = Counter()
    instances = predicting.read_for(search, inputs, found)
    if out.form == "key":
        instances = predicting.numbered(instances)
    instances = streaming.begin(instances, inputs, predicting.nothing_for(model))
    job = predicting.predicting(model, identity, out.form)
    with learning.connect(scheduler) as cluster:
        doubts = streaming.stream(job, instances, inputs, out, cluster)
    describe_forms(found)
    learning.describe_doubts(doubts, model.min_score)
    streaming.end(inputs)
