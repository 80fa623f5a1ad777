"""The settings of training."""

from dataclasses import dataclass

from fastwsd.encoders.presets import PRESETS


@dataclass(frozen=True)
class Recipe:
    """How to train a tagger. The defaults were chosen on held-back SemCor and SemEval-2007."""

    encoder: str
    revision: str | None = None
    layers: tuple[int, ...] = (-1,)
    gloss_encoder: str = "sentence-transformers/all-mpnet-base-v2"
    rank: int = 16  # Of the adapter. With 0 the encoder is used as it is.
    hidden: int = 512  # The width of the head.
    dimensions: int = 256  # Of a sense vector; an even number.
    epochs: int = 3
    batch_pieces: int = 8192
    reader_passages: int = 4000  # The most that are encoded once more, to fit the reranker.
    repeat_reach: int = 100  # Sentences are read apart if they share a word within so many words.
    sharing: float = 1.5  # The most that a word's other uses count, against 1 for its own.
    seed: int = 0


def _encoder_of(name: str) -> tuple[str, str, tuple[int, ...]]:
    return PRESETS[name]["model"], PRESETS[name]["revision"], PRESETS[name]["layers"]


RECIPES = {
    "base": Recipe(*_encoder_of("base"), repeat_reach=14, sharing=3.0),
    "fast": Recipe(
        *_encoder_of("fast"),
        rank=32,
        hidden=384,
        dimensions=192,
        reader_passages=8000,
        sharing=3.0,
    ),
}
