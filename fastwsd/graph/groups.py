"""Splits rows into groups, such as the occurrences of each word."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastwsd.errors import InputError

Indices = NDArray[np.int64]


class Partition(NamedTuple):
    """Group g is the rows ``order[starts[g]:starts[g + 1]]``."""

    order: Indices
    starts: Indices

    @classmethod
    def of(cls, numbers: Indices | None, n_rows: int, n_groups: int | np.int64) -> "Partition":
        if numbers is None:
            return cls(np.arange(n_rows, dtype=np.int64), np.array([0, n_rows], np.int64))
        starts = np.zeros(n_groups + 1, np.int64)
        np.cumsum(np.bincount(numbers, minlength=n_groups), out=starts[1:])
        return cls(np.argsort(numbers, kind="stable"), starts)


def as_groups(groups: ArrayLike, n_rows: int, name: str = "groups") -> np.ndarray:
    array = np.asarray(groups)
    if array.shape != (n_rows,):
        raise InputError(f"{name} has shape {array.shape}; give one for each of {n_rows} rows.")
    if array.dtype.kind == "f" and np.isnan(array).any():
        raise InputError(f"{name} holds NaN; give every row a group.")
    return array


def number_groups(groups: ArrayLike | None, n_rows: int) -> tuple[np.ndarray, Indices | None]:
    """The distinct groups in order, and each row's place among them (None for a single group)."""
    if groups is None:
        return np.zeros(1, np.int64), None
    return np.unique(as_groups(groups, n_rows), return_inverse=True)
