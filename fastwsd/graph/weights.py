"""Symmetric k-NN graphs."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from fastwsd.errors import InputError
from fastwsd.graph.groups import Indices
from fastwsd.graph.neighbors import check_k, kneighbors
from fastwsd.graph.vectors import Metric, as_vectors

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
) -> csr_array:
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
    check_k(k)
    X = as_vectors(X, "X")
    found = kneighbors(X, min(k, max(len(X) - 1, 1)), metric=metric, groups=groups, n_jobs=n_jobs)
    return neighbors_to_graph(*found, weights=weights)


def neighbors_to_graph(
    distances: NDArray[np.float64], indices: Indices, *, weights: Weights = "binary"
) -> csr_array:
    """`knn_graph` from a result of `kneighbors`; its first columns serve any smaller k."""
    edges = directed_edges(distances, indices, len(indices), weights)
    # Transposing sorts each row, which keeps the sum on SciPy's quick path.
    mirrored = edges.T.tocsr()
    graph = mirrored + mirrored.T.tocsr()
    if weights == "binary":
        graph.data[:] = 1
    else:
        graph.data /= 2
    return graph


def directed_edges(
    distances: NDArray[np.float64], indices: Indices, n_points: int, weights: Weights
) -> csr_array:
    """A weighted edge from each query to each of its neighbours."""
    found = indices >= 0
    if weights == "binary":
        values = np.ones(np.count_nonzero(found))
    elif weights == "local":
        values = local_weights(distances, found)[found]
    else:
        raise InputError(f"Unknown weights {weights!r}; choose from binary, local.")
    index_type = np.int32 if 2 * indices.size < 2**31 else np.int64
    starts = np.zeros(len(indices) + 1, index_type)
    np.cumsum(np.count_nonzero(found, axis=1), out=starts[1:])
    columns = indices[found].astype(index_type)
    return csr_array((values, columns, starts), shape=(len(indices), n_points))


def local_weights(distances: NDArray[np.float64], found: NDArray[np.bool_]) -> NDArray[np.float64]:
    """They fall with the distance, as a share of the row's farthest. An empty place gets 0."""
    farthest = distances.max(axis=1, where=found, initial=0, keepdims=True)
    return np.exp(-LOCAL_DECAY * (distances / np.where(farthest > 0, farthest, 1)))
