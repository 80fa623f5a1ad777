"""Symmetric k-NN graphs."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastwsd import _ext
from fastwsd.errors import InputError
from fastwsd.graph.adjacency import Adjacency
from fastwsd.graph.groups import Indices
from fastwsd.graph.neighbors import check_k, kneighbors
from fastwsd.graph.vectors import Metric, as_vectors

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Weights = Literal["binary", "local"]
LOCAL_DECAY = 4


def knn_graph(
    X: ArrayLike,
    k: int,
    *,
    metric: Metric = "cosine",
    groups: ArrayLike | None = None,
    weights: Weights = "binary",
    n_jobs: int | None = None,
) -> "csr_array":
    """The graph that joins each row of X to its k nearest, with no self-loops.

    Parameters
    ----------
    X, k, metric, groups, n_jobs
        As for `kneighbors`. In a group of k rows or fewer, all are joined.
    weights : {"binary", "local"}
        "binary" gives 1 to a pair if either row lists the other. "local" gives a neighbour
        exp(-4 d / d_k), where d_k is the distance to the row's farthest neighbour, and averages
        the two directions.

    Returns
    -------
    symmetric float64 ``scipy.sparse.csr_array`` of shape (n, n)

    Examples
    --------
    >>> knn_graph([[0], [1], [3]], 1, metric="euclidean").toarray().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 1.0], [0.0, 1.0, 0.0]]
    """
    return knn_adjacency(X, k, metric, groups, weights, n_jobs).tocsr()


def knn_adjacency(
    X: ArrayLike,
    k: int,
    metric: Metric,
    groups: ArrayLike | None,
    weights: Weights,
    n_jobs: int | None,
) -> Adjacency:
    """`knn_graph` as the kernels read it, which takes no SciPy."""
    check_k(k)
    X = as_vectors(X, "X")
    found = kneighbors(X, min(k, max(len(X) - 1, 1)), metric=metric, groups=groups, n_jobs=n_jobs)
    return neighbors_to_adjacency(*found, weights)


def neighbors_to_adjacency(
    distances: NDArray[np.float64], indices: Indices, weights: Weights = "binary"
) -> Adjacency:
    """`knn_adjacency` from a result of `kneighbors`; its first columns serve any smaller k."""
    starts, columns, values = _ext.neighbors.symmetrize(
        np.ascontiguousarray(indices), _edge_weights(distances, indices, weights)
    )
    if values is None:
        return Adjacency(starts, columns, None, np.diff(starts).astype(np.float64))
    degrees, _ = _ext.propagation.inspect(starts, columns, values, None, 1)
    return Adjacency(starts, columns, values, degrees)


def directed_edges(
    distances: NDArray[np.float64], indices: Indices, n_points: int, weights: Weights
) -> "csr_array":
    """A weighted edge from each query to each of its neighbours."""
    from scipy.sparse import csr_array

    found, local = indices >= 0, _edge_weights(distances, indices, weights)
    values = np.ones(np.count_nonzero(found)) if local is None else local[found]
    index_type = np.int32 if 2 * indices.size < 2**31 else np.int64
    starts = np.zeros(len(indices) + 1, index_type)
    np.cumsum(np.count_nonzero(found, axis=1), out=starts[1:])
    columns = indices[found].astype(index_type)
    return csr_array((values, columns, starts), shape=(len(indices), n_points))


def _edge_weights(
    distances: NDArray[np.float64], indices: Indices, weights: Weights
) -> NDArray[np.float64] | None:
    """None if all are 1."""
    if weights not in ("binary", "local"):
        raise InputError(f"Unknown weights {weights!r}; choose from binary, local.")
    return local_weights(distances, indices >= 0) if weights == "local" else None


def local_weights(distances: NDArray[np.float64], found: NDArray[np.bool_]) -> NDArray[np.float64]:
    """They fall with the distance, as a share of the row's farthest. An empty place gets 0."""
    farthest = distances.max(axis=1, where=found, initial=0, keepdims=True)
    return np.exp(-LOCAL_DECAY * (distances / np.where(farthest > 0, farthest, 1)))
