"""``fastwsd score``"""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from fastwsd.cli import options


def score(
    gold: Annotated[Path, typer.Argument(help="The right senses: a key or a table.")],
    answers: Annotated[Path, typer.Argument(help="The senses to score: a key or a table.")],
    by: Annotated[
        Literal["word", "pos"] | None,
        typer.Option(help="Also score each word, or each part of speech."),
    ] = None,
    grain: Annotated[
        Literal["fine", "coarse"] | None,
        typer.Option(help="Coarse merges related senses. Default: fine, without --sense-map."),
    ] = None,
    sense_map: Annotated[
        Path | None, typer.Option(help="Senseval's sense map. Default: the one beside GOLD.")
    ] = None,
    rules: Annotated[
        Literal["senseval", "all-words"] | None,
        typer.Option(help="Default: decided by the layout of the key."),
    ] = None,
    encoding: options.Encoding = None,
    column: options.Column = None,
) -> None:
    """Score answers: precision, recall and F1, in percent."""
    from fastwsd.corpora import scoring

    result = scoring.score(
        gold,
        answers,
        grain=grain,
        sense_map=sense_map,
        rules=rules,
        **options.reading(encoding, column),
    )
    groups = {"word": result.by_word, "pos": result.by_pos, None: {}}[by]
    rows = [
        ({by: name} if by else {})
        | {
            "f1": round(100 * part.f1, 1),
            "precision": round(100 * part.precision, 1),
            "recall": round(100 * part.recall, 1),
            "correct": float(round(part.correct, 2)),
            "attempted": float(round(part.attempted, 2)),
            "total": part.total,
        }
        for name, part in [*groups.items(), ("(all)", result)]
    ]
    if sys.stdout.isatty():
        from fastwsd.data.terminal import aligned

        lines = aligned(rows)
    else:
        lines = [json.dumps(row) for row in rows]
    print(*lines, sep="\n", flush=True)
