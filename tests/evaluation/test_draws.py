from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import fastwsd
from fastwsd import Instance, _ext
from fastwsd.evaluation import baselines, propagation
from fastwsd.evaluation.datasets import Dataset
from fastwsd.evaluation.draws import count_right, draw_labels, validation_draws
from fastwsd.graph.adjacency import as_adjacency

METHODS = [fastwsd.LP(beta=0.1), fastwsd.LGC(alpha=0.9), fastwsd.GRF(), fastwsd.OMNI(lam=0.5)]


def corpus(sizes, seed=0):
    """Each word's (training rows, test rows, senses), and vectors. Some rows have two senses."""
    random, parts = np.random.default_rng(seed), ([], [])
    for word, (*counts, n_senses) in enumerate(sizes):
        for part, count in zip(parts, counts, strict=True):
            for _ in range(count):
                senses = {
                    f"s{s:02}" for s in random.integers(0, n_senses, 1 + (random.random() < 0.2))
                }
                part.append(
                    Instance(f"w{word}.{'nv'[word % 2]}", "x", 0, 1, senses=tuple(sorted(senses)))
                )
    data = Dataset.of(*parts)
    X = random.normal(size=(len(data.instances), 4)).astype(np.float32)
    return data, X + data.right.argmax(axis=1)[:, None].astype(np.float32) / 2


def exact_scores(method, A, Y, labelled):
    """The papers' fixed points without their priors, which favour no class."""
    degrees, identity, free = A.sum(axis=1), np.eye(len(A)), ~labelled
    if isinstance(method, fastwsd.LP):
        return np.linalg.solve(identity + method.beta * (np.diag(degrees) - A), Y)
    if isinstance(method, fastwsd.LGC):
        roots = np.sqrt(np.where(degrees > 0, degrees, 1))
        return np.linalg.solve(identity - method.alpha * A / np.outer(roots, roots), Y)
    M = np.diag(degrees + getattr(method, "lam", 1e-13))
    M -= A if isinstance(method, fastwsd.GRF) else A @ np.linalg.solve(M, A)
    F = Y.copy()
    F[free] = np.linalg.solve(M[np.ix_(free, free)], -M[np.ix_(free, labelled)] @ Y[labelled])
    return F


def expected_answers(scores, counts):
    tied = scores >= scores.max(axis=1, keepdims=True) * (1 - 1e-9)
    return np.where(tied, counts, -1).argmax(axis=1)


sizes = st.tuples(st.integers(1, 40), st.integers(0, 20), st.integers(1, 11))


@pytest.mark.parametrize("path", _ext.available_paths())
@given(st.lists(sizes, min_size=1, max_size=3), st.sampled_from(METHODS), st.integers(1, 12))
def test_elimination_agrees_with_a_dense_solve_on_each_path(path, sizes, method, k):
    data, X = corpus(sizes)
    graph = fastwsd.knn_graph(X, k, groups=data.word_of)
    draws = draw_labels(data, 2, [0.1, 0.6, 1], 0, score_unchosen=True)
    for own in draws, validation_draws(data, draws, 2):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(_ext, "draws", _ext.load("draws", path))
            answers = propagation.on_word_graphs(method, as_adjacency(graph, None, 1), data, own)
        for answer, labelled in zip(answers, own.labelled, strict=True):
            Y = data.labels * labelled[:, None]
            counts = np.add.reduceat(Y, data.starts[:-1])[data.word_of]
            expected = expected_answers(exact_scores(method, graph.toarray(), Y, labelled), counts)
            np.testing.assert_array_equal(answer[~labelled], expected[~labelled])


@pytest.mark.parametrize("method", METHODS)
def test_large_words_take_the_sparse_solver_to_the_same_answers(method, monkeypatch):
    data, X = corpus([(20, 10, 3), (60, 30, 4), (0, 3, 2), (50, 30, 2)])
    graph = as_adjacency(fastwsd.knn_graph(X, 6, groups=data.word_of, weights="local"), None, 1)
    draws = draw_labels(data, 2, [0.3, 1], 0, score_unchosen=True)
    dense = propagation.on_word_graphs(method, graph, data, draws)
    monkeypatch.setattr(propagation, "LARGEST_DENSE_WORD", 50)
    mixed = propagation.on_word_graphs(method, graph, data, draws)
    np.testing.assert_array_equal(mixed[draws.scored], dense[draws.scored])


@pytest.mark.parametrize("method", METHODS)
def test_a_corpus_graph_chooses_among_the_words_own_senses(method):
    data, X = corpus([(30, 10, 2), (30, 10, 4)])
    graph = fastwsd.knn_graph(X, 8, weights="local")
    draws = draw_labels(data, 1, [0.5], 0, score_unchosen=True)
    [answer] = propagation.on_corpus_graph(method, as_adjacency(graph, None, 1), data, draws)
    [labelled] = draws.labelled
    for word in 0, 1:
        Y = data.labels * (labelled & (data.word_of == word))[:, None]
        asked = ~labelled & (data.word_of == word)
        expected = exact_scores(method, graph.toarray(), Y, labelled).argmax(axis=1)
        np.testing.assert_array_equal(answer[asked], expected[asked])


def test_draws_are_seeded_nested_and_never_label_a_test_row():
    data, _ = corpus([(40, 10, 3), (3, 2, 2)])
    draws = draw_labels(data, 3, [1, 0.1, 0.5], 7, score_unchosen=True)
    per_word = np.add.reduceat(draws.labelled.astype(int), data.starts[:-1], axis=1)
    assert per_word.tolist() == [[4, 1], [20, 2], [40, 3]] + [[4, 1], [20, 2]] * 2
    assert not (draws.labelled & ~data.is_training).any()
    assert (draws.labelled[0] <= draws.labelled[1]).all()
    assert (draws.labelled[1] != draws.labelled[4]).any()
    np.testing.assert_array_equal(draws.scored, ~draws.labelled)
    fewer = draw_labels(data, 2, [0.5], 7, score_unchosen=False)
    np.testing.assert_array_equal(fewer.labelled, draws.labelled[[1, 4]])
    assert (fewer.scored == ~data.is_training).all()


def test_validation_sees_only_its_draws_labels():
    data, _ = corpus([(40, 10, 3), (13, 2, 2)])
    draws = draw_labels(data, 2, [0.5], 0, score_unchosen=False)
    folds = validation_draws(data, draws, 3)
    assert not (folds.labelled & folds.scored).any()
    np.testing.assert_array_equal(folds.labelled | folds.scored, draws.labelled.repeat(3, axis=0))
    np.testing.assert_array_equal(folds.scored.reshape(2, 3, -1).sum(axis=1), draws.labelled)


def test_counts_are_the_scorers():
    data, _ = corpus([(30, 20, 3), (30, 20, 3)])
    draws = draw_labels(data, 1, [1], 0, score_unchosen=False)
    answers = np.random.default_rng(0).integers(0, 3, draws.scored.shape)
    rows, names = np.flatnonzero(draws.scored), np.array(data.senses[0])
    gold = [replace(data.instances[row], senses=tuple(names[data.right[row]])) for row in rows]
    result = fastwsd.score(gold, names[answers[0, rows]].tolist())
    expected = [part.correct for part in (result, *result.by_pos.values())]
    assert count_right(data, draws, answers).tolist() == [expected]


@pytest.mark.parametrize(
    ("learner", "peer"),
    [
        (baselines.linear_svm, SVC(kernel="linear")),
        (lambda X: baselines.nearest_neighbor(X, "manhattan"), KNeighborsClassifier(1, p=1)),
    ],
)
def test_baselines_are_scikit_learns(learner, peer):
    data, X = corpus([(60, 30, 3)])
    draws = draw_labels(data, 1, [0.5], 0, score_unchosen=True)
    [answer], [labelled] = baselines.word_by_word(data, draws, X, learner), draws.labelled
    if isinstance(peer, SVC):
        X = X - X.mean(axis=0)
        X /= np.linalg.norm(X, axis=1, keepdims=True)
    peer.fit(X[labelled], data.labels[labelled].argmax(axis=1))
    np.testing.assert_array_equal(answer[~labelled], peer.predict(X[~labelled]))


def test_lesk_counts_shared_lemmas_then_takes_the_most_frequent():
    pytest.importorskip("simplemma")
    training = [Instance("bank", "bank", 0, 4, senses=(s,)) for s in ("land", "money", "money")]
    texts = ["bank of the rivers", "bank of the moon", "bank lending to a river firm"]
    data = Dataset.of(training, [Instance("bank", text, 0, 4) for text in texts])
    data.definitions["bank", "land"] = "the side of a river"
    data.definitions["bank", "money"] = "a firm that lends"
    draws = draw_labels(data, 1, [1], 0, score_unchosen=False)
    assert baselines.lesk(data, draws)[0, :3].tolist() == [0, 1, 1]
