"""The full matrix of distances."""

from numpy.typing import ArrayLike

from fastwsd import _ext
from fastwsd.graph.threads import thread_limit
from fastwsd.graph.vectors import Metric, Vectors, as_pair, metric_number, not_finite


def pairwise_distances(
    X: ArrayLike,
    Y: ArrayLike | None = None,
    *,
    metric: Metric = "cosine",
    n_jobs: int | None = None,
) -> Vectors:
    """Distances between all rows of X and all rows of Y, as SciPy's ``cdist`` defines them.

    Parameters
    ----------
    X : array of shape (n, d)
    Y : array of shape (m, d), optional
        By default X itself; the result is then exactly symmetric with a zero diagonal.
    metric : {"cosine", "euclidean", "manhattan", "chebyshev"}
        A zero vector is at cosine distance 1 from all other rows.
    n_jobs : int, optional
        Threads; by default one for each core that the process may use.

    Returns
    -------
    array of shape (n, m)
        float32 for float32 input, otherwise float64.

    Examples
    --------
    >>> pairwise_distances([[0, 0]], [[3, 4], [0, 1]], metric="manhattan").tolist()
    [[7.0, 1.0]]
    """
    number, threads = metric_number(metric), thread_limit(n_jobs)
    try:  # Most arrays need no converting, and the kernel sees that sooner than `as_pair` does.
        return _ext.pairwise.distances(X, Y, number, threads)
    except TypeError, FloatingPointError:
        rows, columns = as_pair(X, Y, "Y")
    try:
        return _ext.pairwise.distances(rows, columns, number, threads)
    except FloatingPointError:
        raise not_finite(X=rows, Y=columns) from None
