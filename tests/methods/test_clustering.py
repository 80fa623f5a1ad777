import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score, silhouette_score

from fastwsd.methods.clustering import adjusted_rand, cluster, diverse, silhouette


def blobs(*sizes, width=24):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(0).normal(size=(len(truth), width))
    return (9 * np.eye(width)[truth] + noise).astype(np.float32), truth


@pytest.mark.parametrize("sizes", [(200,), (3000,), (6, 5), (150, 60, 12), (60, 50, 40, 30, 20)])
def test_the_count_is_found_and_the_largest_comes_first(sizes):
    vectors, truth = blobs(*sizes)
    assert np.array_equal(cluster(vectors), truth)


def test_many_rows_need_no_square_matrix():
    vectors, truth = blobs(12_000, 7_000, 1_000)
    tracemalloc.start()
    found = cluster(vectors)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert adjusted_rand_score(truth, found) > 0.99
    assert peak < len(vectors) ** 2 / 10


def test_copies_of_a_row_are_no_sense():
    vectors, _ = blobs(100)
    assert not cluster(np.vstack([vectors, vectors[[0] * 60]])).any()


@settings(max_examples=30)
@given(st.integers(1, 40), st.integers(1, 3), st.none() | st.integers(1, 12), st.integers(0, 9))
def test_any_rows_get_clusters_and_a_count_is_kept(distinct, copies, count, seed):
    vectors = np.random.default_rng(seed).normal(size=(distinct, 6)).astype(np.float32)
    found = cluster(np.tile(vectors, (copies, 1)), count)
    sizes = np.bincount(found)
    assert sizes.all()
    assert (np.diff(sizes) <= 0).all()
    assert (found.reshape(copies, -1) == found[:distinct]).all()
    assert count is None or len(sizes) == min(count, distinct)


def test_the_scores_are_scikit_learn_s():
    random = np.random.default_rng(0)
    points, first, second = random.normal(size=(50, 3)), *random.integers(4, size=(2, 50))
    assert silhouette(first, cdist(points, points)) == pytest.approx(
        silhouette_score(points, first)
    )
    assert adjusted_rand(first, second) == pytest.approx(adjusted_rand_score(first, second))


def test_diverse_passes_over_a_near_copy():
    vectors = np.array([[1, 0, 0], [1, 0.01, 0], [0, 1, 0], [0, 0, 1]], np.float32)
    assert diverse(vectors, np.array([1, 0.9, 0.5, 0.4]), 9) == [0, 2, 3, 1]
