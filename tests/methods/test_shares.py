import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binomtest
from scipy.stats.contingency import association

from fastwsd.methods.shares import estimate_shares


def test_with_every_row_labelled_they_are_counts_with_wilson_s_intervals():
    counts = np.array([[300, 100, 0], [50, 150, 200]])
    groups, senses = np.repeat(np.indices(counts.shape).reshape(2, -1), counts.ravel(), axis=1)
    found = estimate_shares(np.full((800, 3), 1 / 3), np.eye(3)[senses], groups)
    assert found.share == pytest.approx(counts / 400)
    for place, count in np.ndenumerate(counts):
        interval = binomtest(count, 400).proportion_ci(method="wilson")
        assert (found.low[place], found.high[place]) == pytest.approx(interval, abs=1e-3)
    assert found.difference == pytest.approx(association(counts), abs=0.005)


def simulate(random, truth, size=300):
    """A weak classifier that is too sure and favours the first sense. A tenth is labelled."""
    groups = np.repeat(np.arange(len(truth)), size)
    senses = (random.random(len(groups)) > np.repeat(truth, size)).astype(int)
    evidence = 1.5 * (np.eye(2)[senses] * 1.5 + random.normal(size=(len(senses), 2)))
    labels = np.eye(2)[senses] * (random.random((len(senses), 1)) < 0.1)
    return softmax(1.2 * evidence + [0.8, 0], axis=1), labels, groups


def test_the_intervals_hold_the_truth_where_counting_misses_it():
    random, truth = np.random.default_rng(0), np.array([0.9, 0.6, 0.2])
    held, errors, counting_errors = [], [], []
    for _ in range(150):
        probabilities, labels, groups = simulate(random, truth)
        found = estimate_shares(probabilities, labels, groups)
        held.append((found.low[:, 0] <= truth) & (truth <= found.high[:, 0]))
        errors.append(found.share[:, 0] - truth)
        counting_errors.append(np.bincount(groups, probabilities[:, 0] > 0.5) / 300 - truth)
    assert 0.9 < np.mean(held) < 0.98
    assert np.abs(np.mean(errors, axis=0)).max() < 0.025
    assert np.abs(np.mean(counting_errors, axis=0)).max() > 0.1


def test_sampling_alone_is_no_difference():
    random = np.random.default_rng(0)
    same = [estimate_shares(*simulate(random, [0.5] * 20, 20)).difference for _ in range(20)]
    assert np.mean(same) < 0.1 < 0.3 < estimate_shares(*simulate(random, [0.3, 0.7])).difference
