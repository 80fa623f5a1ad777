"""What every method can do. A new one needs only `fit` and `predict_proba`."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from inspect import signature
from typing import Any, ClassVar, Self, get_type_hints

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastwsd._utils.archive import typed
from fastwsd._utils.array_checks import Arrays, ensure
from fastwsd.errors import InputError
from fastwsd.graph.groups import Indices
from fastwsd.methods.batches import fill_by_batch
from fastwsd.methods.examples import Examples, Flags, Floats, Verdicts, rows_by_group

FOLDS = 5
LARGEST_PARAMETER = 1 << 62

Parameters = dict[str, Any]
# From some labels, the answers for some rows.
Answerer = Callable[[Floats, Indices], Verdicts]


class Method:
    """A classifier in scikit-learn's style that learns each group's classes apart.

    The rest is what `Disambiguator` and experiments call. Each default rests on `fit` and
    `predict_proba`, and a method overrides it where it knows a quicker way.
    """

    n_jobs: int | None = None
    is_calibrated: ClassVar[bool] = False
    examples_: Examples

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from soft labels of shape (n, C), in which an unlabelled row is zero."""
        raise NotImplementedError

    def predict_proba(self, X: Any, groups: ArrayLike | None = None) -> np.ndarray:
        """Probabilities of shape (m, C). A zero row is no answer."""
        raise NotImplementedError

    def check_for_text(self) -> None:
        """Refuse, before any slow work, parameters that do not suit an encoder's vectors."""

    def transduce(self, examples: Examples) -> Verdicts:
        """Learn from the examples and answer for each, a labelled one without its own label.

        Parameters
        ----------
        examples : Examples
            Every word has a label.

        Returns
        -------
        Verdicts
        """
        self.examples_, (_, labels, groups, *_) = examples, examples
        vars(self).pop("_fitted", None)
        answer = self._answerer()
        try:
            verdicts = self._fall_back(answer(labels, np.arange(len(labels))), groups)
        except ValueError as error:
            raise InputError(f"{self._title} cannot learn from these labels: {error}") from error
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

    def answer(self, new: Examples) -> Verdicts:
        """Answer for new rows, after `transduce` or `restore`.

        Parameters
        ----------
        new : Examples

        Returns
        -------
        Verdicts
        """
        return self._fall_back(self._fitted._verdicts(new, np.arange(len(new.groups))), new.groups)

    def classify_draws(self, examples: Examples, labelled: Flags) -> NDArray[np.int32]:
        """Each row's class for each draw of labels.

        Parameters
        ----------
        examples : Examples
        labelled : bool array of shape (draws, n)
            The rows whose labels each draw may use.

        Returns
        -------
        int32 array of shape (draws, n)
        """
        X, labels, groups, *_ = examples
        classes = np.zeros(labelled.shape, np.int32)
        for found, is_known in zip(classes, labelled, strict=True):
            self.fit(X, labels * is_known[:, None], groups)
            found[:] = self.predict_proba(X, groups).argmax(axis=1)
        return classes

    def stored(self) -> tuple[Parameters, Arrays]:
        """What `restore` needs beside the examples. Without arrays, it learns from them again.

        Returns
        -------
        parameters, arrays : dict
        """
        names = [name for name in signature(type(self)).parameters if name != "n_jobs"]
        return {name: getattr(self, name) for name in names}, {}

    @classmethod
    def restore(cls, parameters: Parameters, arrays: Arrays, examples: Examples) -> Self:
        """Rebuild a method from a saved file. A ValueError says what in it is impossible.

        Parameters
        ----------
        parameters, arrays : dict
            As `stored` gave them.
        examples : Examples

        Returns
        -------
        Method
        """
        types = get_type_hints(cls.__init__)
        for name, value in parameters.items():
            ensure(name != "n_jobs", name)
            ensure(type(typed(value, types[name])) is not int or value < LARGEST_PARAMETER, name)
        method = cls(**parameters)
        method.examples_ = examples
        return method

    @property
    def _title(self) -> str:
        return type(self).__name__

    @cached_property
    def _fitted(self) -> Self:
        return self._trained(self.examples_.labels)

    def _trained(self, labels: Floats) -> Self:
        """A copy that has learnt the examples with these labels."""
        vectors, _, groups, *_ = self.examples_
        return copy(self).fit(vectors[:], labels, groups)

    def _answerer(self) -> Answerer:
        def answer(labels: Floats, rows: Indices) -> Verdicts:
            fitted = self._fitted if labels is self.examples_.labels else self._trained(labels)
            return fitted._verdicts(self.examples_, rows)

        return answer

    def _verdicts(self, examples: Examples, rows: Indices) -> Verdicts:
        def ask(places: Indices, _: int) -> Verdicts:
            batch = examples.take(rows[places])
            return Verdicts.of(self.predict_proba(batch.vectors, batch.groups))

        return Verdicts._make(fill_by_batch(ask, examples.groups[rows], 1))

    def _fall_back(self, verdicts: Verdicts, groups: Indices) -> Verdicts:
        """Give the rows that no label reached their word's label frequencies."""
        missed = ~verdicts.reached
        counts = self.examples_.label_counts()[groups[missed]]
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
