"""Lays occurrences out on a plane, so that similar uses lie together."""

import numpy as np
from numpy.typing import NDArray

from fastwsd.graph.weights import knn_graph

NEIGHBORS = 8
PUSHES = 4  # random points that each point is pushed from in a step
STEPS = 200


def lay_out(vectors: NDArray[np.floating]) -> NDArray[np.float32]:
    """Coordinates from 0 to 1, of shape (n, 2). The same vectors give the same map.

    Points start on the first two principal components. Then neighbours pull and random points
    push, with UMAP's forces (a = b = 1). A point is a complex number.
    """
    n = len(vectors)
    rng = np.random.default_rng(0)
    centred = (vectors - vectors.mean(axis=0)).astype(np.float32)
    start = principal_components(centred, rng)
    jitter = rng.normal(scale=0.01, size=(n, 2))  # Equal points could not push each other.
    points = ((3 * start / (start.std() or 1) + jitter) @ [1, 1j]).astype(np.complex64)
    if n > NEIGHBORS:
        graph = knn_graph(centred, min(NEIGHBORS, n // 4), weights="local")
        degrees = np.diff(graph.indptr)
        weights = (graph.data / np.repeat(graph.sum(axis=1), degrees)).astype(np.float32)
        for rate in np.linspace(1, 0, STEPS, endpoint=False, dtype=np.float32):
            gaps = points.take(graph.indices) - np.repeat(points, degrees)
            pulls = np.add.reduceat(gaps * (weights / (1 + squared(gaps))), graph.indptr[:-1])
            gaps = points - points.take(rng.integers(n, size=(PUSHES, n)))
            lengths = squared(gaps)
            pushes = (gaps * (1 / ((0.05 + lengths) * (1 + lengths)))).sum(axis=0)
            points += rate * (1.5 * pulls + 0.5 * pushes)
    plane = np.column_stack([points.real, points.imag])
    plane -= (plane.min(axis=0) + plane.max(axis=0)) / 2
    return plane / np.maximum(np.ptp(plane, axis=0), 1) + 0.5


def principal_components(
    centred: NDArray[np.float32], rng: np.random.Generator
) -> NDArray[np.float32]:
    """The first two, roughly, by subspace iteration."""
    scores = rng.standard_normal((len(centred), 2), dtype=np.float32)
    for _ in range(8):
        axes, _ = np.linalg.qr(centred.T @ scores)
        scores = centred @ axes
    return np.pad(scores, [(0, 0), (0, 2 - scores.shape[1])])


def squared(gaps: NDArray[np.complex64]) -> NDArray[np.float32]:
    return gaps.real**2 + gaps.imag**2
