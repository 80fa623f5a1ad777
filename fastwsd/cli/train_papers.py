"""``fastwsd train vectors``, ``lstm`` and ``networks``"""

import logging
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from fastwsd.cli import options

logger = logging.getLogger(__name__)

Texts = Annotated[
    list[Path],
    typer.Argument(
        metavar="TEXT...", help="Text files, folders, or Wikipedia dumps (.xml.bz2); - is stdin."
    ),
]
Out = Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help="The file to write.")]
Count = Annotated[int, typer.Option(min=1)]
TokensOption = Annotated[int | None, typer.Option(min=1, help="Read only this many.")]
Seed = Annotated[int, typer.Option(min=0)]
Jobs = Annotated[int | None, typer.Option(min=1, help="Threads. Default: every core.")]


def vectors(
    texts: Texts,
    output: Out,
    architecture: Literal["cbow", "skip-gram", "fasttext"] = "skip-gram",
    dimensions: Count = 250,
    epochs: Count = 5,
    min_count: Annotated[int, typer.Option(min=1, help="Rarer words get no vector.")] = 5,
    tokens: TokensOption = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    encoding: options.Encoding = None,
    column: options.Column = None,
    force: options.Force = False,
) -> None:
    """Train word vectors for --model. OUT ends in .bin, or in .vec or .txt for text."""
    from fastwsd.encoders.training.vectors import train_vectors

    train_vectors(
        texts,
        output,
        architecture=architecture,
        dimensions=dimensions,
        epochs=epochs,
        min_count=min_count,
        tokens=tokens,
        seed=seed,
        n_jobs=jobs,
        force=force,
        **options.reading(encoding, column),
    )
    logger.info("Wrote %s", output)


def lstm(
    texts: Texts,
    output: Out,
    dimensions: Count = 128,
    epochs: Count = 1,
    vocabulary: Annotated[int, typer.Option(min=1, help="How many words it knows.")] = 20_000,
    tokens: TokensOption = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    encoding: options.Encoding = None,
    column: options.Column = None,
    force: options.Force = False,
) -> None:
    """Train an LSTM for --model, to predict each word from its context."""
    from fastwsd.encoders.training.lstm import train_lstm

    train_lstm(
        texts,
        output,
        dimensions=dimensions,
        epochs=epochs,
        vocabulary=vocabulary,
        tokens=tokens,
        seed=seed,
        n_jobs=jobs,
        force=force,
        **options.reading(encoding, column),
    )
    logger.info("Wrote %s", output)


def networks(
    corpora: Annotated[
        list[str],
        typer.Argument(
            metavar="CORPUS...",
            help="semcor, line-hard-serve, or files and folders of SemCor, OMSTI, the unified XML "
            "or lexical samples.",
        ),
    ],
    output: Out,
    model: Annotated[
        str, typer.Option(metavar="NAME_OR_PATH", help="The input: cues, an LSTM or any encoder.")
    ] = "cues",
    cues: Annotated[int | None, typer.Option(min=1, help="For each word. Default: 500.")] = None,
    cue_vectors: Annotated[
        Path | None,
        typer.Option(metavar="VECTORS", help="Take each word's neighbours in these as its cues."),
    ] = None,
    min_senses: Annotated[int, typer.Option(min=1, help="In WordNet, to get a network.")] = 10,
    hidden: Annotated[int | None, typer.Option(min=1, help="Units. Default: 32.")] = None,
    lam: Annotated[float | None, typer.Option(min=0, help="The cost's λ. Default: 0.3.")] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="At most. Default: 60.")] = None,
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Write a cost curve, a PCA plot and each word's score."
        ),
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    force: options.Force = False,
) -> None:
    """Train a network for each highly ambiguous word on a 6:2:2 split, for `predict`."""
    from fastwsd._utils.archive import NETWORKS, check_model_path
    from fastwsd._utils.extras import require
    from fastwsd.encoders import make_encoder
    from fastwsd.errors import InputError
    from fastwsd.evaluation import network_report
    from fastwsd.methods.network import Network
    from fastwsd.word_networks.training import held_out_scores, split_corpora, train_networks

    check_model_path(output, NETWORKS, force=force)
    if (cue_options := _given(n_cues=cues, vectors=cue_vectors)) and model != "cues":
        raise InputError("--cues and --cue-vectors are for --model cues. Leave them out.")
    encoder = make_encoder(model, n_jobs=jobs, **cue_options)
    network = Network(seed=seed, n_jobs=jobs, **_given(hidden=hidden, lam=lam, epochs=epochs))
    if report:
        require("matplotlib")
        network_report.check_folder(report, force=force)
    split = split_corpora(corpora, min_senses=min_senses, seed=seed)
    logger.info(f"Training {len(split.senses):,} networks on {len(split.instances):,} instances")
    trained = train_networks(split, encoder, network)
    trained.networks.save(output, force=force)
    scores = held_out_scores(trained)
    for name, result in scores.items():
        print(f"{name}: F1 {100 * result.f1:.1f} on {result.total:,} test instances")
    if report:
        network_report.write_report(trained, scores, report)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
