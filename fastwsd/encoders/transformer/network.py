"""The base of the networks that run in torch."""

from itertools import groupby

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.attention import SDPBackend

from fastwsd.encoders.transformer.dropping import Dropper, Integers
from fastwsd.encoders.transformer.int8 import Int8Products
from fastwsd.encoders.transformer.layers import Layers
from fastwsd.errors import InputError

# cuDNN's attention, the default on recent GPUs, compiles a kernel for every new length.
GPU_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class EncoderNetwork(nn.Module):
    """A `Network` that can also be called on tensors, and trained."""

    is_like_bert = False  # If so, it has a table `words`, and `forward` also takes a `Dropper`.
    products: Int8Products | None = None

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

    @property
    def device(self) -> str:
        return str(next(self.parameters()).device)

    def word_embeddings(self) -> NDArray[np.floating]:
        return self.get_parameter("words").numpy(force=True)

    @torch.inference_mode()
    def states(
        self, ids: Integers, lengths: list[int], wanted: Integers, dropper: Dropper | None
    ) -> list[NDArray[np.float32]]:
        pieces, rows = (torch.from_numpy(array).to(self.device) for array in (ids, wanted))
        states = self(pieces, lengths, rows, **{"dropper": dropper} if dropper else {})
        return list(states.cpu().float().contiguous().numpy())


def split_by_length(pieces: Tensor, lengths: list[int]) -> list[Tensor]:
    """View each run of equally long passages as (passages, length, ...)."""
    runs = [(len(list(run)), length) for length, run in groupby(lengths)]
    parts = pieces.split([count * length for count, length in runs])
    return [part.unflatten(0, run) for part, run in zip(parts, runs, strict=True)]
