"""Lets any estimator stand where the default method does."""

from collections.abc import Mapping
from copy import deepcopy
from functools import cached_property
from importlib import import_module
from inspect import signature
from typing import Any, Self

import numpy as np

from fastwsd.errors import InputError
from fastwsd.graph.groups import Indices
from fastwsd.graph.neighbors import check_k, kneighbors
from fastwsd.graph.weights import neighbors_to_graph
from fastwsd.methods.batches import fill_by_batch
from fastwsd.methods.examples import Examples, Floats, Verdicts, rows_by_group

FOLDS = 5
ESTIMATORS = {
    "lp": "fastwsd.methods.propagation.LP",
    "lgc": "fastwsd.methods.propagation.LGC",
    "grf": "fastwsd.methods.propagation.GRF",
    "omni": "fastwsd.methods.propagation.OMNI",
    "network": "fastwsd.methods.network.Network",
}


def make_estimator(name: str, **parameters: Any) -> Any:
    module, _, class_name = ESTIMATORS[name].rpartition(".")
    return getattr(import_module(module), class_name)(**parameters)


class PerGroup:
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

    def fit(self, X: Floats, y: Floats, groups: Indices) -> Self:
        from sklearn.base import clone

        classes = np.where(y.any(axis=1), y.argmax(axis=1), -1)
        last = self.classifier[-1] if hasattr(self.classifier, "steps") else self.classifier
        homes = (kind.__module__ for kind in type(last).__mro__)
        takes_unlabelled = any(home.startswith("sklearn.semi_supervised") for home in homes)
        self._n_classes = y.shape[1]
        self._fitted: dict[int, Any] = {}  # a classifier, or a group's only class
        for group, rows in rows_by_group(groups):
            labelled = rows[classes[rows] >= 0]
            used = rows if takes_unlabelled else labelled
            if len(present := np.unique(classes[labelled])) == 1:
                self._fitted[group] = int(present[0])
            elif len(present):
                unfitted = clone(self.classifier, safe=False)
                self._fitted[group] = unfitted.fit(X[used], classes[used])
        return self

    def predict_proba(self, X: Floats, groups: Indices) -> Floats:
        """A classifier without probabilities gives 1 to its answer. No labels give zeros."""
        probabilities = np.zeros((len(X), self._n_classes), np.float32)
        for group, rows in rows_by_group(groups):
            fitted: Any = self._fitted.get(group)
            if isinstance(fitted, int):
                probabilities[rows, fitted] = 1
            elif hasattr(fitted, "predict_proba"):
                probabilities[np.ix_(rows, fitted.classes_)] = fitted.predict_proba(X[rows])
            elif fitted is not None:
                probabilities[rows, fitted.predict(X[rows])] = 1
        return np.nan_to_num(probabilities)


class CrossValidated:
    """Runs an estimator on all the labels, and on folds of them to judge the labelled rows."""

    def __init__(self, estimator: Any, threads: int) -> None:
        kind = f"{type(estimator).__module__}.{type(estimator).__name__}"
        self.name = next((name for name, path in ESTIMATORS.items() if path == kind), None)
        # In scikit-learn itself, `groups` says how to split for cross-validation.
        takes_groups = "groups" in signature(estimator.fit).parameters
        takes_groups &= not kind.startswith("sklearn.")
        self.estimator: Any = deepcopy(estimator) if takes_groups else PerGroup(estimator)
        self.threads = threads
        self._is_graph = self.name not in (None, "network")
        if self._is_graph and estimator.affinity != "knn":
            raise InputError("The graph is built from the text's vectors: use affinity='knn'.")

    def fit(self, examples: Examples) -> Verdicts:
        self.examples, estimator = examples, deepcopy(self.estimator)
        _, labels, groups, _ = examples
        if self._is_graph:  # One graph serves every fold.
            graph = neighbors_to_graph(*self._neighbors(), weights=estimator.weights)
            estimator.affinity = "precomputed"

        def answer(y: Floats, rows: Indices) -> Verdicts:
            if not self._is_graph:
                return self._ask(self._fitted if y is labels else self._train(y), examples, rows)
            estimator.fit(graph, y, groups)
            parts = estimator.label_distributions_, estimator.transduction_, estimator.reached_
            return Verdicts._make(part[rows] for part in parts)

        try:
            verdicts = self._fall_back(answer(labels, np.arange(len(labels))), groups)
        except ValueError as error:
            name = type(getattr(estimator, "classifier", estimator)).__name__
            raise InputError(f"{name} cannot learn from these labels: {error}") from error
        verdicts.probabilities[examples.labelled], verdicts.best[examples.labelled] = 0, -1
        folds = _folds(examples)
        for fold in np.unique(folds[folds >= 0]):
            rows = np.flatnonzero(folds == fold)
            try:
                held_out = answer(labels * (folds != fold)[:, None], rows)
            except ValueError:  # A classifier may need more labels than a fold leaves it.
                continue
            for whole, part in zip(verdicts, self._fall_back(held_out, groups[rows]), strict=True):
                whole[rows] = part
        return verdicts

    def predict(self, new: Examples) -> Verdicts:
        return self._fall_back(self._ask(self._fitted, new, np.arange(len(new.groups))), new.groups)

    def describe(self) -> tuple[dict[str, object], dict[str, np.ndarray]]:
        """The settings and arrays from which `restore` rebuilds this."""
        if self.name is None:
            raise InputError(
                "Models are saved without pickle, so only fastwsd's own methods can be: "
                f"auto, {', '.join(ESTIMATORS)}. Keep the table of labels, and fit it again."
            )
        if not self._is_graph:
            return {"name": self.name}, self._fitted.arrays()
        parameters = {k: v for k, v in self.estimator.get_params().items() if k != "n_jobs"}
        return {"name": self.name, "parameters": parameters}, {}

    def restore(self, examples: Examples, arrays: Mapping[str, np.ndarray]) -> None:
        self.examples = examples
        if not self._is_graph:
            self._fitted = self.estimator.from_arrays(arrays)

    @cached_property
    def _fitted(self) -> Any:
        return self._train(self.examples.labels)

    def _train(self, labels: Floats) -> Any:
        vectors, _, groups, _ = self.examples
        rows = np.flatnonzero(self.examples.labelled) if self.name == "network" else slice(None)
        if not isinstance(self.estimator, PerGroup):  # That takes a word's rows at a time.
            vectors = vectors[rows]
        return deepcopy(self.estimator).fit(vectors, labels[rows], groups[rows])

    def _neighbors(self) -> list[np.ndarray]:
        (vectors, _, groups, _), metric = self.examples, self.estimator.metric
        check_k(self.estimator.n_neighbors)
        k = min(self.estimator.n_neighbors, np.bincount(groups).max())

        def search(rows: Indices, threads: int) -> tuple[np.ndarray, Indices]:
            distances, found = kneighbors(
                vectors[rows], k, metric=metric, groups=groups[rows], n_jobs=threads
            )
            return distances, np.where(found >= 0, rows[found], -1)

        return fill_by_batch(search, groups, self.threads)

    def _ask(self, fitted: Any, examples: Examples, rows: Indices) -> Verdicts:
        def ask(places: Indices, _: int) -> Verdicts:
            vectors, _labels, groups, _forms = examples.take(rows[places])
            verdicts = Verdicts.of(fitted.predict_proba(vectors, groups))
            if self._is_graph:  # Its probabilities can round away the evidence that decides.
                verdicts.best[:] = fitted.predict(vectors, groups)
            return verdicts

        if self._is_graph:  # Each call would go through all the fitted rows.
            return ask(np.arange(len(rows)), self.threads)
        return Verdicts._make(fill_by_batch(ask, examples.groups[rows], 1))

    def _fall_back(self, verdicts: Verdicts, groups: Indices) -> Verdicts:
        """Give the rows that no label reached their word's label frequencies."""
        missed = ~verdicts.reached
        counts = self.examples.label_counts()[groups[missed]]
        verdicts.probabilities[missed] = counts / counts.sum(axis=1, keepdims=True)
        verdicts.best[missed & (verdicts.best < 0)] = counts[verdicts.best[missed] < 0].argmax(1)
        return verdicts


def _folds(examples: Examples) -> Indices:
    """Deal each word's labels into folds, sense by sense. Other rows and lone labels get -1.

    With two labels a sense there are two folds, so that no fold tips the balance of senses.
    """
    folds, labelled = np.full(len(examples.groups), -1), np.flatnonzero(examples.labelled)
    labelled = labelled[np.argsort(examples.labels[labelled].argmax(axis=1), kind="stable")]
    n_folds = examples.label_counts().max(axis=1).clip(2, FOLDS)
    for word, places in rows_by_group(examples.groups[labelled]):
        if len(places) > 1:
            folds[labelled[places]] = np.arange(len(places)) % n_folds[word]
    return folds
