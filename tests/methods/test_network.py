import numpy as np
import pytest

from fastwsd.errors import InputError
from fastwsd.methods.network import Network
from fastwsd.methods.network_training import (
    PATIENCE,
    NetworkWeights,
    PaddedExamples,
    cost_and_gradient,
)


def problem(sizes, seed=0, noise=0.0):
    """Binary features, in which each word's class shows in another place."""
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    y = random.integers(0, 3, len(groups))
    X = (random.random((len(groups), 40)) < 0.1).astype(np.float32)
    X[:, :3] = np.eye(3)[(y + groups) % 3]
    return X, np.where(random.random(len(y)) < noise, random.integers(0, 3, len(y)), y), groups


def test_cost_and_gradient_are_the_papers():
    random, lam, m = np.random.default_rng(0), 0.7, 5
    shapes = [(1, 4, 3), (1, 1, 3), (1, 3, 2), (1, 1, 2)]
    weights = NetworkWeights(*(random.normal(size=shape) for shape in shapes))
    x, y = random.normal(size=(1, m + 2, 4)), np.eye(2)[None, random.integers(0, 2, m + 2)]
    real = np.ones_like(y) * (np.arange(m + 2) < m)[:, None]

    def paper():
        a = 1 / (1 + np.exp(-(x @ weights.hidden + weights.hidden_bias)))
        h = 1 / (1 + np.exp(-(a @ weights.output + weights.output_bias)))
        logs = (y * np.log(h) + (1 - y) * np.log(1 - h))[0, :m].sum()
        return -logs / m + lam / (2 * m) * ((weights.hidden**2).sum() + (weights.output**2).sum())

    cost, gradient = cost_and_gradient(weights, PaddedExamples(x, y, real, np.array([m])), lam)
    assert cost[0] == pytest.approx(paper())
    for part, slopes in zip(weights, gradient, strict=True):
        for place in np.ndindex(part.shape):
            before = paper()
            part[place] += 1e-7
            assert (paper() - before) / 1e-7 == pytest.approx(slopes[place] / m, abs=1e-5)
            part[place] -= 1e-7


@pytest.mark.parametrize("change", [lambda X: X, lambda X: X / 1000 + 5])
def test_learns_each_word_at_any_scale(change):
    X, y, groups = problem([90, 100, 400])
    hidden = np.arange(len(y)) % 3 == 0
    network = Network().fit(change(X), np.where(hidden, -1, y), groups)
    assert (network.predict(change(X), groups) == y)[hidden].mean() > 0.97


def test_a_word_is_untouched_by_its_batch_and_by_threads():
    X, y, groups = problem([30, 50, 20], noise=0.3)
    own = groups == 2
    together = Network(n_jobs=2).fit(X, y, groups).predict_proba(X, groups)[own]
    alone = Network(n_jobs=1).fit(X[own], y[own]).predict_proba(X[own])
    np.testing.assert_allclose(together, alone, atol=2e-3)


def test_early_stopping_keeps_the_best_weights():
    X, y, groups = problem([120], noise=0.3)
    held = np.arange(len(y)) % 3 == 0
    stopped = Network(lam=0, epochs=150).fit(X, y, groups, validation=held)
    training, validation = stopped.costs_[0].T
    best = int(np.nanargmin(validation))
    assert 0 < best < 100
    assert training[best + 5] < training[best] < training[0]
    assert np.isfinite(validation).sum() == best + 1 + PATIENCE
    plain = Network(lam=0, epochs=best + 1).fit(X, np.where(held, -1, y), groups)
    np.testing.assert_allclose(
        stopped.predict_proba(X, groups), plain.predict_proba(X, groups), atol=1e-5
    )


def test_outputs_belong_to_a_words_senses():
    X, y, groups = np.eye(5), [0, 2, 1, -1, -1], [0, 0, 1, 1, 2]
    scores = Network().fit(X, y, groups).predict_proba(X, groups)
    assert (scores > 0).tolist() == [[1, 0, 1]] * 2 + [[0, 1, 0]] * 2 + [[0, 0, 0]]
    wider = Network().fit(X, y, groups, n_senses=[3, 2, 0]).predict_proba(X, groups)
    assert (wider > 0).sum(axis=1).tolist() == [3, 3, 2, 2, 0]


@pytest.mark.parametrize(
    "call",
    [
        lambda: Network(hidden=0),
        lambda: Network(lam=-1),
        lambda: Network().fit([[np.nan]], [0]),
        lambda: Network().fit([[1]], [0]).predict([[1, 2]]),
        lambda: Network().fit([[1]], [0], [4]).predict([[1]], [5]),
    ],
)
def test_bad_input(call):
    with pytest.raises(InputError):
        call()
