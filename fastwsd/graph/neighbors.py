"""Exact nearest neighbours."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastwsd import _ext
from fastwsd._ext import SCREENS
from fastwsd.errors import InputError
from fastwsd.graph.duplicates import representatives
from fastwsd.graph.groups import Indices, Partition, as_groups, number_groups
from fastwsd.graph.threads import thread_limit
from fastwsd.graph.vectors import Metric, as_pair, metric_number, not_finite

MOST_ROWS = 2**31 - 1  # Rows times dimensions has no limit.
MANY_ROWS = 2000  # From here on, looking for duplicates takes no time beside the search.


def kneighbors(
    X: ArrayLike,
    k: int,
    *,
    metric: Metric = "cosine",
    queries: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    query_groups: ArrayLike | None = None,
    n_jobs: int | None = None,
    screen: Literal["adaptive", "bytes", "shorts", "floats", "none", "direct"] = "adaptive",
) -> tuple[NDArray[np.float64], Indices]:
    """The k rows of X nearest to each query, exactly as a float64 computation finds them.

    Parameters
    ----------
    X : array of shape (n, d)
    k : int
    metric : {"cosine", "euclidean", "manhattan", "chebyshev"}
        A zero vector is at cosine distance 1 from all other rows.
    queries : array of shape (m, d), optional
        By default the rows of X, and then no row is its own neighbour.
    groups : array of shape (n,), optional
        Neighbours come from the query's own group only.
    query_groups : array of shape (m,), optional
        Needed when both `queries` and `groups` are given.
    n_jobs : int, optional
        Threads; by default one for each core that the process may use.
    screen : {"adaptive", "bytes", "shorts", "floats", "none", "direct"}
        How hopeless candidates are ruled out. It changes the time taken, never the result.

    Returns
    -------
    distances : float64 array of shape (m, k)
    indices : int64 array of shape (m, k)
        Sorted by distance, then index. Places beyond the last neighbour hold ``inf`` and -1.

    Examples
    --------
    >>> kneighbors([[0], [1], [3]], 1, metric="euclidean")[1].tolist()
    [[1], [0], [1]]
    """
    number = metric_number(metric)
    check_k(k)
    if screen not in SCREENS:
        raise InputError(f"Unknown screen {screen!r}; choose from {', '.join(SCREENS)}.")
    threads = thread_limit(n_jobs)
    if groups is query_groups is None and type(X) is np.ndarray and X.shape < (MANY_ROWS,):
        try:  # The checks below take as long as a small search, and most arrays need none of them.
            return _ext.neighbors.search(
                X, queries, k, number, SCREENS.index(screen), None, None, threads
            )
        except TypeError, FloatingPointError:
            pass
    points, others = as_pair(X, queries, "queries")
    n_points, n_queries = len(points), 0 if others is None else len(others)
    if n_points > MOST_ROWS:
        raise InputError(f"X has {n_points:,} rows, and the limit is {MOST_ROWS:,}; split it.")
    if (query_groups is not None) != (groups is not None and others is not None):
        raise InputError("Give query_groups if, and only if, you give both queries and groups.")

    kept = None
    if min(n_points, n_queries or n_points) >= MANY_ROWS:
        # No screen can part equal rows. But ties go by index, so only the first k + 1 ever matter.
        chosen = representatives(points, number_groups(groups, n_points)[1], k + 1)
        if chosen is not None:
            kept, places = np.unique(chosen, return_inverse=True)
            groups = None if groups is None else as_groups(groups, n_points)[kept]
    rows = points if kept is None else points[kept]
    own, theirs = _partitions(groups, len(rows), query_groups, n_queries)
    try:
        distances, indices = _ext.neighbors.search(
            rows, others, k, number, SCREENS.index(screen), own, theirs, threads
        )
    except FloatingPointError:
        raise not_finite(X=points, queries=others) from None
    if kept is None:
        return distances, indices
    indices = np.where(indices >= 0, kept[indices], -1)
    if others is None:
        return distances[places], indices[places]
    return distances, indices


def _partitions(
    groups: ArrayLike | None, n_points: int, query_groups: ArrayLike | None, n_queries: int
) -> tuple[Partition | None, Partition | None]:
    """The points and the queries by group; None where there are no groups."""
    if groups is None:
        return None, None
    groups = as_groups(groups, n_points)
    if query_groups is not None:
        groups = np.concatenate([groups, as_groups(query_groups, n_queries, "query_groups")])
    names, numbers = np.unique(groups, return_inverse=True)
    own, theirs = np.split(numbers, [n_points])
    return Partition.of(own, n_points, len(names)), Partition.of(theirs, n_queries, len(names))


def check_k(k: object) -> None:
    if not isinstance(k, (int, np.integer)) or k < 1:
        raise InputError(f"The number of neighbours must be a whole number from 1 up, not {k!r}.")
