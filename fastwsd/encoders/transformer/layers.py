"""What the rest of the package needs from a transformer, and the walk through its layers.

The states are torch's tensors or NumPy's arrays, so that an int8 network can do without torch.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fastwsd.encoders.transformer.dropping import Dropper, Integers, KeyLogits
from fastwsd.encoders.transformer.int8 import Int8Products

Layers = Sequence[int] | None
# Given a block's queries, keys and values, the rows that it is to finish.
Chooser = Callable[[Any], Any]
Block = Callable[[Any, list[int], Chooser], Any]


class Network(Protocol):
    """Passages arrive end to end, without padding. Layer 0 is the embeddings."""

    width: int
    is_like_bert: bool  # Only then has it `word_embeddings`, and can it take a `Dropper`.
    products: Int8Products | None

    @property
    def device(self) -> str: ...

    def word_embeddings(self) -> NDArray[np.floating]: ...

    def states(
        self, ids: Integers, lengths: list[int], wanted: Integers, dropper: Dropper | None
    ) -> Sequence[NDArray[np.float32]]:
        """For each chosen layer, the states of ``ids[wanted]``."""


def run_blocks(
    x: Any,
    lengths: list[int],
    wanted: Any,
    blocks: Sequence[Block],
    layers: Sequence[int],
    dropper: Dropper | None,
    key_logits: KeyLogits,
) -> list[Any]:
    """From the embeddings `x`, the states of the rows `wanted` in each of `layers`."""
    states = [x[wanted]] if 0 in layers else []
    for layer, block in enumerate(blocks, start=1):
        is_top = layer == len(blocks)
        if dropper and not is_top:
            x = block(x, lengths, partial(dropper.choose, layer, key_logits))
            copies, lengths, wanted = dropper.fork()
            x = x[copies]
        else:
            x = block(x, lengths, partial(_fixed, wanted if is_top else slice(None)))
        if layer in layers:
            states.append(x if is_top else x[wanted])
    return states


def positions_in(lengths: list[int]) -> Integers:
    """Each piece's place in its passage."""
    return np.concatenate([np.arange(length) for length in lengths])


def _fixed(rows: Any, projected: Any) -> Any:
    return rows
