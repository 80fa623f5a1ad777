"""The same jobs done with FAISS, torch, scikit-learn and SciPy, each in its quickest exact way."""

from collections.abc import Callable
from typing import Any

import faiss
import numpy as np
import torch
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.linalg import LinearOperator, cg
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import NearestNeighbors

import fastwsd

Array = np.ndarray
FAISS_METRICS = {
    "cosine": faiss.METRIC_INNER_PRODUCT,
    "euclidean": faiss.METRIC_L2,
    "manhattan": faiss.METRIC_L1,
    "chebyshev": faiss.METRIC_Linf,
}
ORDERS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}
BLOCK = 1024  # queries at a time, for peers that make a matrix of distances


def scipy_distances(Q: Array, X: Array, metric: str) -> Array:
    name = "cityblock" if metric == "manhattan" else metric
    return squareform(pdist(X, name)) if Q is X else cdist(Q, X, name)


def torch_distances(Q: Array, X: Array, metric: str) -> torch.Tensor:
    points, queries = torch.from_numpy(X), torch.from_numpy(Q)
    if metric != "cosine":
        return torch.cdist(queries, points, p=ORDERS[metric])
    points = torch.nn.functional.normalize(points)
    queries = points if Q is X else torch.nn.functional.normalize(queries)
    return torch.addmm(points.new_ones(1), queries, points.T, alpha=-1)


def sklearn_distances(Q: Array, X: Array, metric: str) -> Array:
    # BLAS has its own threads; only the other two metrics gain from joblib's.
    jobs = torch.get_num_threads() if metric in ("manhattan", "chebyshev") else None
    return pairwise_distances(Q, None if Q is X else X, metric=metric, n_jobs=jobs)


def faiss_neighbors(Q: Array, X: Array, k: int, metric: str) -> Any:
    if metric == "cosine":
        same, X = Q is X, X.copy()
        faiss.normalize_L2(X)
        Q = X if same else Q  # The length of a query changes no order.
    return faiss.knn(Q, X, k, FAISS_METRICS[metric])


def torch_neighbors(Q: Array, X: Array, k: int, metric: str) -> Any:
    points, blocks = torch.from_numpy(X), torch.from_numpy(Q).split(BLOCK)
    if metric == "cosine":
        points = torch.nn.functional.normalize(points)
        return [(block @ points.T).topk(k) for block in blocks]
    if metric == "euclidean":
        squares = points.square().sum(dim=1)
        return [torch.addmm(squares, b, points.T, beta=-0.5).topk(k) for b in blocks]
    return [torch.cdist(block, points, p=ORDERS[metric]).topk(k, largest=False) for block in blocks]


def sklearn_neighbors(Q: Array, X: Array, k: int, metric: str) -> Any:
    return NearestNeighbors(n_neighbors=k, metric=metric, algorithm="brute").fit(X).kneighbors(Q)


def scipy_neighbors(Q: Array, X: Array, k: int, metric: str) -> Any:
    blocks = [Q] if len(Q) <= 4 * BLOCK else np.array_split(Q, len(Q) // BLOCK)
    return [scipy_distances(block, X, metric).argpartition(k - 1)[:, :k] for block in blocks]


DISTANCES: dict[str, Callable[..., Any]] = {
    "torch": torch_distances,
    "scikit-learn": sklearn_distances,
    "SciPy": scipy_distances,
}
NEIGHBORS: dict[str, Callable[..., Any]] = {
    "FAISS": faiss_neighbors,
    "torch": torch_neighbors,
    "scikit-learn": sklearn_neighbors,
    "SciPy": scipy_neighbors,
}


def scipy_propagation(model: Any, A: csr_array, y: Array) -> Array:
    """Set up the model's system and solve it by Jacobi-preconditioned CG to the model's `tol`."""
    d, free = A.sum(axis=1), y < 0
    Y = (y[:, None] == np.arange(y.max() + 1)).astype(float)
    if isinstance(model, fastwsd.LGC):
        root = d**-0.5
        weights = model.alpha * root.repeat(np.diff(A.indptr)) * root[A.indices] * A.data
        system = eye_array(len(y)) - csr_array((weights, A.indices, A.indptr))
        B, diagonal = (1 - model.alpha) * Y, None
    elif isinstance(model, fastwsd.LP):
        diagonal = 1 + model.beta * d
        system, B = diags_array(diagonal) - model.beta * A, Y
    elif isinstance(model, fastwsd.GRF):
        rows, diagonal = A[free], d[free]
        system, B = diags_array(diagonal) - rows[:, free], rows @ Y
    else:
        rows, G = A[free], 1 / (d + model.lam)
        columns, diagonal = rows.T.tocsr(), d[free] + model.lam
        shape = (len(diagonal),) * 2
        system = LinearOperator(shape, lambda v: diagonal * v - rows @ (G * (columns @ v)))
        B = rows @ (G[:, None] * (A @ Y))
    M = None if diagonal is None else diags_array(1 / diagonal)
    return np.transpose([cg(system, b, rtol=model.tol, M=M)[0] for b in B.T.copy()]).argmax(axis=1)
