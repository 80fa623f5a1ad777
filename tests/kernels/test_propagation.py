"""The four methods against dense solves, plain iteration and a worked example."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.linalg import splu
from sklearn.datasets import make_moons

from fastwsd import GRF, LGC, LP, OMNI, knn_graph
from fastwsd.graph.adjacency import as_adjacency
from fastwsd.graph.groups import Partition
from fastwsd.methods.solve import System, solve

pytestmark = [pytest.mark.usefixtures("each_path"), pytest.mark.filterwarnings("error")]

METHODS = [LP, LGC, GRF, OMNI]


def update_rule(model, A, Y, prior):
    """P and B of the paper's update F ← P F + B, as sparse matrices."""
    d, diag = A.sum(axis=1), sparse.diags_array
    free = ~Y.any(axis=1)
    safe = np.where(d > 0, d, 1)
    if isinstance(model, LP):
        shrink = diag(1 / (1 + model.beta * d))
        return model.beta * shrink @ A, shrink @ (Y + np.outer(free, prior))
    if isinstance(model, LGC):
        return model.alpha * diag(safe**-0.5) @ A @ diag(safe**-0.5), (1 - model.alpha) * Y
    if isinstance(model, GRF):
        return diag(free / safe) @ A, Y
    G = 1 / (d + model.lam)
    pull = free * G * model.lam * (1 + A @ G)
    return diag(free * G) @ A @ diag(G) @ A, Y + np.outer(pull, prior)


def normalised(F):
    totals = F.sum(axis=1, keepdims=True)
    return F / np.where(totals > 0, totals, 1)


def one_hot(y):
    return (y[:, None] == np.unique(y[y >= 0])).astype(float)


def dense_solution(model, A, Y):
    P, B = update_rule(model, A, Y, np.full(Y.shape[1], 1 / Y.shape[1]))
    return normalised(np.linalg.solve(np.eye(len(Y)) - P.toarray(), B))


def sparse_evidence(model, A, y):
    P, B = update_rule(model, A, one_hot(y), np.zeros(y.max() + 1))
    system = sparse.csc_array(sparse.eye_array(len(y)) - P)
    return splu(system, diag_pivot_thresh=0, permc_spec="MMD_AT_PLUS_A").solve(B)


def chain(n):
    return sparse.diags_array([np.ones(n - 1)] * 2, offsets=[1, -1]).tocsr()


def problem(seed, n, classes, weighted=True):
    """A connected graph and labels that use every class."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 3))
    A = knn_graph(X, 4, metric="euclidean", weights="local" if weighted else "binary")
    y = np.full(n, -1)
    y[rng.choice(n, classes + n // 10, replace=False)] = np.arange(classes + n // 10) % classes
    return A.maximum(chain(n) * (0.1 if weighted else 1)), y


@pytest.mark.parametrize(
    ("method", "first", "second"),
    [
        (LP, [0.877598, 0.884654, 0.629267, 0.486775, 0.444289, 0.177417], None),
        (
            LGC,
            [0.851634, 0.842874, 0.181435, 0.043120, 0.010963, 0.004514],
            [0.001275, 0.003239, 0.007197, 0.069393, 0.099339, 0.766952],
        ),
        (GRF, [1, 1, 0.796421, 0.427293, 0.313199, 0], None),
        (OMNI, [1, 1, 0.572154, 0.519405, 0.522813, 0], None),
    ],
)
def test_worked_example(method, first, second):
    ends = [0, 0, 1, 1, 2, 2, 3, 3, 4], [1, 2, 2, 3, 3, 4, 4, 5, 5]
    A = sparse.coo_array(([1, 2, 1, 0.5, 1, 0.5, 2, 1, 1.5], ends), shape=(6, 6))
    expected = normalised(np.transpose([first, second or 1 - np.array(first)]))
    model = method(affinity="precomputed").fit(A + A.T, [0, 0, -1, -1, -1, 1])
    np.testing.assert_allclose(model.label_distributions_, expected, atol=1e-5)
    assert np.array_equal(model.transduction_, expected.argmax(axis=1))


@given(
    model=st.sampled_from(
        [LP(), LP(beta=20), LGC(), LGC(alpha=0.99), GRF(), OMNI(), OMNI(lam=0.01)]
    ),
    seed=st.integers(0, 1000),
    n=st.integers(30, 150),
    classes=st.sampled_from([1, 2, 3, 8, 15, 23]),
    weighted=st.booleans(),
    soft=st.booleans(),
)
def test_solution_is_the_dense_one(model, seed, n, classes, weighted, soft):
    A, y = problem(seed, n, classes, weighted)
    Y = one_hot(y)
    if soft and classes > 1:
        y = Y = normalised(Y + np.roll(Y, 1, axis=1) / 3)
    model.set_params(affinity="precomputed", tol=1e-11).fit(A, y)
    assert model.converged_
    np.testing.assert_allclose(model.label_distributions_, dense_solution(model, A, Y), atol=1e-7)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_steps", [1, 2, 30])
def test_fixed_steps_follow_the_update_rule(method, n_steps):
    A, y = problem(0, 80, 3)
    model = method(affinity="precomputed", n_steps=n_steps).fit(A, y)
    P, B = update_rule(model, A, one_hot(y), np.full(3, 1 / 3))
    F = np.zeros_like(B)
    for _ in range(n_steps):
        F = P @ F + B
    np.testing.assert_allclose(model.label_distributions_, normalised(F), atol=1e-12)
    assert model.n_iter_ == n_steps


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("n", "noise"), [(5000, 0.1), (5000, 0.15), (10_000, 0.15)])
def test_far_nodes_agree_with_a_direct_solve(method, n, noise):
    X, truth = make_moons(n, noise=noise, random_state=0)
    y = np.where(np.arange(n) < 10, truth, -1)
    model = method(metric="euclidean").fit(X, y)
    A = knn_graph(X, model.n_neighbors, metric="euclidean")
    _, component = sparse.csgraph.connected_components(A)
    kept = np.isin(component, component[:10])
    F = sparse_evidence(model, A[kept][:, kept], y[kept])
    assert np.array_equal(model.reached_, kept)
    assert np.mean(model.transduction_[kept] == F.argmax(axis=1)) >= 0.999


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("weight", [1, 1e-30])
def test_labels_travel_beyond_the_range_of_float64(method, weight):
    y = np.full(3002, -1)
    y[:2], y[-2:] = 0, 1
    model = method(affinity="precomputed").fit(chain(len(y)) * weight, y)
    assert model.reached_.all()
    assert not model.transduction_[:1490].any()
    assert model.transduction_[1510:].all()


@pytest.mark.parametrize("method", METHODS)
def test_large_graph_is_accurate_and_ignores_the_thread_count(method):
    A, y = problem(1, 9000, 5)
    one, three = (method(affinity="precomputed", tol=1e-9, n_jobs=n).fit(A, y) for n in (1, 3))
    assert np.array_equal(one.label_distributions_, three.label_distributions_)
    P, B = update_rule(one, A, one_hot(y), np.full(5, 1 / 5))
    F = B
    for _ in range(400):
        F = P @ F + B
    np.testing.assert_allclose(one.label_distributions_, normalised(F), atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_unreached_nodes_get_the_most_frequent_class_and_a_mark(method):
    triangle = 1 - np.eye(3)
    A = sparse.block_diag([sparse.coo_array(1 - np.eye(4)), triangle, [[0]]])
    model = method(affinity="precomputed").fit(A, [3, 7, 7, -1, -1, -1, -1, -1])
    assert model.transduction_[3:].tolist() == [7] * 5
    assert model.reached_.tolist() == [True] * 4 + [False] * 4
    assert (model.label_distributions_[4:] == (0.5 if method in (LP, OMNI) else 0)).all()


def test_ties_go_to_the_most_frequent_class():
    # Each class also has a long tail of its own, so that the solver treats the two differently.
    A = sparse.block_diag([chain(9), chain(300), chain(170)])
    y = np.full(479, -1)
    y[[0, 9]], y[[8, 309, 310]] = 0, 1
    assert GRF(affinity="precomputed").fit(A, y).transduction_[4] == 1
    assert GRF(affinity="precomputed").fit(A, np.where(y < 0, y, 1 - y)).transduction_[4] == 0


@pytest.mark.parametrize("method", METHODS)
def test_groups_are_solved_as_if_alone(method):
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(41), [900, 1, *rng.integers(2, 60, 39)]))
    X = rng.standard_normal((len(groups), 6))
    y = np.where(rng.random(len(X)) < 0.3, rng.integers(0, 2 + groups % 11), -1)
    y[np.unique(groups, return_index=True)[1]] = 0
    together = method(n_jobs=3).fit(X, y, groups)
    for group in range(41):
        rows = groups == group
        alone = method().fit(X[rows], y[rows])
        distributions = together.label_distributions_[rows][:, alone.classes_]
        np.testing.assert_allclose(distributions, alone.label_distributions_, atol=1e-9)
        assert np.array_equal(together.transduction_[rows], alone.transduction_)
        assert np.array_equal(together.predict(-X[rows], groups[rows]), alone.predict(-X[rows]))


@pytest.mark.parametrize("n", [200, 9000])
@pytest.mark.parametrize("tol", [1e-3, 1e-10])
def test_tol_bounds_each_columns_relative_residual(n, tol):
    A, _ = problem(2, n, 2)
    B = np.random.default_rng(0).standard_normal((n, 11)) * np.logspace(-30, 30, 11)
    diagonal = A.sum(axis=1) + 0.05
    job = as_adjacency(A, None, 2), System(diagonal, np.arange(n), B), Partition.of(None, n, 1)
    X = solve(*job, tol=tol, threads=2, resolve_far_nodes=False).x
    residual = np.linalg.norm(B - diagonal[:, None] * X + A @ X, axis=0) / np.linalg.norm(B, axis=0)
    assert tol / 1000 < residual.max() <= tol
