"""Tables of vectors at four bits a coordinate."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastwsd._utils.array_checks import Arrays

Float32s = NDArray[np.float32]
Integers = NDArray[np.int64]

# The two 4-bit numbers in each byte, as levels from -7.5 to 7.5.
NIBBLES = np.stack(np.divmod(np.arange(256), 16), axis=1).astype(np.float32) - 7.5
STEP_PER_DEVIATION = 0.335  # The best uniform step for 16 levels of a normal variable.
COORDINATES_AT_ONCE = 1 << 17  # More would leave the cache.


class QuantizedVectors(NamedTuple):
    levels: NDArray[np.uint8]
    steps: NDArray[np.float16]
    biases: NDArray[np.float16]

    @classmethod
    def of(cls, vectors: Float32s, biases: Float32s) -> Self:
        steps = (STEP_PER_DEVIATION * np.sqrt(np.square(vectors).mean(1))).clip(1e-6)
        levels = np.floor(vectors / steps[:, None] + 8).clip(0, 15).astype(np.uint8)
        packed = 16 * levels[:, ::2] + levels[:, 1::2]
        return cls(packed, steps.astype(np.float16), biases.astype(np.float16))

    @classmethod
    def among(cls, arrays: Arrays) -> Self:
        """As a model file holds them, under the names of the fields."""
        return cls(*(arrays[name] for name in cls._fields))

    def vectors(self, rows: Integers) -> Float32s:
        return self._levels(rows) * self.steps[rows, None]

    def match(self, rows: Integers, contexts: Float32s, owners: Integers) -> Float32s:
        """Each row's product with its owner among the `contexts`, plus its bias."""
        products, step = np.empty(len(rows), np.float32), COORDINATES_AT_ONCE // contexts.shape[1]
        for part in (slice(low, low + step) for low in range(0, len(rows), step)):
            products[part] = np.einsum("ij,ij->i", self._levels(rows[part]), contexts[owners[part]])
        return products * self.steps[rows] + self.biases[rows]

    def _levels(self, rows: Integers) -> Float32s:
        return NIBBLES.take(self.levels[rows], axis=0).reshape(len(rows), -1)
