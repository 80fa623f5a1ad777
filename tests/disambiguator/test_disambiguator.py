from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import LinearSVC

import fastwsd
from fastwsd import Disambiguator
from fastwsd.errors import InputError

METHODS = ["auto", "lp", "lgc", "grf", "omni", "network", fastwsd.LGC(alpha=0.9, weights="local")]
CLASSIFIERS = [LogisticRegression(), LinearSVC(), LabelSpreading(gamma=0.2)]
CLASSIFIERS += [RFECV(LinearSVC(), step=16, min_features_to_select=16, cv=2)]


def topics_of(instances):
    return [instance.text.split()[0] for instance in instances]


@pytest.mark.parametrize("method", METHODS + CLASSIFIERS, ids=str)
def test_every_method_finds_the_senses_of_fitted_and_new_rows(method, corpus, rows):
    wsd = Disambiguator("topics", method).fit(corpus)
    assert wsd.transduction_ == topics_of(corpus)
    assert [word.cross_validated for word in wsd.results_.words.values()] == [1, 1]
    for instance, (_, _, score, source) in zip(corpus, wsd.results_.predictions, strict=True):
        assert source == ("given" if instance.senses else "propagated")
        assert score == 1 if instance.senses else 0.3 < score < 1
    new = rows("bass", "voice", 3, first=50) + rows("bank", "money", 3, first=50)
    assert wsd.predict(new) == topics_of(new)
    assert not hasattr(method, "classes_")


@pytest.mark.parametrize("method", [*METHODS, LogisticRegression()], ids=str)
def test_words_with_one_row_one_sense_or_no_label(method, rows, caplog):
    corpus = rows("a", "x", 1, 1) + rows("b", "y", 4, 2) + rows("c", "z", 2) + rows("d", "x", 3, 1)
    wsd = Disambiguator("topics", method).fit(corpus)
    assert wsd.transduction_ == ["x"] + ["y"] * 4 + [""] * 2 + ["x"] * 3
    assert wsd.results_.predictions[5] == ("", "", None, "none")
    assert wsd.results_.predictions[3].score < 0.8
    assert wsd.results_.flags[3] == "one sense labelled"
    assert all(word.cross_validated is None for word in wsd.results_.words.values())
    assert "Only one sense is labelled for a, b, d" in caplog.text
    assert "No sense was learnt for c" in caplog.text


def test_the_papers_methods_give_their_estimators_answers(rows):
    corpus = rows("w", "x", 60, 0)
    y = np.where(np.arange(60) < 20, np.arange(60) % 3, -1)
    corpus = [replace(i, senses=() if c < 0 else (str(c),)) for i, c in zip(corpus, y, strict=True)]
    for name in ("LP", "LGC", "GRF", "OMNI"):
        wsd = Disambiguator("topics", name.lower()).fit(corpus)
        expected = getattr(fastwsd, name)().fit(wsd.encode(corpus), y).transduction_
        assert wsd.transduction_[20:] == expected[20:].astype(str).tolist()


@pytest.mark.parametrize("method", ["auto", "grf", KNeighborsClassifier(1)], ids=str)
def test_the_accuracy_estimate_is_not_fooled_by_arbitrary_labels(method, rows):
    senses = np.random.default_rng(0).choice(["a", "b"], 200).tolist()
    corpus = [replace(i, senses=(s,)) for i, s in zip(rows("w", "x", 200), senses, strict=True)]
    wsd = Disambiguator("topics", method).fit(corpus)
    assert wsd.transduction_ == senses
    assert 0.35 < wsd.results_.words["w"].cross_validated < 0.65


def test_a_classifier_that_needs_all_the_labels_gives_no_estimate(rows):
    corpus = rows("w", "x", 9, 3) + rows("w", "y", 9, 2)
    wsd = Disambiguator("topics", KNeighborsClassifier(5, weights="distance")).fit(corpus)
    assert wsd.transduction_ == topics_of(corpus)
    assert wsd.results_.words["w"].cross_validated is None
    with pytest.raises(InputError, match=r"KNeighborsClassifier.*n_neighbors"):
        Disambiguator("topics", KNeighborsClassifier(6)).fit(corpus)


def test_a_semi_supervised_classifier_sees_unlabelled_rows_inside_a_pipeline(corpus):
    bare = LabelSpreading(gamma=0.02)
    alone, inside = (
        Disambiguator("topics", method).fit(corpus).results_.probabilities
        for method in (bare, make_pipeline(FunctionTransformer(), bare))
    )
    np.testing.assert_array_equal(alone, inside)


def test_what_a_classifier_learnt_elsewhere_is_forgotten(corpus):
    used = Perceptron(warm_start=True).fit(np.eye(2), [0, 1])
    assert Disambiguator("topics", used).fit(corpus).transduction_ == topics_of(corpus)


def test_rows_that_no_label_reaches_fall_back_to_the_commonest_sense(rows):
    corpus = rows("w", "x", 12, 1) + rows("w", "y", 12, 3) + rows("w", "z", 12)
    results = Disambiguator("topics", "grf").fit(corpus).results_
    assert {(p.sense, p.source) for p in results.predictions[24:]} == {("y", "fallback")}
    assert results.scores[24:].max() < 0.75


def test_an_unlabelled_sense_is_flagged_left_empty_and_suggested(corpus, rows):
    corpus += rows("bank", "tilt", 4)
    wsd = Disambiguator("topics", min_score=0.7).fit(corpus)
    assert wsd.transduction_ == topics_of(corpus[:100]) + [""] * 4
    assert wsd.results_.flags[100:] == ["far from labels"] * 4
    assert wsd.results_.predictions[-1].predicted in ("river", "money")
    assert wsd.apply(rows("bank", "tilt", 2, first=9)).far.all()
    assert topics_of(wsd.suggest(corpus, 1))[0] == "tilt"


def test_a_wrong_label_is_kept_and_flagged(wsd, rows):
    corpus = rows("w", "x", 12, 8) + rows("w", "y", 12, 8)
    corpus[0] = replace(corpus[0], senses=("y",))
    results = wsd.fit(corpus).results_
    assert (wsd.transduction_[0], results.guesses[0]) == ("y", "x")
    assert [row for row, flag in enumerate(results.flags) if flag == "check label"] == [0]
    assert results.words["w"].cross_validated == 15 / 16
    scores = [p.score for p in results.predictions if p.source == "propagated"]
    assert results.words["w"].mean_score == pytest.approx(np.mean(scores), abs=1e-4)


def test_a_row_with_two_senses_is_right_with_either(wsd, rows):
    corpus = rows("w", "x", 8, 4) + rows("w", "y", 8, 4)
    corpus[0] = replace(corpus[0], senses=("y", "x"))
    assert wsd.fit(corpus).results_.words["w"].cross_validated == 1
    assert wsd.results_.to_rows()[0]["sense"] == "y||x"


def test_results_ignore_the_order_of_rows_and_the_threads(wsd, corpus):
    forward = wsd.fit(corpus).results_.probabilities
    backward = Disambiguator("topics", n_jobs=1).fit(corpus[::-1]).results_.probabilities
    np.testing.assert_allclose(forward, backward[::-1], atol=1e-4)


def test_predict_repeats_the_fit_and_never_reads_a_label(wsd, corpus, rows):
    fitted, again = wsd.fit(corpus).results_, wsd.apply(corpus)
    np.testing.assert_allclose(again.scores[~fitted.given], fitted.scores[~fitted.given], atol=1e-5)
    [river] = rows("bank", "river", 1, first=70)
    assert wsd.predict([replace(river, senses=("money",))]) == ["river"]


def test_an_unseen_word_gets_no_guess(wsd, corpus, rows, caplog):
    wsd.fit(corpus)
    new = rows("banks", "river", 1) + rows("Bank", "river", 1) + rows("BANK", "river", 1)
    assert [p.source for p in wsd.apply(new).predictions] == ["none", "propagated", "none"]
    assert wsd.predict(new[:1]) == [""]
    assert "If 'banks' is 'bank'" in caplog.text
    assert wsd.predict([]) == []


def test_an_output_fed_back_in_has_the_same_labels_but_for_corrections(wsd, corpus):
    frame = pd.DataFrame(wsd.fit(corpus).results_.to_rows())
    given, row = wsd.results_.given.copy(), int(np.argmin(wsd.results_.given))
    assert pd.DataFrame(wsd.fit(frame).results_.to_rows()).equals(frame)
    frame.loc[row, "given_sense"], given[row] = "other", True
    assert (wsd.fit(frame).results_.given == given).all()
    assert wsd.transduction_[row] == "other"


def test_suggest_from_no_labels_by_number_and_by_share(wsd, corpus):
    bare = [replace(instance, senses=()) for instance in corpus]
    assert set(topics_of(wsd.suggest(bare, 3))) == set(topics_of(bare))
    assert [i.word for i in wsd.suggest(bare, 0.1)] == ["bank"] * 4 + ["bass"] * 6
    assert len(wsd.suggest(bare, 0.001)) == 2


def test_suggest_passes_over_labelled_and_unsure_rows(wsd, rows):
    corpus = rows("w", "x", 5, 2) + rows("done", "y", 2, 2)
    corpus[2] = corpus[2].relabel("?")
    assert sorted(i.id for i in wsd.suggest(corpus, 9)) == ["w-x-3", "w-x-4"]
    assert wsd.suggest(corpus[:3]) == []


def test_suggest_counts_the_fitted_labels(wsd, rows):
    pool = rows("w", "x", 30, first=9) + rows("w", "y", 20, first=9) + rows("w", "z", 5)
    assert topics_of(wsd.suggest(pool, 1)) != ["z"]
    wsd.fit(rows("w", "x", 3, 3) + rows("w", "y", 3, 3))
    assert topics_of(wsd.suggest(pool, 1)) == ["z"]
    assert len(wsd.suggest(pool, 0.2)) == 11


class Broken:
    def __init__(self, make):
        self.encode = lambda instances: make(len(instances))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda wsd, c: wsd.fit([replace(i, senses=()) for i in c]), "No row has a sense"),
        (lambda wsd, c: wsd.predict(c), "Call fit first"),
        (lambda wsd, c: wsd.save("unused"), "Call fit first"),
        (lambda wsd, c: wsd.suggest(c, 0), "whole number"),
        (lambda wsd, c: wsd.suggest(c, 2.5), "whole number"),
        (lambda wsd, c: wsd.suggest(c, float("nan")), "whole number"),
        (lambda wsd, c: Disambiguator("topics", KMeans()), "no classifier"),
        (lambda wsd, c: Disambiguator("topics", "svm"), "Use auto, lp"),
        (lambda wsd, c: Disambiguator("topics", fastwsd.LP), "an estimator such as"),
        (lambda wsd, c: Disambiguator("topics", fastwsd.LP(affinity="precomputed")), "'knn'"),
        (lambda wsd, c: Disambiguator("topics", fastwsd.LP(beta=-1)).fit(c), "beta"),
        (lambda wsd, c: Disambiguator("topics", min_score=70), "from 0 to 1"),
        (lambda wsd, c: Disambiguator(wsd.encoder, cache=False), "ready encoder"),
        (lambda wsd, c: Disambiguator(Broken(lambda n: np.ones((n, 2)) * np.nan)).fit(c), "NaN"),
        (lambda wsd, c: Disambiguator(Broken(lambda n: np.ones((3, 2)))).fit(c), "3 vectors"),
    ],
)
def test_misuse_names_its_cause(call, message, wsd, corpus):
    with pytest.raises(InputError, match=message):
        call(wsd, corpus)
