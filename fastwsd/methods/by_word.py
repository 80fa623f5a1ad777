"""Searches a fitted model's rows again and again, preparing each word's only once."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

from fastwsd.graph.groups import Indices
from fastwsd.graph.neighbors import kneighbors
from fastwsd.methods.examples import Examples, Flags, Floats, rows_by_group
from fastwsd.methods.features import ROWS_AT_ONCE


class ByWord:
    """The `wanted` rows of `examples`, or all, in the space that `transform` maps them to.

    Of a word with over `most` rows, an even sample of that many is searched.
    """

    def __init__(
        self,
        examples: Examples,
        wanted: Flags | None = None,
        transform: Callable[[Examples], Floats] | None = None,
        most: int | None = None,
    ) -> None:
        self._examples, self._transform = examples, transform
        rows = np.arange(len(examples.groups)) if wanted is None else np.flatnonzero(wanted)
        self._rows = {word: rows[own] for word, own in rows_by_group(examples.groups[rows])}
        self._large = {word for word, own in self._rows.items() if most and len(own) > most}
        self._most = most or len(rows)
        self._by_vector: dict[int, dict[bytes, int]] = {}
        self._vectors: dict[int, tuple[Indices, Floats]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_vectors": {}, "_by_vector": {}}

    def nearest(self, queries: Examples, k: int, threads: int) -> tuple[np.ndarray, Indices]:
        """Cosine distances to each query's nearest rows of its word, and their numbers."""
        distances = np.empty((len(queries.groups), k))
        indices = np.empty(distances.shape, np.int64)
        for word, own in rows_by_group(queries.groups):
            rows, vectors = self._searched(word)
            distances[own], found = kneighbors(
                vectors, k, queries=queries.vectors[own], n_jobs=threads
            )
            indices[own] = np.where(found >= 0, rows[found], -1)
        return distances, indices

    def copies(self, queries: Examples) -> Indices:
        """For each query of a sampled word, the row that has the very same vector, or else -1."""
        found = np.full(len(queries.groups), -1)
        for query, word in enumerate(queries.groups.tolist() if self._large else ()):
            if word in self._large:
                found[query] = self._digests(word).get(digest(queries.vectors[query]), -1)
        return found

    def _searched(self, word: int) -> tuple[Indices, Floats]:
        if word not in self._vectors:
            rows = self._rows[word]
            if word in self._large:  # Drawn by their vectors, so that their order does not matter.
                digests = self._digests(word)
                rows = np.sort([digests[key] for key in sorted(digests)[: self._most]])
            own = self._examples.take(rows)
            self._vectors[word] = rows, self._transform(own) if self._transform else own.vectors
        return self._vectors[word]

    def _digests(self, word: int) -> dict[bytes, int]:
        if word not in self._by_vector:
            parts = np.array_split(rows := self._rows[word], len(rows) // ROWS_AT_ONCE + 1)
            vectors = (vector for part in parts for vector in self._examples.vectors[part])
            self._by_vector[word] = dict(zip(map(digest, vectors), rows.tolist(), strict=True))
        return self._by_vector[word]


def digest(vector: Floats) -> bytes:
    return hashlib.sha1(vector.tobytes(), usedforsecurity=False).digest()
