"""The default method's parts, against plain dense computations and known distributions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

import fastwsd
from fastwsd.methods import ridge
from fastwsd.methods.auto import RidgeMethod
from fastwsd.methods.examples import Examples, label_matrix
from fastwsd.methods.features import NEIGHBORS, SMOOTHING, Space, smooth, unit
from fastwsd.methods.novelty import FAR, Novelty
from fastwsd.methods.selection import POOL, QueryStrategy


def clusters(sizes, spread=1.0, width=40, seed=0):
    """Unit vectors around one random centre for each size, and their cluster numbers."""
    random = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    centres = random.normal(size=(len(sizes), width)) + random.normal(size=width)
    return unit(
        np.float32(centres[truth] + spread * random.normal(size=(len(truth), width)))
    ), truth


def first_of_each(truth, count):
    return np.concatenate([np.flatnonzero(truth == c)[:count] for c in np.unique(truth)])


def one_word(vectors, truth, rows, forms=None):
    labels = label_matrix([[c] if row in rows else [] for row, c in enumerate(truth)])
    return Examples.of_one_word(vectors, labels, np.zeros_like(truth) if forms is None else forms)


def in_its_space(examples):
    return Space.fit(examples).transform(examples)


def test_smoothing_solves_its_equation_for_each_word():
    vectors, _ = clusters([30, 30, 30], width=70)
    groups = np.arange(90) % 2
    walk = fastwsd.knn_graph(vectors, NEIGHBORS, groups=groups, weights="local").toarray()
    walk /= walk.sum(axis=1, keepdims=True)
    expected = np.linalg.solve(np.eye(90) - SMOOTHING * walk, (1 - SMOOTHING) * vectors)
    lengths = smooth(vectors, groups, threads=2)
    np.testing.assert_allclose(vectors * lengths[:, None], expected, atol=0.005)
    assert (vectors[::2] ** 2).sum(axis=1).mean() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("width", [6, 60], ids=["tall", "wide"])
def test_ridge_and_its_held_out_answers_match_refitting(width):
    vectors, truth = clusters([8, 7, 6], spread=2, width=width)
    labels = label_matrix(truth[:, None])
    fit = ridge.fit_word(vectors, labels)  # With every row labelled, no frequency shifts.
    expected = Ridge(ridge.RIDGE).fit(vectors, labels).predict(vectors)
    np.testing.assert_allclose(fit.scores, expected, atol=1e-4)
    np.testing.assert_allclose(vectors @ fit.weights.T + fit.bias, expected, atol=1e-4)
    for row in range(len(truth)):
        others = np.delete(vectors, row, axis=0), np.delete(labels, row, axis=0)
        odds = np.exp(
            fit.inverse_temperature * Ridge(ridge.RIDGE).fit(*others).predict(vectors[[row]])[0]
        )
        np.testing.assert_allclose(fit.probabilities[row], odds / odds.sum(), atol=1e-3)


def test_balanced_labels_do_not_hide_that_one_sense_is_common(monkeypatch):
    def accuracy():
        found = []
        for seed in range(8):
            vectors, truth = clusters([270, 15, 15], spread=3, seed=seed)
            verdicts = RidgeMethod(n_jobs=1).transduce(
                one_word(vectors, truth, first_of_each(truth, 3))
            )
            found.append((verdicts.best == truth).mean())
        return np.mean(found)

    with_frequencies = accuracy()
    monkeypatch.setattr(ridge, "PRIOR_STEPS", 0)
    assert with_frequencies > accuracy() + 0.05


def test_confidence_follows_how_well_labels_predict_each_other():
    vectors, truth = clusters([60, 60], width=200)
    noisy = np.where(np.arange(120) % 3, truth, 1 - truth)
    clean, unsure = (ridge.fit_word(vectors, label_matrix(y[:, None])) for y in (truth, noisy))
    assert (
        unsure.inverse_temperature
        < 0.6 * ridge.INVERSE_TEMPERATURE
        < ridge.INVERSE_TEMPERATURE
        < clean.inverse_temperature
    )


def test_a_spelling_counts_for_less_than_its_own_mean():
    vectors, forms = clusters([50, 50], spread=0.5)
    gaps = []
    for known in (np.zeros_like(forms), forms):
        found = in_its_space(one_word(vectors, forms, [], known))
        gaps.append(np.linalg.norm(found[:50].mean(axis=0) - found[50:].mean(axis=0)))
    assert gaps[1] < 0.9 * gaps[0]


ROTATION = np.linalg.qr(np.random.default_rng(1).normal(size=(200, 200)).astype(np.float32)).Q


def ten_words(shared_spread):
    """Words that all vary in five directions, by `shared_spread` times the others."""
    vectors = np.random.default_rng(0).normal(size=(1000, 200)).astype(np.float32)
    vectors[:, :5] *= shared_spread
    groups = np.arange(1000) % 10
    return Examples(vectors @ ROTATION, np.zeros((1000, 1), np.float32), groups, groups)


def test_whitening_damps_what_all_words_share():
    examples = ten_words(3)
    space, found = Space.fit(examples), in_its_space(examples)
    for half, matrix in enumerate(space.whitening):
        rows = examples.groups % 2 == half
        axes = found[rows] @ unit(matrix.T) @ ROTATION.T  # back to the original axes
        assert axes[:, :5].std() < 2 * axes[:, 5:].std()


def test_one_loud_axis_does_not_drown_the_senses():
    vectors, truth = clusters([50, 50], width=100)
    vectors[:, 0] = np.random.default_rng(0).normal(0, 0.8, 100)
    found = in_its_space(one_word(vectors, truth, []))
    assert (found[:, 0] ** 2).mean() < 0.05


def test_words_with_the_same_senses_are_not_whitened():
    assert len(Space.fit(ten_words(12)).whitening) == 0


def test_new_rows_get_nearly_the_answers_they_would_have_got_in_the_fit():
    vectors, truth = clusters([100, 60, 40], spread=1.5)
    examples = one_word(vectors, truth, first_of_each(truth, 4))
    is_new = (np.arange(200) % 10 == 9) & ~examples.labelled
    method = RidgeMethod(n_jobs=1)
    together = RidgeMethod(n_jobs=1).transduce(examples).probabilities[is_new]
    method.transduce(examples.take(~is_new))
    assert np.abs(method.answer(examples.take(is_new)).probabilities - together).mean() < 0.01


@given(st.data())
def test_any_small_input_gives_probabilities_of_the_words_own_senses(data):
    sizes = data.draw(st.lists(st.integers(1, 6), min_size=1, max_size=10))
    random = np.random.default_rng(data.draw(st.integers(0, 99)))
    groups = np.repeat(np.arange(len(sizes)), sizes)
    vectors = random.integers(-1, 2, (len(groups), data.draw(st.integers(1, 4))))  # zeros, repeats
    n_senses = [random.integers(1, size + 1) for size in sizes]
    columns = [
        [i] if i < n else [] for size, n in zip(sizes, n_senses, strict=True) for i in range(size)
    ]
    examples = Examples(np.float32(vectors), label_matrix(columns), groups, groups)
    method = RidgeMethod(n_jobs=1)
    for verdicts in method.transduce(examples), method.answer(examples):
        np.testing.assert_allclose(verdicts.probabilities.sum(axis=1), 1, atol=1e-5)
        assert (verdicts.best < np.array(n_senses)[groups]).all()
    novelty, remoteness = Novelty.fit(examples, 1)
    scores = novelty.discount(verdicts.probabilities, remoteness, groups).sum(axis=1)
    assert ((scores > 0) & (scores < 1)).all()


@pytest.mark.parametrize("sizes", [[40, 40, 15], [20, 20, 200]], ids=["rare", "most rows"])
def test_an_unlabelled_sense_is_far_and_unsure(sizes):
    vectors, truth = clusters(sizes, spread=0.5)
    examples = one_word(vectors, truth, first_of_each(truth, 3)[:6])
    novelty, remoteness = Novelty.fit(examples, 1)
    sure = novelty.discount(np.ones((len(truth), 1)), remoteness, examples.groups)
    assert (remoteness[truth == 2] > FAR).all()
    assert (remoteness[truth < 2] > FAR).mean() < 0.1
    assert sure[truth == 2].max() < sure[truth < 2].min()


def test_the_first_picks_cover_every_sense_with_the_commonest_first():
    vectors, truth = clusters([150, 30, 12, 8], spread=0.5)
    chosen = QueryStrategy(vectors).choose({}, 6)
    assert set(truth[chosen]) == {0, 1, 2, 3}
    assert truth[chosen[0]] == 0


def test_picks_go_where_labels_are_missing():
    vectors, truth = clusters([60, 60, 20], spread=0.5)
    answers = {int(row): (str(truth[row]),) for row in first_of_each(truth, 2)[:4]}
    assert truth[QueryStrategy(vectors).choose(answers)].tolist() == [2]


def test_a_lone_far_row_is_picked_from_more_rows_than_a_pool():
    vectors, truth = clusters([POOL, POOL, 1], spread=0.5, width=24)
    answers = {int(row): (str(truth[row]),) for row in first_of_each(truth, 30)[:60]}
    assert 2 in truth[QueryStrategy(vectors).choose(answers, 16)]


def test_a_repeated_text_is_picked_last():
    vectors, _ = clusters([3, 3])
    chosen = QueryStrategy(np.tile(vectors, (5, 1))).choose({0: ("a",)}, 7)
    assert sorted(row % 6 for row in chosen[:5]) == [1, 2, 3, 4, 5]


@given(st.integers(1, 30), st.integers(1, 35), st.integers(0, 99))
def test_picks_are_distinct_open_rows(size, count, seed):
    random = np.random.default_rng(seed)
    roles = random.integers(0, 4, size)
    answers = {row: (random.choice(["a", "b"]),) for row in np.flatnonzero(roles == 0).tolist()}
    strategy = QueryStrategy(random.integers(0, 2, (size, 3)))
    chosen = strategy.choose(answers, count, np.flatnonzero(roles == 1))
    assert len(set(chosen)) == len(chosen) == min(count, (roles > 1).sum())
    assert (roles[chosen] > 1).all()


def test_many_picks_span_several_pools():
    vectors, _ = clusters([POOL, POOL // 2], width=8)
    assert len(set(QueryStrategy(vectors).choose({}, 301))) == 301
