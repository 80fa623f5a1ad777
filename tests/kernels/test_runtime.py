"""How the kernels behave as part of a process: signals, threads, memory, bad input."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from fastwsd import GRF, LGC, LP, OMNI, kneighbors, knn_graph, pairwise_distances

X = np.random.default_rng(0).standard_normal((1500, 48)).astype(np.float32)
Y = np.where(np.arange(len(X)) < 30, np.arange(len(X)) % 3, -1)


def endless_search():
    kneighbors(np.random.default_rng(0).random((2_000_000, 4), np.float32), 5, n_jobs=2)


def endless_solves():
    graph = sparse.block_diag([knn_graph(X[:50], 3)] * 40)
    groups = np.arange(2000) // 50
    GRF(affinity="precomputed", n_steps=10**12).fit(graph, np.resize(Y[:50], 2000), groups)


@pytest.mark.parametrize("work", [endless_search, endless_solves])
def test_ctrl_c_stops_a_call_that_would_take_hours(work):
    threading.Timer(0.7, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        work()


def classify(_=None):
    return LGC(n_jobs=2).fit(X, Y).label_distributions_


def test_calls_from_several_threads():
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(classify, range(8)))
    np.testing.assert_array_equal(results, [classify()] * 8)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_calls_after_fork():
    expected = classify()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(classify).get(60), expected)


def quick_search(_=None):
    return kneighbors(X[:400], 3, n_jobs=3)[1]


def test_workers_are_handed_from_call_to_call_among_several_callers():
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(quick_search, range(300)))
    np.testing.assert_array_equal(results, [kneighbors(X[:400], 3, n_jobs=1)[1]] * 300)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_straight_after_a_call_does_not_wait_for_its_parents_workers():
    for _ in range(10):
        expected = quick_search()
        if not (child := os.fork()):
            signal.alarm(20)
            os._exit(not np.array_equal(quick_search(), expected))
        assert os.waitpid(child, 0)[1] == 0


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_worker_stays_behind():
    threads = Path("/proc/self/task")
    before = set(threads.iterdir())
    quick_search()
    deadline = time.monotonic() + 20
    while (left := set(threads.iterdir()) - before) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not left


def peak_bytes(work):
    tracemalloc.start()
    result = work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak


@pytest.mark.parametrize(("n", "dim", "k"), [(40_000, 64, 1), (6000, 768, 10), (10_000, 32, 100)])
def test_search_memory_is_within_one_and_a_half_times_input_and_output(n, dim, k):
    points = np.random.default_rng(0).random((n, dim), np.float32)
    (distances, indices), peak = peak_bytes(lambda: kneighbors(points, k, n_jobs=2))
    output = distances.nbytes + indices.nbytes
    assert peak - output <= 1.5 * (points.nbytes + output) + 2**22  # two blocks for small arrays


@pytest.mark.parametrize("method", [LP, LGC, GRF, OMNI])
def test_propagation_memory_is_within_a_graph_and_four_score_arrays(method):
    rng = np.random.default_rng(0)
    graph = knn_graph(rng.random((10_000, 4)), 10, metric="euclidean")
    y = np.where(rng.random(10_000) < 0.05, rng.integers(0, 8, 10_000), -1)
    model, peak = peak_bytes(lambda: method(affinity="precomputed").fit(graph, y))
    scores = model.label_distributions_.nbytes
    assert peak - scores <= graph.data.nbytes + graph.indices.nbytes + 4 * scores


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "form",
    [
        read_only,
        np.asfortranarray,
        lambda a: a.repeat(2, axis=1)[:, ::2],
        lambda a: a.astype(">f4"),
        lambda a: a.astype(np.float16),
        lambda a: a.astype(np.int8),
        lambda a: np.frombuffer(b"x" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
        np.ndarray.tolist,
    ],
)
def test_any_form_of_array_gives_the_same_result(form):
    plain = (X[:90] * 10).round()
    np.testing.assert_array_equal(kneighbors(form(plain), 3)[1], kneighbors(plain, 3)[1])
    np.testing.assert_allclose(pairwise_distances(form(plain)), pairwise_distances(plain), 1e-5)


def test_no_rows_and_too_few_rows():
    assert kneighbors(X[:0], 2)[1].shape == (0, 2)
    assert kneighbors(X, 2, queries=X[:0])[1].shape == (0, 2)
    assert kneighbors(X[:0], 2, queries=X[:1])[1].tolist() == [[-1, -1]]
    assert kneighbors(X[:2], 3)[1].tolist() == [[1, -1, -1], [0, -1, -1]]
    assert pairwise_distances(X[:0], X[:3]).shape == (0, 3)


def with_value(value):
    spoiled = X.astype(np.float64)
    spoiled[1234, 5] = value
    return spoiled


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kneighbors(with_value(np.nan), 1), "X holds NaN or infinity in row 1234"),
        (lambda: kneighbors(X, 1, queries=with_value(np.inf)), "queries holds NaN .* row 1234"),
        (lambda: kneighbors(with_value(np.nan), 1, groups=np.arange(1500) // 9), "row 1234"),
        (lambda: pairwise_distances(X, with_value(-np.inf)), "Y holds NaN .* row 1234"),
        (lambda: kneighbors(with_value(1e200), 1), "scale the data down"),
        (lambda: kneighbors(X[0], 1), r"shape \(48,\)"),
        (lambda: kneighbors([[1, 2], [3]], 1), "all one length"),
        (lambda: kneighbors(X * 1j, 1), "real numbers"),
        (lambda: kneighbors(sparse.csr_array(X), 1), "toarray"),
        (lambda: pairwise_distances(X, X[:, :3]), "48 dimensions and Y has 3"),
        (lambda: kneighbors(X, 0), "from 1 up"),
        (lambda: kneighbors(X, 2.5), "whole number"),
        (lambda: kneighbors(X, 1, metric="hamming"), "choose from cosine"),
        (lambda: kneighbors(X, 1, groups=[1, 2]), "each of 1500 rows"),
        (lambda: kneighbors(X, 1, groups=Y, queries=X), "query_groups"),
        (lambda: kneighbors(X, 1, n_jobs=0), "n_jobs"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_workers_start_when_only_one_core_is_allowed():
    allowed, expected = os.sched_getaffinity(0), kneighbors(X, 3, n_jobs=1)
    os.sched_setaffinity(0, one := {min(allowed)})
    try:
        np.testing.assert_array_equal(kneighbors(X, 3, n_jobs=3), expected)
        assert os.sched_getaffinity(0) == one
    finally:
        os.sched_setaffinity(0, allowed)
