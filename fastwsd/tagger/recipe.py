"""The settings of training."""

from dataclasses import dataclass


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
    seed: int = 0


RECIPES = {
    "base": Recipe("FacebookAI/roberta-base", "e2da8e2f811d1448a5b465c236feacd80ffbac7b", (10,)),
    "fast": Recipe(
        "sentence-transformers/all-MiniLM-L6-v2",
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        rank=32,
        hidden=384,
        dimensions=192,
        reader_passages=8000,
    ),
}
