"""What `fit` takes beside X: hard or soft labels, and groups."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastwsd.errors import InputError
from fastwsd.graph.groups import Indices, as_groups

UNLABELLED = -1


class Labels(NamedTuple):
    classes: np.ndarray
    rows: Indices  # the labelled ones
    weights: NDArray[np.float64]  # for each of those and each class; a row sums to 1

    def counts(self, groups: Indices | None, n_groups: int) -> NDArray[np.float64]:
        """How often each group uses each class."""
        if groups is None:
            return np.einsum("rc->c", self.weights)[None]
        counts = np.zeros((n_groups, len(self.classes)))
        np.add.at(counts, groups[self.rows], self.weights)
        return counts


def as_labels(y: ArrayLike, n_rows: int) -> Labels:
    """Read classes (-1: unlabelled), or a weight for each class (a zero row: unlabelled)."""
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None.")
    array = np.asarray(y)
    if array.dtype.kind == "U" and not isinstance(y, np.ndarray):
        array = np.asarray(y, object)  # NumPy would turn the -1 among names into "-1".
    if array.ndim not in (1, 2) or len(array) != n_rows:
        raise InputError(f"y has shape {array.shape}; give a label for each of {n_rows} rows.")
    labels = _hard_labels(array) if array.ndim == 1 else _soft_labels(array)
    if len(labels.rows) == 0:
        raise InputError("No row is labelled; give at least one a class other than -1.")
    return labels


def _hard_labels(y: np.ndarray) -> Labels:
    if y.dtype.kind == "f" and not (np.isfinite(y) & (y == y.round())).all():
        raise InputError(
            "Unknown label type: y holds continuous values, NaN or infinity. "
            "Give classes, and -1 for unlabelled rows."
        )
    marks: dict[str, list[object]] = {
        "U": [str(UNLABELLED)],
        "T": [str(UNLABELLED)],
        "S": [b"-1"],
        "O": [UNLABELLED, str(UNLABELLED)],
    }
    is_labelled = [y != mark for mark in marks.get(y.dtype.kind, [UNLABELLED])]
    rows = np.flatnonzero(np.logical_and.reduce(is_labelled))
    given = y[rows]
    if y.dtype.kind == "O" and not all(isinstance(label, str) for label in given):
        raise InputError("Unknown label type: give classes as all integers or all strings.")
    classes = np.unique(given)
    return Labels(classes, rows, (given[:, None] == classes).astype(np.float64))


def _soft_labels(y: np.ndarray) -> Labels:
    if y.dtype.kind not in "biuf" or not (np.isfinite(y) & (y >= 0)).all():
        raise InputError("Soft labels must be finite and not negative; a zero row is unlabelled.")
    rows = np.flatnonzero(y.any(axis=1))
    weights = np.ascontiguousarray(y[rows], np.float64)
    return Labels(np.arange(y.shape[1]), rows, weights / weights.sum(axis=1, keepdims=True))


def fitted_group_numbers(
    groups: ArrayLike | None, n_rows: int, fitted: np.ndarray | None
) -> Indices | None:
    """The place of each new point's group among the `fitted` ones."""
    if (groups is None) != (fitted is None):
        raise InputError("Give groups for new points if, and only if, fit had groups.")
    if groups is None or fitted is None:
        return None
    groups = as_groups(groups, n_rows)
    if len(unknown := np.setdiff1d(groups, fitted)):
        raise InputError(f"Group {unknown[0]} was not among those given to fit.")
    return np.searchsorted(fitted, groups)
