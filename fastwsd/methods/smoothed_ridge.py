"""The default method as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fastwsd.errors import InputError
from fastwsd.graph.groups import Indices, number_groups
from fastwsd.methods.auto import RidgeMethod
from fastwsd.methods.batches import one_blas_thread
from fastwsd.methods.estimator import without_column_axis
from fastwsd.methods.examples import Examples, Verdicts
from fastwsd.methods.labels import as_labels, fitted_group_numbers
from fastwsd.methods.solve import Float64s


class SmoothedRidge(ClassifierMixin, BaseEstimator, RidgeMethod):
    """A ridge classifier on vectors that are centred, whitened and smoothed over their k-NN graph.

    It is the method that `Disambiguator` calls "auto". Unlabelled rows shape the graph and the
    estimated class frequencies, and the probabilities are calibrated.

    Parameters
    ----------
    smoothing : float
        The neighbours' share of a smoothed vector, between 0 and 1.
    most_searched : int, optional
        In a larger group, a new row's neighbours come from an even sample of so many rows.
    n_jobs : int, optional
        Threads; by default one for each core that the process may use.

    Attributes
    ----------
    classes_ : array of shape (C,)
    transduction_ : array of shape (n,)
        Each row's class. A labelled row keeps its own.
    label_distributions_ : array of shape (n, C)
        Each row's probabilities. A labelled row's are found without its own label.

    Examples
    --------
    >>> X, y = [[9, 0], [9, 1], [8, 1], [0, 9], [1, 9], [1, 8]], [0, -1, -1, 1, -1, -1]
    >>> SmoothedRidge().fit(X, y).transduction_.tolist()
    [0, 0, 0, 1, 1, 1]
    """

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Give every row a class.

        Parameters
        ----------
        X : array of shape (n, d)
        y : array of shape (n,) or (n, C)
            Classes with -1 for unlabelled rows, or soft labels with zero rows for them.
        groups : array of shape (n,), optional
            Learns each group apart, with only the classes that it uses. Each needs a label.

        Returns
        -------
        self
        """
        X = validate_data(self, X, dtype=np.float32, order="C")
        labels = as_labels(without_column_axis(y), len(X))
        self.classes_, (self.groups_, numbers) = labels.classes, number_groups(groups, len(X))
        self._has_groups = numbers is not None
        is_used = labels.counts(numbers, len(self.groups_)) > 0
        if len(unlabelled := self.groups_[~is_used.any(axis=1)]):
            raise InputError(f"Group {unlabelled[0]} has no label. Give it one, or leave it out.")
        numbers = np.zeros(len(X), np.int64) if numbers is None else numbers
        self._columns = np.argsort(~is_used, axis=1, kind="stable")  # A group's own classes lead.
        weights = np.zeros((len(X), len(self.classes_)), np.float32)
        weights[labels.rows] = labels.weights
        own = np.take_along_axis(weights, self._columns[numbers], axis=1)
        with one_blas_thread():
            verdicts = self.transduce(Examples(X, own, numbers, numbers))
        self.label_distributions_ = self._by_class(verdicts, numbers)
        best = self.label_distributions_.argmax(axis=1)
        best[labels.rows] = labels.weights.argmax(axis=1)
        self.transduction_ = self.classes_[best]
        return self

    def predict_proba(self, X: Any, groups: ArrayLike | None = None) -> Float64s:
        """The probabilities of new points, from their own scores and their fitted neighbours'.

        Parameters
        ----------
        X : array of shape (m, d)
        groups : array of shape (m,), optional
            Needed if, and only if, `fit` had groups.

        Returns
        -------
        array of shape (m, C)
            Its columns are in the order of `classes_`.
        """
        check_is_fitted(self, "transduction_")
        X = validate_data(self, X, reset=False, dtype=np.float32, order="C")
        numbers = fitted_group_numbers(groups, len(X), self.groups_ if self._has_groups else None)
        numbers = np.zeros(len(X), np.int64) if numbers is None else numbers
        with one_blas_thread():
            verdicts = self.answer(Examples(X, np.zeros((len(X), 0), np.float32), numbers, numbers))
        return self._by_class(verdicts, numbers)

    def predict(self, X: Any, groups: ArrayLike | None = None) -> np.ndarray:
        """Classes for new points.

        Parameters
        ----------
        X : array of shape (m, d)
        groups : array of shape (m,), optional
            Needed if, and only if, `fit` had groups.

        Returns
        -------
        array of shape (m,)
        """
        best = self.predict_proba(X, groups).argmax(axis=1)
        return self.classes_[best]

    def _by_class(self, verdicts: Verdicts, numbers: Indices) -> Float64s:
        probabilities = np.zeros(verdicts.probabilities.shape)
        np.put_along_axis(probabilities, self._columns[numbers], verdicts.probabilities, axis=1)
        return probabilities / probabilities.sum(axis=1, keepdims=True)
