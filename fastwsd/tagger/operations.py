"""The steps of the tagger's small networks that NumPy and torch spell differently.

Each network is one function of its weights. Tagging runs it on NumPy, which starts at once, and
training on torch, through a subclass of `Operations`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastwsd import _ext

Array = Any  # NumPy's or torch's
Weights = Mapping[str, Array]


class Operations:
    def dropout(self, x: Array, rate: float) -> Array:
        return x

    def gelu(self, x: Array) -> Array:
        y, zeros = x.astype(np.float32), np.zeros(x.shape[1], np.float32)
        _ext.encoder.restore_rows(y, zeros, np.ones(len(y), np.float32), zeros, True)
        return y

    def one_hot(self, numbers: Array, count: int) -> Array:
        return np.eye(count)[numbers]

    def rows(self, table: Array, numbers: Array) -> Array:
        return table[numbers]

    def columns(self, x: Array, numbers: Array) -> Array:
        """Each row's own."""
        return np.take_along_axis(x, numbers, axis=1)

    def side_by_side(self, parts: Sequence[Array]) -> Array:
        return np.concatenate(parts, axis=1)

    def nonzero(self, mask: Array) -> tuple[Array, ...]:
        return np.nonzero(mask)

    def log_sum_exp(self, x: Array) -> Array:
        """Of each row."""
        top = x.max(axis=1)
        return top + np.log(np.exp(x - top[:, None]).sum(axis=1))


NUMPY = Operations()


def linear(weights: Weights, name: str, x: Array) -> Array:
    return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)


def linear_shapes(name: str, inputs: int | str, outputs: int | str) -> dict[str, str]:
    """As `check_shapes` takes them."""
    return {f"{name}.weight": f"float16 {outputs} {inputs}", f"{name}.bias": f"float16 {outputs}"}


def sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(x / 2)
