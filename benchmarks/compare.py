"""Time the kernels beside their peers and print the ratios, as a Markdown table.

python -m benchmarks.compare [--sweep] [--threads N] [--match REGEX]
"""

import argparse
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

import fastwsd
from benchmarks import workloads
from fastwsd._ext import PATH
from fastwsd.graph.threads import thread_count

METRICS = ["cosine", "euclidean", "manhattan", "chebyshev"]
METHODS = {
    "LP": fastwsd.LP,
    "LGC": fastwsd.LGC,
    "LGC α 0.99": partial(fastwsd.LGC, alpha=0.99),
    "GRF": fastwsd.GRF,
    "OMNI": fastwsd.OMNI,
}
Timer = Callable[[], float]
Race = tuple[Timer, dict[str, Timer]]  # ours, and the peers'
Case = tuple[str, Callable[[int], Race]]  # a name, and its set-up given the number of threads


def best_time(work: Callable[[], Any], budget: float = 0.2) -> float:
    """The quickest of several runs, or the time of one if it is long."""
    time.sleep(0.1)  # Lets the previous library's idle threads stop spinning.
    times: list[float] = []
    while sum(times) < (budget if len(times) > 2 else 4 * budget) and len(times) < 200:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def timer(work: Callable[..., Any], *args: Any, **options: Any) -> Timer:
    return partial(best_time, partial(work, *args, **options))


def contenders(
    peers: dict[str, Any], Q: np.ndarray, X: np.ndarray, *args: Any, pairs: int = 1_000_000
) -> dict[str, Any]:
    """The peers within twice the quickest on a sample; the rest would only waste minutes."""
    if X.dtype != np.float32:
        peers = {name: peer for name, peer in peers.items() if name != "FAISS"}
    queries = Q[:1000]
    sample = queries, queries if Q is X else X[: pairs // len(queries)]
    times = {name: best_time(partial(p, *sample, *args), 0.02) for name, p in peers.items()}
    return {name: peers[name] for name in peers if times[name] < 2 * min(times.values())}


def search(
    threads: int, metric: str, source: str, n: int, k: int = 10, queries: int = 0, **shape: Any
) -> Race:
    from benchmarks.peers import NEIGHBORS

    X, Q = np.split(workloads.vectors(source, n + queries, **shape), [n])
    ours = timer(
        fastwsd.kneighbors, X, k, metric=metric, queries=Q if queries else None, n_jobs=threads
    )
    Q, k = (Q, k) if queries else (X, min(k + 1, n))  # A peer also finds the row itself.
    # A peer's time grows with its queries, so past a few seconds it is timed on a share of them.
    affordable = (3e11 if metric in METRICS[:2] else 2e10) / X.size
    if len(Q) <= affordable:
        peers = contenders(NEIGHBORS, Q, X, k, metric)
        return ours, {name: timer(peer, Q, X, k, metric) for name, peer in peers.items()}
    part = Q[: max(int(affordable), 200)]
    # Among many rows the order of the peers changes, so the sample has many too.
    peers = contenders(NEIGHBORS, part[:200], X, k, metric, pairs=4_000_000)
    timers = {name: timer(peer, part, X, k, metric) for name, peer in peers.items()}
    return ours, {f"{name}*": lambda t=t: t() * len(Q) / len(part) for name, t in timers.items()}


def grouped_search(threads: int, metric: str, source: str) -> Race:
    from benchmarks.peers import NEIGHBORS

    X, groups = workloads.grouped_vectors(source)
    each, typical = np.split(X, np.flatnonzero(np.diff(groups)) + 1), X[:330]
    return timer(fastwsd.kneighbors, X, 10, metric=metric, groups=groups, n_jobs=threads), {
        name: timer(lambda peer=peer: [peer(rows, rows, 11, metric) for rows in each])
        for name, peer in contenders(NEIGHBORS, typical, typical, 11, metric).items()
    }


def pairwise(
    threads: int, metric: str, source: str, n: int, two: bool, rows: int = 0, **shape: Any
) -> Race:
    from benchmarks.peers import DISTANCES

    X, Y = np.split(workloads.vectors(source, (rows or n) + n, **shape), [rows or n])
    ours = timer(fastwsd.pairwise_distances, X, Y if two else None, metric=metric, n_jobs=threads)
    peers = contenders(DISTANCES, X, Y if two else X, metric)
    return ours, {name: timer(peer, X, Y if two else X, metric) for name, peer in peers.items()}


def propagation(threads: int, method: str, n: int, **labels: Any) -> Race:
    from benchmarks.peers import scipy_propagation

    A, y = workloads.labelled_graph(n, **labels)
    model = METHODS[method](affinity="precomputed", n_jobs=threads)
    return timer(model.fit, A, y), {"SciPy": timer(scipy_propagation, model, A, y)}


def small_propagations(threads: int, method: str) -> Race:
    from benchmarks.peers import scipy_propagation

    each, A, y, groups = workloads.small_graphs()
    model = METHODS[method](affinity="precomputed", n_jobs=threads)
    loop = timer(lambda: [scipy_propagation(model, *problem) for problem in each])
    return timer(model.fit, A, y, groups), {"SciPy": loop}


def case(name: str, race: Callable[..., Race], **options: Any) -> Case:
    return name, partial(race, **options)


def headline(source: str) -> Iterator[Case]:
    for m, n in product(METRICS, (200, 4000, 30_000)):
        yield case(f"k-NN, {m}, {n:,} rows", search, metric=m, source=source, n=n)
    for m in METRICS:
        yield case(f"300 groups, {m}", grouped_search, metric=m, source=source)
    for m in METRICS:
        name = f"1,000 queries in 100,000, {m}"
        yield case(name, search, metric=m, source=source, n=100_000, queries=1000)
    for m, two in product(METRICS, (False, True)):
        name = f"pairwise, {m}, 2,000 rows, {'X and Y' if two else 'X alone'}"
        yield case(name, pairwise, metric=m, source=source, n=2000, two=two)
    for method in METHODS:
        yield case(f"{method}, 200,000 nodes", propagation, method=method, n=200_000)
    for method in METHODS:
        yield case(f"{method}, 300 graphs", small_propagations, method=method)


def sweep(source: str) -> Iterator[Case]:
    """One thing changed at a time."""
    searches: list[dict[str, Any]] = [
        *({"source": "gaussian", "dim": dim} for dim in (32, 97, 301, 768, 1024)),
        *({"source": kind} for kind in ("word2vec", "near-duplicates", "outliers")),
        *({"k": k} for k in (1, 100)),
        *({"n": n} for n in (50, 500)),
        {"n": 200, "k": 100},
        {"n": 200, "source": "gaussian"},
        *({"n": n, "dim": 32} for n in (50, 200)),
        *({"n": 100_000, "queries": queries} for queries in (1, 20, 100)),
        *({"n": 500, "queries": queries} for queries in (1, 20)),
        *({"n": 100_000, "queries": queries, "dim": 33} for queries in (1, 20)),
        {"n": 50, "queries": 1000, "k": 1},
        {"n": 50, "queries": 1000, "k": 1, "dim": 128},
        {"n": 50, "queries": 4, "k": 50},
        {"n": 100_000, "source": "gaussian", "dim": 64},
        {"dtype": "float64"},
        *({"source": "duplicates", "n": n} for n in (1500, 2000)),
        {"source": "late-near-duplicates"},
        {"source": "outliers", "n": 30_000, "queries": 100},
    ]
    for change, m in product(searches, METRICS):
        options = {"source": source, "n": 2000} | change
        yield case(f"k-NN, {m}, {describe(change)}", search, metric=m, **options)
    matrices: list[dict[str, Any]] = [
        *({"n": n} for n in (50, 200)),
        {"dim": 33},
        {"dtype": "float64"},
        *({"rows": rows} for rows in (1, 20)),
        {"source": "near-duplicates"},
    ]
    for change, m in product(matrices, METRICS):
        options = {"source": source, "n": 1000, "two": True} | change
        yield case(f"pairwise, {m}, {describe(change)}", pairwise, metric=m, **options)
    graphs: list[dict[str, Any]] = [{"classes": classes} for classes in (2, 7, 70)]
    for change, method in product([*graphs, {"share": 0.002}, {"n": 200}], METHODS):
        options = {"n": 50_000} | change
        yield case(f"{method}, {describe(change)}", propagation, method=method, **options)


def describe(change: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in change.items())


def take_turns(own_timer: Timer, peer_timers: dict[str, Timer]) -> tuple[float, tuple[float, str]]:
    """Our best time, and the best peer's. Turns keep a busy spell from falling on one side only."""
    own, theirs, start = [], [], time.perf_counter()
    while len(own) < 3 and time.perf_counter() - start < 15:
        own.append(own_timer())
        theirs += [(measure(), peer) for peer, measure in peer_timers.items()]
    return min(own), min(theirs)


def main() -> None:
    import torch
    from threadpoolctl import threadpool_limits

    import benchmarks.peers  # noqa: F401  (loads the thread pools that are limited below)

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweep", action="store_true", help="other shapes than the headline ones")
    parser.add_argument("--threads", type=int, help="for fastwsd and the peers alike")
    parser.add_argument("--match", default="", help="only the cases with this in their name")
    arguments = parser.parse_args()
    threads, source = thread_count(arguments.threads), workloads.default_source()
    torch.set_num_threads(threads)
    threadpool_limits(threads)
    print(f"{PATH}, {threads} threads, {source} vectors. * Timed on a share of the queries.\n")
    print("| Work | fastwsd, ms | Fastest peer, ms | Ratio |\n|---|--:|--:|--:|")
    for name, set_up in (sweep if arguments.sweep else headline)(source):
        if re.search(arguments.match, name):
            own_timer, peer_timers = set_up(threads)
            own, (best, peer) = take_turns(own_timer, peer_timers)
            row = f"| {name} | {own * 1e3:,.2f} | {peer} {best * 1e3:,.2f} | {best / own:.1f}× |"
            print(row, flush=True)


if __name__ == "__main__":
    main()
