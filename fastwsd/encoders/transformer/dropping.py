"""Lets the pieces that a target attends to least leave the network early.

Each target chooses its own pieces, so its vector does not depend on the other targets. Those of
one passage share it for as long as they choose alike, and then it forks.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastwsd.encoders.transformer.passages import Passage

DECAY = 0.3  # of a piece's score, at each layer
NEARNESS = 3  # A score counts 1 + NEARNESS / (1 + distance) times: early layers look too widely.

Integers = NDArray[np.int64]
# Takes queries, keys and values; the rows of the targets' queries, and how many each target has;
# and the same for their keys. Gives each key's product with its target's mean query, by head.
KeyLogits = Callable[[Any, Integers, Integers, Integers, Integers], NDArray[np.float32]]


class Dropper:
    """Follows one batch through the layers. `keep` says how many pieces each of them finishes.

    The arrays have an entry for every piece that a target still has, target by target.
    """

    def __init__(self, batch: Sequence[Passage], keep: Sequence[int]) -> None:
        self.keep = keep
        lengths = np.array([len(passage.ids) for passage in batch])
        counts = [len(passage.targets) for passage in batch]
        _, starts, ends = np.array([t for passage in batch for t in passage.targets]).T
        self.owners, places = _spread(lengths.repeat(counts))
        self.rows = _starts(lengths).repeat(counts)[self.owners] + places
        distances = np.maximum(starts[self.owners] - places, places + 1 - ends[self.owners])
        self.is_target = distances <= 0
        # The first piece stays, because heads with nothing to find rest their attention on it.
        self.stays = self.is_target | (places == 0)
        self.weights = 1 + NEARNESS / (1 + distances.clip(0))
        self.scores = np.zeros(len(places))

    def choose(self, layer: int, key_logits: KeyLogits, projected: Any) -> Integers | slice:
        """The rows to finish in this layer, given its queries, keys and values."""
        if layer > len(self.keep):
            return slice(None)
        self.scores = DECAY * self.scores + self._attention(key_logits, projected)
        best_first = np.lexsort((-self.scores * self.weights, ~self.stays, self.owners))
        _, ranks = _spread(np.bincount(self.owners))
        is_kept = self.stays.copy()
        is_kept[best_first[ranks < self.keep[layer - 1]]] = True
        for name in ("owners", "rows", "is_target", "stays", "weights", "scores"):
            setattr(self, name, getattr(self, name)[is_kept])
        needed, self.rows = np.unique(self.rows, return_inverse=True)
        return needed

    def fork(self) -> tuple[Integers, list[int], Integers]:
        """Make a passage of each distinct choice: its rows, the lengths and the targets' rows."""
        sizes = np.bincount(self.owners)
        choices = [tuple(rows.tolist()) for rows in np.split(self.rows, sizes.cumsum()[:-1])]
        lengths = {choice: len(choice) for choice in choices}
        starts = dict(zip(lengths, _starts(np.array([*lengths.values()])), strict=True))
        self.rows = (
            np.array([starts[choice] for choice in choices])[self.owners] + _spread(sizes)[1]
        )
        return np.concatenate([*lengths]), [*lengths.values()], self.rows[self.is_target]

    def _attention(self, key_logits: KeyLogits, projected: Any) -> NDArray[np.float32]:
        """What the mean of a target's queries pays each of its pieces, summed over the heads."""
        sizes = np.bincount(self.owners)
        queries = self.rows[self.is_target], np.bincount(self.owners[self.is_target])
        logits = key_logits(projected, *queries, self.rows, sizes) / projected.shape[3] ** 0.5
        # Without padding, no sum is rounded differently in another batch.
        starts = _starts(sizes)
        odds = np.exp(logits - np.maximum.reduceat(logits, starts)[self.owners])
        return (odds / np.add.reduceat(odds, starts)[self.owners]).sum(axis=1)


def _starts(sizes: Integers) -> Integers:
    return sizes.cumsum() - sizes


def _spread(sizes: Integers) -> tuple[Integers, Integers]:
    """For groups that lie end to end, each item's group and its place in it."""
    groups = np.arange(len(sizes)).repeat(sizes)
    return groups, np.arange(len(groups)) - _starts(sizes)[groups]
