"""An encoder that sends partitions of its instances to other processes."""

from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastwsd._utils.partitions import partitions
from fastwsd._utils.progress import progress
from fastwsd.data.instance import Instance
from fastwsd.encoders import Encoder
from fastwsd.encoders.default import DefaultEncoder
from fastwsd.encoders.named import without_tags
from fastwsd.graph.vectors import Vectors
from fastwsd.streaming.running import Mapper

PARTITION_CHARACTERS = 32_000


class Text(NamedTuple):
    """The targets of one text share their passages, so they stay together."""

    text: str
    rows: list[int]


class SpreadEncoder:
    """Gives the vectors that `encoder` would. Its pickle is that of `encoder` alone."""

    def __init__(self, encoder: Encoder, mapper: Mapper) -> None:
        self._encoder, self._mapper, self.precision_used = encoder, mapper, ""

    def __reduce__(self) -> tuple[Any, ...]:
        return copy, (self._encoder,)

    @property
    def settings(self) -> dict[str, Any]:
        return self._encoder.settings

    def encode(self, instances: Iterable[Instance]) -> Vectors:
        instances, rows_of = list(instances), defaultdict(list)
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


def spread(encoder: Encoder, mapper: Mapper) -> Encoder:
    """An encoder that learns from the text, as cue words do, needs all of it and stays here."""
    if isinstance(encoder, DefaultEncoder):
        (encoder := copy(encoder)).place = partial(spread, mapper=mapper)
        encoder.chosen = spread(encoder.chosen, mapper)
        return encoder
    return encoder if hasattr(without_tags(encoder), "fit") else SpreadEncoder(encoder, mapper)


def _encode(encoder: Encoder, instances: list[Instance]) -> tuple[Vectors, str]:
    vectors = np.asarray(encoder.encode(instances))
    return vectors, getattr(without_tags(encoder), "precision_used", "float32")
