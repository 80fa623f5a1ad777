"""Checks arrays of vectors and brings them into the form that the kernels read."""

import sys
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastwsd._ext import METRICS
from fastwsd.errors import InputError

Metric = Literal["cosine", "euclidean", "manhattan", "chebyshev"]
Vectors = NDArray[np.floating[Any]]
READABLE = np.dtype(np.float32), np.dtype(np.float64)


def metric_number(metric: str) -> int:
    if metric not in METRICS:
        raise InputError(f"Unknown metric {metric!r}; choose from {', '.join(METRICS)}.")
    return METRICS.index(metric)


def is_sparse(X: object) -> bool:
    """Whether X is a SciPy sparse array, without paying for SciPy's import."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def as_vectors(X: ArrayLike, name: str) -> Vectors:
    """X as contiguous rows: float32 if it has that precision or less, otherwise float64."""
    try:
        array = np.asarray(X)
        if array.dtype == object and hasattr(X, "to_numpy"):  # a frame of mixed or nullable columns
            array = X.to_numpy(np.float64, na_value=np.nan)
        if array.dtype not in READABLE:
            dtype = np.float32 if array.dtype.char in "ef" else np.float64
            array = array.astype(dtype, order="C", casting="same_kind")
    except (TypeError, ValueError) as error:
        if is_sparse(X):
            problem = f"{name} is sparse, but vectors must be dense; pass {name}.toarray()."
            raise InputError(problem) from None
        raise InputError(f"{name} must be rows of real numbers, all one length: {error}") from None
    if array.ndim != 2 or array.shape[1] == 0:
        raise InputError(
            f"{name} has shape {array.shape}, but must be (rows, dimensions) with at least one "
            "dimension. For a single vector, use reshape(1, -1)."
        )
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else array.copy()


def as_pair(X: ArrayLike, other: ArrayLike | None, name: str) -> tuple[Vectors, Vectors | None]:
    """X and an optional second array, with the same dimensions and type."""
    first = as_vectors(X, "X")
    if other is None:
        return first, None
    second = as_vectors(other, name)
    if first.shape[1] != second.shape[1]:
        raise InputError(
            f"X has {first.shape[1]} dimensions and {name} has {second.shape[1]}; "
            "both must come from the same encoder."
        )
    if first.itemsize == second.itemsize:
        return first, second
    return first.astype(np.float64, copy=False), second.astype(np.float64, copy=False)


def not_finite(**arrays: Vectors | None) -> InputError:
    """The error for vectors that a kernel refused, naming the first bad row."""
    for name, array in arrays.items():
        if array is not None and len(rows := np.flatnonzero(~np.isfinite(array).all(axis=1))):
            return InputError(
                f"{name} holds NaN or infinity in row {rows[0]} ({len(rows)} such in all); "
                "drop those rows or compute them again."
            )
    return InputError("A vector is longer than 1e150, too long to square; scale the data down.")
