"""Makes a method of any scikit-learn classifier."""

from copy import copy
from typing import Any, Self

import numpy as np

from fastwsd.errors import InputError
from fastwsd.methods.base import Method
from fastwsd.methods.examples import Floats, rows_by_group


class PerGroup(Method):
    """Fits a copy of a scikit-learn classifier to each group. A soft label counts as its largest.

    Only the classifiers of ``sklearn.semi_supervised`` see the unlabelled rows, also at the
    end of a pipeline.
    """

    def __init__(self, classifier: Any) -> None:
        from sklearn.base import BaseEstimator
        from sklearn.utils import get_tags

        is_tagged = isinstance(classifier, BaseEstimator)
        if is_tagged and get_tags(classifier).estimator_type not in ("classifier", None):
            raise InputError(f"{classifier} is no classifier. Use one such as LinearSVC().")
        self.classifier = classifier

    def fit(self, X: Floats, y: Any, groups: Any = None) -> Self:
        from sklearn.base import clone

        classes = np.where(y.any(axis=1), y.argmax(axis=1), -1)
        last = self.classifier[-1] if hasattr(self.classifier, "steps") else self.classifier
        homes = (kind.__module__ for kind in type(last).__mro__)
        takes_unlabelled = any(home.startswith("sklearn.semi_supervised") for home in homes)
        self._n_classes = y.shape[1]
        self._by_group: dict[int, Any] = {}  # a classifier, or a group's only class
        for group, rows in rows_by_group(groups):
            labelled = rows[classes[rows] >= 0]
            used = rows if takes_unlabelled else labelled
            if len(present := np.unique(classes[labelled])) == 1:
                self._by_group[group] = int(present[0])
            elif len(present):
                unfitted = clone(self.classifier, safe=False)
                self._by_group[group] = unfitted.fit(X[used], classes[used])
        return self

    def predict_proba(self, X: Floats, groups: Any = None) -> Floats:
        """A classifier without probabilities gives 1 to its answer. No labels give zeros."""
        probabilities = np.zeros((len(X), self._n_classes), np.float32)
        for group, rows in rows_by_group(groups):
            fitted: Any = self._by_group.get(group)
            if isinstance(fitted, int):
                probabilities[rows, fitted] = 1
            elif hasattr(fitted, "predict_proba"):
                probabilities[np.ix_(rows, fitted.classes_)] = fitted.predict_proba(X[rows])
            elif fitted is not None:
                probabilities[rows, fitted.predict(X[rows])] = 1
        return np.nan_to_num(probabilities)

    @property
    def _title(self) -> str:
        return type(self.classifier).__name__

    def _trained(self, labels: Floats) -> Self:
        vectors, _, groups, *_ = self.examples_
        return copy(self).fit(vectors, labels, groups)  # It takes a word's rows at a time.
