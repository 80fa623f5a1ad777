"""Checks a weight matrix and brings it into the form that the kernels read."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastwsd import _ext
from fastwsd.errors import InputError
from fastwsd.graph.groups import Indices
from fastwsd.graph.neighbors import MOST_ROWS

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ROUNDING = 1e-5  # of the largest weight: the asymmetry that float32 arithmetic can leave


class Adjacency(NamedTuple):
    """A symmetric, non-negative CSR matrix with a zero diagonal."""

    starts: Indices
    columns: NDArray[np.int32]
    weights: NDArray[np.float64] | None  # None if all are 1
    degrees: NDArray[np.float64]

    def tocsr(self) -> "csr_array":
        from scipy.sparse import csr_array

        weights = np.ones(len(self.columns)) if self.weights is None else self.weights
        # SciPy gives both index arrays the wider type, and scikit-learn takes only int32.
        starts = self.starts.astype(np.int32) if len(weights) < 2**31 else self.starts
        return csr_array((weights, self.columns, starts), shape=(len(self.degrees),) * 2)


def as_sparse(matrix: Any) -> Any:
    """Any dense or sparse matrix as CSR."""
    from scipy.sparse import csr_array, issparse

    try:
        sparse = matrix.tocsr() if issparse(matrix) else csr_array(np.asarray(matrix, np.float64))
    except (TypeError, ValueError) as error:
        raise InputError(f"The graph must be a matrix of weights: {error}") from None
    if sparse.ndim != 2 or sparse.dtype.kind == "c":
        raise InputError("The graph must be a two-dimensional matrix of real weights.")
    return sparse


def check_weights(matrix: Any) -> None:
    """Refuse a CSR matrix with a negative or non-finite weight, naming its place."""
    is_wrong = ~np.isfinite(matrix.data) | (matrix.data < 0)
    if is_wrong.any():
        edge = is_wrong.argmax()
        row = np.searchsorted(matrix.indptr, edge, side="right") - 1
        raise InputError(
            f"The graph's weight at ({row}, {matrix.indices[edge]}) is {matrix.data[edge]}. "
            "Negative values, NaN and infinity are not allowed; weights are similarities."
        )


def as_adjacency(matrix: Any, groups: Indices | None, threads: int) -> Adjacency:
    """Check a square weight matrix. Self-loops are dropped, as the methods define none."""
    matrix = as_sparse(matrix)
    size = matrix.shape[0]
    if size != matrix.shape[1] or size > MOST_ROWS:
        raise InputError(
            f"The graph has shape {matrix.shape}, but must be square, with under 2³¹ nodes. "
            "To start from vectors, use affinity='knn'."
        )
    starts = np.ascontiguousarray(matrix.indptr, np.int64)
    columns = np.ascontiguousarray(matrix.indices, np.int32)
    weights = np.ascontiguousarray(matrix.data, np.float64)
    degrees, found = _ext.propagation.inspect(starts, columns, weights, groups, threads)
    if found["out_of_range"]:
        raise InputError("The graph's CSR arrays point outside it; build the matrix again.")
    if found["bad_weights"]:
        check_weights(matrix)
        raise InputError("A node's weights sum to over 1e150; scale the graph down.")
    if found["self_loops"] or found["asymmetric"]:
        return as_adjacency(_tidy(matrix), groups, threads)
    if found["cross_group"]:
        raise InputError("The graph has edges between groups; remove them, or pass no groups.")
    return Adjacency(starts, columns, weights if found["weighted"] else None, degrees)


def _tidy(matrix: Any) -> "csr_array":
    """Drop the diagonal, and even out asymmetry that is only rounding."""
    from scipy.sparse import csr_array, diags_array

    matrix = csr_array(matrix, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix = matrix - diags_array(matrix.diagonal())
    gaps = abs(matrix - matrix.T).tocoo()
    if gaps.nnz and gaps.max() > ROUNDING * matrix.max():
        i, j = (int(axis[gaps.data.argmax()]) for axis in gaps.coords)
        raise InputError(
            f"The graph is not symmetric: the weight at ({i}, {j}) is {matrix[i, j]:g}, but at "
            f"({j}, {i}) it is {matrix[j, i]:g}. Pass A.maximum(A.T) or (A + A.T) / 2."
        )
    return matrix.maximum(matrix.T)
