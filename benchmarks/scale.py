"""The largest jobs, with the memory that each takes beyond its input and output.

python -m benchmarks.scale graph|propagation|offsets
"""

import sys
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np

import fastwsd
from benchmarks import workloads


def measure(work: Callable[[], Any]) -> tuple[Any, float, int]:
    """The result, seconds taken, and the most bytes allocated at once."""
    tracemalloc.start()
    start = time.perf_counter()
    result = work()
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, seconds, peak


def graph() -> None:
    X = workloads.vectors(workloads.default_source(), 200_000)
    A, seconds, peak = measure(lambda: fastwsd.knn_graph(X, 10))
    output = A.data.nbytes + A.indices.nbytes + A.indptr.nbytes
    share = (peak - output) / (X.nbytes + output)
    print(f"200,000 × 768 graph: {seconds:.1f} s, {share:.2f}× input and output")


def propagation() -> None:
    A, y = workloads.labelled_graph(5_000_000, part_size=10_000)
    scores = len(y) * 8 * 8
    allowed = A.data.nbytes + A.indices.nbytes + A.indptr.nbytes + 4 * scores
    for method in fastwsd.LP, fastwsd.LGC, fastwsd.GRF, fastwsd.OMNI:
        model = method(affinity="precomputed")
        _, seconds, peak = measure(lambda model=model: model.fit(A, y))
        share = (peak - scores) / allowed
        print(f"{model}, 5,000,000 nodes: {seconds:.1f} s, {share:.2f}× a graph and four arrays")


def offsets() -> None:
    """Input, packed copy and output each hold over 2³¹ elements. Needs 14 GB."""
    X = np.zeros((2_200_000, 1000), np.float32)
    X[:, 0] = np.arange(len(X))
    X[-1, 1:] = 1e6
    for screen, count in ("direct", 1), ("bytes", 200):
        queries = X[-1:].repeat(count, axis=0)
        found = fastwsd.kneighbors(X, 1, metric="euclidean", queries=queries, screen=screen)[1]
        print(f"{screen}: nearest to the last of {X.size:,} elements is row {np.unique(found)}")
    line = X[:47_000, :1].copy()
    del X
    distances = fastwsd.pairwise_distances(line, metric="manhattan")
    right = np.array_equal(distances[-1], line[::-1, 0])
    print(f"last row of {distances.size:,} distances: {'right' if right else 'WRONG'}")


if __name__ == "__main__":
    {"graph": graph, "propagation": propagation, "offsets": offsets}[sys.argv[1]]()
