"""Distances and neighbours against SciPy in float64."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from fastwsd import kneighbors, knn_graph, pairwise_distances

pytestmark = pytest.mark.usefixtures("each_path")

METRICS = ["cosine", "euclidean", "manhattan", "chebyshev"]
SCREENS = ["adaptive", "bytes", "shorts", "floats", "none", "direct"]


def outlier_column(rng, X):
    X[:, 0] *= 1e4
    return X


def outlier_rows(rng, X):
    X[:: len(X) // 2 + 1] *= 1e7
    return X


def zero_rows(rng, X):
    X[::7] = 0
    return X


def half_steps(rng, X):
    """Rows that nearly tie, with every coordinate on the verge of rounding either way."""
    X = rng.integers(0, 2, X.shape[1]) + 0.5 + rng.choice([-0.02, 0.02], (len(X), 1)) + X / 50
    X[:, 0] = np.where(np.arange(len(X)) % 2, 127, -127)
    return X


SHAPES = {
    "gaussian": lambda rng, X: X,
    "shifted": lambda rng, X: X + 1e4,
    "duplicates": lambda rng, X: X[rng.integers(0, len(X) // 20 + 1, len(X))],
    "near duplicates": lambda rng, X: X[rng.integers(0, min(3, len(X)), len(X))] + 1e-5 * X,
    "ties": lambda rng, X: (X > 0.5).astype(float),
    "heavy tails": lambda rng, X: X**5,
    "low rank": lambda rng, X: X[:, :1] * X[:1] + 3,
    "same sign": lambda rng, X: np.sign(X[:, :1]) * (1 + X / 100),
    "huge": lambda rng, X: X * 1e30,
    "tiny": lambda rng, X: X * 1e-30,
    "outlier column": outlier_column,
    "outlier rows": outlier_rows,
    "zero rows": zero_rows,
    "half steps": half_steps,
}


def make(shape, n, dim, dtype=np.float32, seed=0):
    rng = np.random.default_rng(seed)
    return SHAPES[shape](rng, rng.standard_normal((n, dim))).astype(dtype)


def oracle(Q, X, metric):
    name = "cityblock" if metric == "manhattan" else metric
    return np.nan_to_num(cdist(Q.astype(float), X.astype(float), name), nan=1)


def assert_exact(found, true, metric):
    """`true` holds every distance, and inf for pairs that may not be neighbours."""
    distances, indices = found
    k = distances.shape[1]
    best = np.sort(np.pad(true, ((0, 0), (0, k)), constant_values=np.inf))[:, :k]
    tolerance = {"rtol": 1e-11, "atol": 1e-14 if metric == "cosine" else 0}
    np.testing.assert_allclose(distances, best, **tolerance)
    assert np.array_equal(indices == -1, np.isinf(best))
    rows, places = np.nonzero(indices >= 0)
    np.testing.assert_allclose(true[rows, indices[rows, places]], best[rows, places], **tolerance)
    tied = (distances[:, 1:] == distances[:, :-1]) & (indices[:, 1:] >= 0)
    assert (np.diff(indices)[tied] > 0).all()


def without_self(true):
    np.fill_diagonal(true, np.inf)
    return true


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n", [150, 700])  # a table, and shortlists
def test_neighbours_are_scipys_with_any_screen_and_threads(n, shape, metric):
    X = make(shape, n, 37)
    found = kneighbors(X, 7, metric=metric, n_jobs=1)
    assert_exact(found, without_self(oracle(X, X, metric)), metric)
    for screen, n_jobs in ("bytes", 2), ("shorts", 4), ("floats", 5), ("none", 3), ("direct", 2):
        other = kneighbors(X, 7, metric=metric, screen=screen, n_jobs=n_jobs)
        np.testing.assert_array_equal(other, found)


@given(
    shape=st.sampled_from(list(SHAPES)),
    metric=st.sampled_from(METRICS),
    screen=st.sampled_from(SCREENS),
    dtype=st.sampled_from([np.float32, np.float64]),
    n=st.integers(1, 620),
    dim=st.sampled_from([1, 2, 3, 8, 17, 64, 131, 800]),
    k=st.sampled_from([1, 2, 10, 100, 300]),
    n_queries=st.sampled_from([0, 0, 0, 1, 70, 530]),
    n_groups=st.sampled_from([1, 1, 3, 40]),
    seed=st.integers(0, 1000),
)
def test_any_search(shape, metric, screen, dtype, n, dim, k, n_queries, n_groups, seed):
    n = min(n, 60_000 // dim)
    X, Q = np.split(make(shape, n + n_queries, dim, dtype, seed), [n])
    own, theirs = np.split(np.random.default_rng(seed).integers(-1, n_groups - 1, n + len(Q)), [n])
    options = {"metric": metric, "screen": screen, "groups": own, "n_jobs": 3}
    if n_queries:
        found = kneighbors(X, k, queries=Q, query_groups=theirs, **options)
        true = np.where(theirs[:, None] == own, oracle(Q, X, metric), np.inf)
    else:
        found = kneighbors(X, k, **options)
        true = without_self(np.where(own[:, None] == own, oracle(X, X, metric), np.inf))
    assert_exact(found, true, metric)


@pytest.mark.parametrize("metric", METRICS)
@given(dim=st.integers(2, 5), spread=st.sampled_from([0.3, 1, 3]), seed=st.integers(0, 1000))
def test_bound_holds_when_gaps_are_about_one_step(metric, dim, spread, seed):
    # In few dimensions rounding errors line up with the gap, so the bound has no room to spare.
    rng = np.random.default_rng(seed)
    X = rng.uniform(-127, 127, (12, dim)).repeat(8, axis=0) + rng.normal(0, spread, (96, dim))
    found = kneighbors(X, 1, metric=metric, screen="bytes")
    assert_exact(found, without_self(oracle(X, X, metric)), metric)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("screen", "spread", "dtype"),
    [
        ("shorts", 1e-4, "f4"),
        ("floats", 1e-7, "f8"),
        ("direct", 1e-7, "f8"),
        ("direct", 1e-7, "f4"),
    ],
)
@given(dim=st.sampled_from([2, 3, 5, 20]), seed=st.integers(0, 1000))
def test_finer_bounds_hold_when_gaps_are_about_their_rounding(
    metric, screen, spread, dtype, dim, seed
):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (6, dim)).repeat(16, axis=0) + rng.normal(0, spread, (96, dim))
    exact = kneighbors(X.astype(dtype), 1, metric=metric, screen="none")
    found = kneighbors(X.astype(dtype), 1, metric=metric, screen=screen)
    np.testing.assert_array_equal(found, exact)


@pytest.mark.parametrize(("metric", "power"), [("manhattan", 1), ("euclidean", 2)])
@pytest.mark.parametrize("screen", ["floats", "direct"])
def test_bounds_hold_when_every_term_of_a_float32_sum_rounds_the_same_way(screen, metric, power):
    terms = np.geomspace(1e-8, 1e-5, 300)[:, None].repeat(1000, axis=1)
    terms[:, :32] = 1 - terms[:, 32:].sum(axis=1, keepdims=True) / 32  # All rows have one length.
    X, Q = (terms ** (1 / power)).astype("f4"), np.zeros((1, 1000), "f4")
    found = kneighbors(X, 20, metric=metric, queries=Q, screen=screen)
    assert_exact(found, oracle(Q, X, metric), metric)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("screen", ["bytes", "shorts", "floats"])
def test_queries_with_more_candidates_than_their_shortlists_hold(screen, metric):
    X = make("gaussian", 1600, 24)
    X[1:1600:4] = X[1] + 1e-6 * X[1:1600:4].round()  # 400 rows that the screen cannot tell apart
    found = kneighbors(X, 3, metric=metric, screen=screen, n_jobs=3)
    assert_exact(found, without_self(oracle(X, X, metric)), metric)


@pytest.mark.parametrize("k", [23, 40, 129, 700, 3000])
def test_deep_shortlists_with_ever_nearer_rows(k):
    X = make("gaussian", 2500, 6)
    X *= np.linspace(3, 0.1, len(X), dtype="f4")[:, None]
    found = kneighbors(X, k, metric="euclidean", queries=X[-140:] / 2, screen="shorts")
    assert_exact(found, oracle(X[-140:] / 2, X, "euclidean"), "euclidean")


@given(
    shape=st.sampled_from(list(SHAPES)),
    metric=st.sampled_from(METRICS),
    screen=st.sampled_from(["adaptive", "shorts", "direct"]),
    dtype=st.sampled_from([np.float32, np.float64]),
    n_queries=st.sampled_from([1, 2, 7, 13, 21, 33, 128]),
    dim=st.sampled_from([3, 16, 37, 70]),
    k=st.sampled_from([1, 10, 128, 600]),
)
def test_few_queries_in_many_rows(shape, metric, screen, dtype, n_queries, dim, k):
    X, Q = np.split(make(shape, 3000 + n_queries, dim, dtype), [3000])
    found = kneighbors(X, k, metric=metric, queries=Q, screen=screen, n_jobs=3)
    assert_exact(found, oracle(Q, X, metric), metric)
    alone = kneighbors(X, k, metric=metric, queries=Q, screen="none", n_jobs=1)
    np.testing.assert_array_equal(found, alone)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("screen", ["direct", "shorts"])
@pytest.mark.parametrize(("dtype", "bad"), [("f4", np.nan), ("f4", -np.inf), ("f8", np.nan)])
def test_a_bad_row_is_refused_though_it_is_no_neighbour(screen, metric, dtype, bad):
    for row, column in (0, 0), (1234, 17), (2999, 36):
        X = make("gaussian", 3000, 37, dtype)
        X[row] *= 100
        X[row, column] = bad
        for Q in X[5:8], X[5:29]:
            with pytest.raises(ValueError, match=f"X holds NaN or infinity in row {row} "):
                kneighbors(X, 1, metric=metric, queries=Q, screen=screen)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("n", [450, 900])
def test_screens_are_given_up_midway_without_a_trace(n, metric):
    X = make("near duplicates", n, 256)
    X[:, 0] *= 1e3
    found = kneighbors(X, 3, metric=metric, n_jobs=2)
    assert_exact(found, without_self(oracle(X, X, metric)), metric)


@pytest.mark.parametrize("metric", METRICS)
def test_duplicates_come_in_index_order_at_distance_zero(metric):
    X = np.tile(make("gaussian", 2, 33), (400, 1))
    distances, indices = kneighbors(X, 3, metric=metric)
    assert not distances.any()
    assert indices[[0, 3, 799]].tolist() == [[2, 4, 6], [1, 5, 7], [1, 3, 5]]


def pairwise_tolerance(metric, dtype):
    return {
        "rtol": 5e-5 if dtype == np.float32 else 1e-11,
        "atol": 1e-14 if metric == "cosine" else 0,
    }


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", METRICS)
def test_pairwise_is_scipys(metric, dtype):
    tolerance = pairwise_tolerance(metric, dtype)
    for shape, dim in zip(SHAPES, [1, 5, 64, 301, 777] * 3, strict=False):
        X, Y = np.split(make(shape, 120, dim, dtype), [83])
        across = pairwise_distances(X, Y, metric=metric)
        assert across.dtype == dtype
        np.testing.assert_allclose(across, oracle(X, Y, metric), **tolerance, err_msg=shape)
        within, true = pairwise_distances(X, metric=metric, n_jobs=3), oracle(X, X, metric)
        np.fill_diagonal(true, 0)
        np.testing.assert_allclose(within, true, **tolerance, err_msg=shape)
        assert np.array_equal(within, within.T)
        assert np.array_equal(within, pairwise_distances(X, metric=metric, n_jobs=1))


@given(
    shape=st.sampled_from(list(SHAPES)),
    metric=st.sampled_from(METRICS),
    dtype=st.sampled_from([np.float32, np.float64]),
    sizes=st.tuples(st.sampled_from([1, 2, 3, 8, 20, 70]), st.integers(1, 1200)).flatmap(
        st.permutations
    ),
    dim=st.sampled_from([1, 7, 33, 70, 300]),
)
def test_pairwise_with_one_short_side(shape, metric, dtype, sizes, dim):
    X, Y = np.split(make(shape, sum(sizes), dim, dtype), sizes[:1])
    found = pairwise_distances(X, Y, metric=metric, n_jobs=3)
    np.testing.assert_allclose(found, oracle(X, Y, metric), **pairwise_tolerance(metric, dtype))
    assert np.array_equal(found, pairwise_distances(X, Y, metric=metric, n_jobs=1))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("dtype", "most"), [(np.float32, 30), (np.float64, 140)])
@pytest.mark.parametrize("n_queries", [1, 40])
def test_rows_far_longer_and_shorter_than_the_queries(n_queries, dtype, most, metric):
    X, Q = np.split(make("gaussian", 400 + n_queries, 37, dtype), [400])
    X *= np.logspace(-most, most, len(X), dtype=dtype)[:, None]
    true = oracle(Q, X, metric)
    found = pairwise_distances(Q, X, metric=metric)
    np.testing.assert_allclose(found, true, **pairwise_tolerance(metric, dtype))
    assert_exact(kneighbors(X, 5, metric=metric, queries=Q, screen="direct"), true, metric)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("n_rows", [1, 40])
def test_pairwise_refuses_a_bad_row_on_either_side(n_rows, metric):
    X, Y = np.split(make("gaussian", 700 + n_rows, 37), [n_rows])
    Y[699, 36] = np.nan
    with pytest.raises(ValueError, match="Y holds NaN or infinity in row 699 "):
        pairwise_distances(X, Y, metric=metric)
    X[0, 0] = np.inf
    with pytest.raises(ValueError, match="Y holds NaN or infinity in row 0 "):
        pairwise_distances(Y[:699], X, metric=metric)


def test_graphs():
    X = make("gaussian", 60, 9)
    true = without_self(oracle(X, X, "cosine"))
    farthest = np.sort(true)[:, 3:4]
    listed = true <= farthest
    np.testing.assert_array_equal(knn_graph(X, 4).toarray(), listed | listed.T)
    assert knn_graph(X, 4).has_canonical_format
    assert knn_graph(X, 4).indices.dtype == np.int32  # as scikit-learn needs
    assert knn_graph(X[:0], 4, weights="local").shape == (0, 0)
    local = np.exp(-4 * true / farthest) * listed
    np.testing.assert_allclose(knn_graph(X, 4, weights="local").toarray(), (local + local.T) / 2)


@pytest.mark.parametrize("weights", ["binary", "local"])
def test_graph_joins_all_of_a_small_group(weights):
    graph = knn_graph(np.ones((4, 2)), 10**12, groups=["a", "b", "a", "a"], weights=weights)
    assert graph.toarray().tolist() == [[0, 0, 1, 1], [0, 0, 0, 0], [1, 0, 0, 1], [1, 0, 1, 0]]
