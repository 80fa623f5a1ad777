"""The settings of training."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    encoder: str = "google-bert/bert-base-uncased"
    revision: str | None = None
    layers: tuple[int, ...] = (-1,)
    gloss_encoder: str = "sentence-transformers/all-mpnet-base-v2"
    rank: int = 16
    hidden: int = 512
    dimensions: int = 256
    epochs: int = 3
    batch_pieces: int = 8192
    adapter_rate: float = 1e-3
    head_rate: float = 1e-3
    memory_rate: float = 3e-3
    memory_dropout: float = 0.3
    dropout: float = 0.1
    piece_dropout: float = 0.05
    frequency_in_training: float = 0.5
    frequency_in_tagging: float = 0.3
    rank_in_tagging: float = 0.3
    wide: float = 0.0
    balance: float = 0.0
    smoothing: float = 0.0
    seed: int = 0


RECIPES = {"base": Recipe(), "fast": Recipe("sentence-transformers/all-MiniLM-L6-v2")}
