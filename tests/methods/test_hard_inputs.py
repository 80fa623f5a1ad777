"""Arrays and graphs that once gave a wrong answer, or none."""

from decimal import Decimal, localcontext

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import fastwsd
from fastwsd.graph import threads

RANDOM = np.random.default_rng(0)


def harmonic_function(A, y):
    """Gauss-Jordan elimination with 400 digits."""
    unlabelled, labels = y < 0, np.eye(y.max() + 1, dtype=int)[y[y >= 0]]
    with localcontext(prec=400):
        A = np.vectorize(Decimal)(A)
        laplacian = (np.diag(A.sum(axis=1)) - A)[unlabelled][:, unlabelled]
        system = np.hstack([laplacian, A[unlabelled][:, ~unlabelled] @ labels.astype(object)])
        for row in range(size := len(system)):
            pivot = system[row] / system[row, row]
            system = system - np.outer(system[:, row], pivot)
            system[row] = pivot
    return system[:, size:].astype(float)


def clusters(seed, gamma):
    random = np.random.default_rng(seed)
    X = np.repeat(random.uniform(-3, 3, (5, 2)), 8, axis=0) + random.normal(0, 0.3, (40, 2))
    y = np.full(40, -1)
    y[[0, 8, 16]] = range(3)
    return np.exp(-gamma * cdist(X, X, "sqeuclidean")) * (1 - np.eye(40)), y


@pytest.mark.parametrize("gamma", [1, 8, 20])
@pytest.mark.parametrize("seed", range(4))
def test_grf_on_a_dense_rbf_graph(seed, gamma):
    A, y = clusters(seed, gamma)
    model = fastwsd.GRF(affinity="precomputed").fit(A, y)
    assert model.converged_
    assert model.label_distributions_[y < 0] == pytest.approx(harmonic_function(A, y), abs=2e-3)


def test_grf_does_not_call_converged_what_it_cannot_mend(monkeypatch):
    monkeypatch.setattr("fastwsd.methods.elimination.MOST_NODES", 4)
    with pytest.warns(UserWarning, match="GRF"):
        assert not fastwsd.GRF(affinity="precomputed").fit(*clusters(2, 20)).converged_


@pytest.mark.parametrize(
    "container", [list, tuple, np.array, pd.Series, pd.Categorical, lambda y: pd.array(y, "string")]
)
def test_minus_one_as_text_is_unlabelled_in_every_container(container):
    X = np.repeat(np.eye(2), 20, axis=0) + RANDOM.normal(0, 0.05, (40, 2))
    model = fastwsd.LGC().fit(X, container(["a", *["-1"] * 19, "b", *["-1"] * 19]))
    assert model.transduction_.tolist() == ["a"] * 20 + ["b"] * 20


def test_a_frame_of_nullable_and_mixed_columns():
    X = RANDOM.integers(0, 2, (30, 3)) * [1, 7, 0.5]
    frame = pd.DataFrame(X).astype({0: bool, 1: "Int64", 2: "Float32"})
    assert np.array_equal(fastwsd.kneighbors(frame, 3), fastwsd.kneighbors(X, 3))
    frame.loc[4, 1] = pd.NA
    with pytest.raises(fastwsd.FastWSDError, match="row 4"):
        fastwsd.kneighbors(frame, 3)


@pytest.mark.parametrize("metric", ["cosine", "manhattan"])
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("with_queries", [False, True])
def test_leaving_copies_out_changes_no_neighbour(metric, grouped, with_queries, monkeypatch):
    X = RANDOM.normal(size=(60, 20)).astype(np.float32)
    X[0] = 0
    X = X[RANDOM.integers(0, [4] * 200 + [60] * 100)]
    groups = RANDOM.integers(0, 3, 300) if grouped else None
    more = {"queries": X[::-1], "query_groups": groups} if with_queries else {}
    plain = fastwsd.kneighbors(X, 5, metric=metric, groups=groups, **more)
    monkeypatch.setattr("fastwsd.graph.neighbors.MANY_ROWS", 10)
    assert len(set(fastwsd.graph.duplicates.representatives(X, groups, 6))) < 200
    assert np.array_equal(fastwsd.kneighbors(X, 5, metric=metric, groups=groups, **more), plain)


def test_threads_keep_to_a_quota(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr("joblib.cpu_count", lambda: 4)
    monkeypatch.setattr(threads, "_quota", threads._quota.__wrapped__)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [threads.thread_count(n_jobs) for n_jobs in (None, -2, 8)] == [4, 3, 8]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads.thread_count(None) == 1
