"""An encoder that sends partitions of its instances to other processes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastwsd._utils.partitions import partitions
from fastwsd._utils.progress import progress
from fastwsd.data.instance import Instance
from fastwsd.encoders import Encoder
from fastwsd.encoders.base import checked_instances
from fastwsd.graph.vectors import Vectors
from fastwsd.streaming.running import Mapper

PARTITION_CHARACTERS = 32_000


class Text(NamedTuple):
    """The targets of one text share their passages, so they stay together."""

    text: str
    rows: list[int]


class SpreadEncoder(Encoder):
    """Gives the vectors that `encoder` would. Its pickle is that of `encoder` alone."""

    def __init__(self, encoder: Encoder, mapper: Mapper) -> None:
        self._encoder, self._mapper = encoder, mapper

    def __reduce__(self) -> tuple[Any, ...]:
        return copy, (self._encoder,)

    @property
    def settings(self) -> dict[str, Any]:
        return self._encoder.settings

    def fitted_to(self, instances: Sequence[Instance]) -> Encoder:
        return SpreadEncoder(self._encoder.fitted_to(instances), self._mapper)

    def without_dropping(self) -> Encoder:
        return SpreadEncoder(self._encoder.without_dropping(), self._mapper)

    def alongside(self, settings: Mapping[str, Any]) -> Encoder:
        return SpreadEncoder(self._encoder.alongside(settings), self._mapper)

    def encode(self, instances: Iterable[Instance]) -> Vectors:
        instances, rows_of = checked_instances(instances), defaultdict(list)
        if self._encoder.needs_fit:  # It learns from all the text, so that is done here.
            self._encoder = self._encoder.fitted_to(instances)
        for row, instance in enumerate(instances):
            rows_of[instance.text].append(row)
        texts = partitions(map(Text._make, rows_of.items()), PARTITION_CHARACTERS)
        parts = [[row for text in part for row in text.rows] for part in texts] or [[]]
        work = partial(_encode, self._encoder)
        answers = self._mapper(work, ([instances[row] for row in rows] for rows in parts))
        vectors, precisions = None, set()
        with progress("Encoding on the cluster", len(instances)) as advance:
            for rows, (found, precision) in zip(parts, answers, strict=True):
                if vectors is None:
                    vectors = np.empty((len(instances), found.shape[1]), np.float32)
                vectors[rows] = found
                precisions.add(precision)
                advance(len(rows))
        self.precision_used = "+".join(sorted(precisions))
        assert vectors is not None
        return vectors


def _encode(encoder: Encoder, instances: list[Instance]) -> tuple[Vectors, str]:
    return encoder.encode(instances), encoder.precision_used
