"""The scikit-learn interface of the propagation methods, and what they say to bad input."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastwsd import GRF, LGC, LP, OMNI, SmoothedRidge, knn_graph

METHODS = [LP, LGC, GRF, OMNI]
X, TRUTH = make_blobs(90, centers=[[9, 0], [0, 9], [-9, -9]], random_state=0)
Y = np.where(np.arange(90) < 20, TRUTH, -1)
PAIR = np.array([[0, 1.0], [1, 0]])


@parametrize_with_checks(
    [method() for method in (*METHODS, SmoothedRidge)],
    expected_failed_checks=lambda _: {"check_classifiers_classes": "-1 means unlabelled"},
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("weights", ["binary", "local"])
def test_predicts_new_points(method, weights):
    model = method(metric="euclidean", weights=weights, n_neighbors=8).fit(X[:70], Y[:70])
    assert np.array_equal(model.predict(X[70:]), TRUTH[70:])
    assert np.array_equal(model.predict_proba(X[70:]).argmax(axis=1), TRUTH[70:])
    np.testing.assert_allclose(model.predict_proba(X[70:]).sum(axis=1), 1)


def test_precomputed_prediction_is_a_weighted_mean_or_the_label_frequencies():
    model = GRF(affinity="precomputed").fit(1 - np.eye(3), [0, 1, 1])
    edges = sparse.csr_array([[3.0, 1, 0], [0, 0, 0]])
    np.testing.assert_allclose(model.predict_proba(edges), [[0.75, 0.25], [1 / 3, 2 / 3]])
    assert model.predict(edges).tolist() == [0, 1]


@pytest.mark.parametrize(
    "form",
    [
        sparse.coo_array,
        sparse.csc_matrix,
        lambda A: A.toarray().tolist(),
        lambda A: A.astype(bool),
        lambda A: A + sparse.eye_array(90),
        lambda A: A + sparse.triu(A) * 1e-12,
        lambda A: sparse.csr_array((A.data.repeat(2) / 2, A.indices.repeat(2), A.indptr * 2)),
    ],
)
def test_any_form_of_a_graph_gives_the_same_result(form):
    expected = LP().fit(X, Y).label_distributions_
    model = LP(affinity="precomputed").fit(form(knn_graph(X, 5)), Y)
    np.testing.assert_allclose(model.label_distributions_, expected, atol=1e-9)


@pytest.mark.parametrize("container", [list, np.array, lambda y: np.array(y, object)])
def test_classes_can_be_names(container):
    model = GRF(affinity="precomputed").fit(PAIR, container(["river", -1]))
    assert model.transduction_.tolist() == ["river", "river"]


def test_a_group_without_labels_is_marked_unreached():
    model = GRF().fit(np.eye(4), [5, 6, 6, -1], groups=[0, 0, 0, 1])
    assert (model.transduction_[3], model.reached_[3]) == (6, False)


def test_running_out_of_iterations_warns():
    with pytest.warns(ConvergenceWarning, match="after 2 iterations"):
        assert not GRF(max_iter=2).fit(X, Y).converged_


@pytest.mark.parametrize(
    ("model", "data", "y", "message"),
    [
        (GRF(), X, np.full(90, -1), "No row is labelled"),
        (GRF(), X, Y[:5], "each of 90 rows"),
        (GRF(), X, -np.ones((90, 3)), "not negative"),
        (GRF(), [[1, 2], [np.nan, 1]], [0, 1], "NaN or infinity in row 1"),
        (GRF(affinity="precomputed"), -PAIR, [0, 1], r"at \(0, 1\) is -1"),
        (GRF(affinity="precomputed"), [[0, np.nan], [np.nan, 0]], [0, 1], "is nan"),
        (GRF(affinity="precomputed"), np.triu(PAIR), [0, 1], "not symmetric"),
        (GRF(affinity="precomputed"), np.roll(np.eye(3), 1, 1), [0, 1, 1], "not symmetric"),
        (GRF(affinity="precomputed"), PAIR * [1, 1.01], [0, 1], "not symmetric"),
        (GRF(affinity="precomputed"), abs(X), Y, "must be square"),
        (GRF(affinity="rbf"), X, Y, "Unknown affinity"),
        (GRF(weights="heat"), X, Y, "Unknown weights"),
        (GRF(n_neighbors=0), X, Y, "from 1 up"),
        (GRF(n_steps=0), X, Y, "n_steps"),
        (GRF(tol=0), X, Y, "tol"),
        (LGC(alpha=1), X, Y, "alpha"),
        (LP(beta=-1), X, Y, "beta"),
        (OMNI(lam=np.nan), X, Y, "lam"),
    ],
)
def test_bad_input_names_its_cause(model, data, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(data, y)


def test_groups_are_checked():
    with pytest.raises(ValueError, match="between groups"):
        GRF(affinity="precomputed").fit(PAIR, [0, 1], groups=[0, 1])
    with pytest.raises(ValueError, match="Group 9 was not among"):
        GRF().fit(X, Y, TRUTH).predict(X[:1], [9])


def test_the_default_method_keeps_each_group_to_its_own_classes():
    names = np.array(["a", "b", "c", "d"], object)
    groups, truth = np.repeat([7, 3], 90), names[np.r_[TRUTH, TRUTH + 1]]
    model = SmoothedRidge().fit(np.r_[X, X], np.where(np.r_[Y, Y] < 0, -1, truth), groups)
    assert model.transduction_.tolist() == truth.tolist()
    assert model.predict(np.r_[X, X] + 0.01, groups).tolist() == truth.tolist()
    assert not model.predict_proba(X, [3] * 90)[:, 0].any()
    with pytest.raises(ValueError, match="Group 3 has no label"):
        SmoothedRidge().fit(np.r_[X, X], np.r_[Y, [-1] * 90], groups)


def in_a_new_process(code):
    """After a fit that scikit-learn has had no part in."""
    start = """
import pickle, sys
import numpy as np
from fastwsd import GRF, LGC
X, y = np.random.default_rng(0).normal(size=(60, 4)), np.arange(60) % 2
model = LGC(alpha=0.5).fit(X, y)
"""
    done = subprocess.run([sys.executable, "-c", start + code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_fitting_imports_neither_scikit_learn_nor_scipy():
    in_a_new_process("""
from fastwsd.methods.examples import Examples
from fastwsd.methods.registry import as_method
words = np.zeros(60, int)
labels = np.eye(2, dtype="f4")[y] * (np.arange(60) < 20)[:, None]
as_method(GRF(weights="local")).transduce(Examples(X.astype("f4"), labels, words, words))
assert not {"sklearn", "scipy"} & set(sys.modules)
pickle.loads(pickle.dumps(model)).predict(X)
assert "sklearn" not in sys.modules
""")


@pytest.mark.parametrize(
    "first_use",
    [
        "assert repr(model) == 'LGC(alpha=0.5)'",
        "class Mine(GRF): pass\nassert Mine.get_params",
        """
import sklearn
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
search = GridSearchCV(make_pipeline(model), {"lgc__alpha": [0.1, 0.9]}, cv=2).fit(X, y)
assert search.best_estimator_[-1].alpha in (0.1, 0.9)
with sklearn.config_context(enable_metadata_routing=True):
    routed = make_pipeline(model.set_fit_request(groups=True)).fit(X, y, groups=y)
assert routed[-1].groups_.tolist() == [0, 1]
""",
    ],
    ids=["repr", "subclass", "search"],
)
def test_a_model_becomes_scikit_learns_own_when_needed(first_use):
    in_a_new_process(f"""{first_use}
from sklearn.base import BaseEstimator, ClassifierMixin, clone
assert isinstance(model, BaseEstimator) and issubclass(GRF, ClassifierMixin)
assert clone(model).get_params()["alpha"] == 0.5 and 0 <= LGC().fit(X, y).score(X, y) <= 1
""")
