"""Lets the pieces that a target attends to least leave the network early.

Each target chooses its own pieces, so its vector does not depend on the other targets. Those of
one passage share it for as long as they choose alike, and then it forks.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from fastwsd.encoders.transformer.passages import Passage

DECAY = 0.3  # of a piece's score, at each layer
NEARNESS = 3  # A score counts 1 + NEARNESS / (1 + distance) times: early layers look too widely.

Integers = NDArray[np.int64]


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

    def choose(self, layer: int, projected: Tensor) -> Tensor | slice:
        """The rows to finish in this layer, given its queries, keys and values."""
        if layer > len(self.keep):
            return slice(None)
        self.scores = DECAY * self.scores + self._attention(projected)
        best_first = np.lexsort((-self.scores * self.weights, ~self.stays, self.owners))
        _, ranks = _spread(np.bincount(self.owners))
        is_kept = self.stays.copy()
        is_kept[best_first[ranks < self.keep[layer - 1]]] = True
        for name in ("owners", "rows", "is_target", "stays", "weights", "scores"):
            setattr(self, name, getattr(self, name)[is_kept])
        needed, self.rows = np.unique(self.rows, return_inverse=True)
        return torch.from_numpy(needed)

    def fork(self, x: Tensor) -> tuple[Tensor, list[int], Tensor]:
        """Make a passage of each distinct choice: the states, the lengths and the targets' rows."""
        sizes = np.bincount(self.owners)
        choices = [tuple(rows.tolist()) for rows in np.split(self.rows, sizes.cumsum()[:-1])]
        lengths = {choice: len(choice) for choice in choices}
        starts = dict(zip(lengths, _starts(np.array([*lengths.values()])), strict=True))
        self.rows = (
            np.array([starts[choice] for choice in choices])[self.owners] + _spread(sizes)[1]
        )
        copies = torch.from_numpy(np.concatenate([*lengths]))
        return x[copies], [*lengths.values()], torch.from_numpy(self.rows[self.is_target])

    def _attention(self, projected: Tensor) -> NDArray[np.float32]:
        """What the mean of a target's queries pays each of its pieces, summed over the heads."""
        queries = projected[torch.from_numpy(self.rows[self.is_target]), 0].flatten(1)
        bags = torch.from_numpy(_starts(np.bincount(self.owners[self.is_target])))
        places = torch.arange(len(queries), device=queries.device)
        queries = functional.embedding_bag(places, queries, bags.to(places))
        keys = projected[torch.from_numpy(self.rows), 1]
        products = keys.mul_(queries[torch.from_numpy(self.owners)].view_as(keys)).sum(2)
        logits = products.float().cpu().numpy() / keys.shape[2] ** 0.5
        # Without padding, no sum is rounded differently in another batch.
        starts = _starts(np.bincount(self.owners))
        odds = np.exp(logits - np.maximum.reduceat(logits, starts)[self.owners])
        return (odds / np.add.reduceat(odds, starts)[self.owners]).sum(axis=1)


def _starts(sizes: Integers) -> Integers:
    return sizes.cumsum() - sizes


def _spread(sizes: Integers) -> tuple[Integers, Integers]:
    """For groups that lie end to end, each item's group and its place in it."""
    groups = np.arange(len(sizes)).repeat(sizes)
    return groups, np.arange(len(groups)) - _starts(sizes)[groups]
