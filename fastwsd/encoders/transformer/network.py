"""What the rest of the package needs from a transformer."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch
from torch import Tensor, nn

from fastwsd.errors import InputError

Layers = Sequence[int] | None


class EncoderNetwork(nn.Module):
    """Gives the states of chosen layers for chosen pieces.

    Passages arrive end to end, without padding. Layer 0 is the embeddings.
    """

    is_like_bert = False  # If so, it has a table `words`, and `forward` also takes a `Dropper`.

    def __init__(self, layers: Layers, depth: int, width: int) -> None:
        super().__init__()
        if layers is None:
            # A deep model's top layer adds nothing to the two below it; a shallow model needs it.
            layers = (-3, -2) if depth > 6 else range(1, depth + 1)[-4:]
        if not all(-depth - 1 <= layer <= depth for layer in layers):
            raise InputError(
                f"layers={list(layers)}, but this model has {depth}. Use 1 to {depth}, 0 for the "
                "embeddings, or negative numbers to count from the top."
            )
        self.layers = sorted({layer % (depth + 1) for layer in layers})
        self.width = width

    def forward(self, ids: Tensor, lengths: list[int], wanted: Tensor) -> Tensor:
        """Return the states of ``ids[wanted]``, shaped (layers, wanted, width)."""
        raise NotImplementedError


def positions_in(lengths: list[int]) -> Tensor:
    """Each piece's place in its passage."""
    return torch.from_numpy(np.concatenate([np.arange(length) for length in lengths]))


def split_by_length(pieces: Tensor, lengths: list[int]) -> list[Tensor]:
    """View each run of equally long passages as (passages, length, ...)."""
    runs = [(len(list(run)), length) for length, run in groupby(lengths)]
    parts = pieces.split([count * length for count, length in runs])
    return [part.unflatten(0, run) for part, run in zip(parts, runs, strict=True)]
