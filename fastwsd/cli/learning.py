"""What the commands that learn senses share: their options, and the account of a run."""

import logging
from collections import Counter
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from fastwsd.disambiguator.model import Disambiguator
    from fastwsd.disambiguator.results import Results
    from fastwsd.integrations.dask import Cluster

logger = logging.getLogger(__name__)

MOST_WORDS_LISTED = 100

ModelOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME_OR_PATH",
        help="base or fast (English), multilingual, a Hugging Face encoder, a file of word "
        "vectors, or cues. Default: auto, which is the one that the table was made with, or else "
        "one for its language.",
    ),
]
Pos = Annotated[bool, typer.Option("--pos", help="Add the part-of-speech tags around the word.")]
NoDrop = Annotated[
    bool,
    typer.Option(
        "--no-drop", help="Take every word piece through base or fast: slower, a little better."
    ),
]
Method = Annotated[str, typer.Option(metavar="NAME", help="auto, lp, lgc, grf, omni or network.")]
MinScore = Annotated[
    float | None,
    typer.Option(metavar="SCORE", help="Leave the sense empty below this score, from 0 to 1."),
]
Precision = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The encoder's: auto, int8, float16 or float32."),
]
Device = Annotated[
    str | None, typer.Option(metavar="NAME", help="The encoder's: auto, cpu, cuda, cuda:N or mps.")
]
NoCache = Annotated[
    bool, typer.Option("--no-cache", help="Neither read nor store vectors on disk.")
]


def chosen(*, no_cache: bool = False, **options: Any) -> dict[str, Any]:
    """The options that the user gave, as `Disambiguator` takes them."""
    return {"cache": not no_cache} | {
        key: value for key, value in options.items() if value is not None
    }


def make_disambiguator(model: str | None, *, no_drop: bool, **options: Any) -> "Disambiguator":
    from fastwsd.disambiguator.model import Disambiguator

    return Disambiguator(**chosen(encoder=model, drop=not no_drop, **options))


def connect(scheduler: str | None) -> "AbstractContextManager[Cluster | None]":
    if scheduler is None:
        return nullcontext()
    from fastwsd.integrations.dask import Cluster

    # It would log a traceback for each failure that Cluster explains.
    logging.getLogger("distributed.client").disabled = True
    return Cluster(scheduler)


def describe_words(results: "Results") -> None:
    """List each word's labels and estimated accuracy; of many words, the least accurate."""
    from fastwsd.data.terminal import aligned

    words = list(results.words.items())
    if len(words) > MOST_WORDS_LISTED:
        words.sort(key=lambda entry: 2 if entry[1].accuracy is None else entry[1].accuracy)
        logger.info(f"The {MOST_WORDS_LISTED} least accurate of {len(words):,} words:")
    rows = [
        {
            "word": word,
            "rows": summary.rows,
            "labels": summary.labels,
            "senses": len(summary.senses),
            "far from labels": summary.far,
            "estimated accuracy (90% interval)": summary.describe_accuracy(),
        }
        for word, summary in words[:MOST_WORDS_LISTED]
    ]
    logger.info("\n".join(line.rstrip() for line in aligned(rows)))


def describe_doubts(doubts: Counter[str], min_score: float) -> None:
    from fastwsd.data.labels import DOUBTED_FLAG, FAR_FLAG
    from fastwsd.disambiguator.results import FLAG_COLUMN, LEFT_EMPTY

    if far := doubts[FAR_FLAG]:
        logger.info(
            f"Rows far from every label: {far:,} (see {FLAG_COLUMN}). They may have a sense that "
            "nobody labelled; `fastwsd suggest` offers such rows."
        )
    if doubted := doubts[DOUBTED_FLAG]:
        logger.info(f"Labels that the others contradict: {doubted:,} (see {FLAG_COLUMN}).")
    if empty := doubts[LEFT_EMPTY]:
        logger.info(f"Rows left empty, with a score below {min_score:g}: {empty:,}.")
