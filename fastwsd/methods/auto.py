"""The default method: a ridge classifier for each word, on vectors smoothed over its graph."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from fastwsd.graph.groups import Indices
from fastwsd.graph.weights import local_weights
from fastwsd.methods.batches import BATCH_ROWS, fill_by_batch, map_batches
from fastwsd.methods.by_word import ByWord
from fastwsd.methods.examples import Examples, Floats, Verdicts, rows_by_group
from fastwsd.methods.features import NEIGHBORS, SMOOTHING, Space, smooth
from fastwsd.methods.novelty import SAME
from fastwsd.methods.ridge import fit_word, softmax

FITTED = ("weights", "bias", "sharpness", "scores")
# Of a larger word, a new row's neighbours come from an even sample, so that no answer waits.
MOST_SEARCHED = 5000


class SmoothedRidge:
    """Every word must have a label."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.most_searched: int | None = MOST_SEARCHED

    def fit(self, examples: Examples) -> Verdicts:
        self._keep(examples)
        self.space = Space.fit(examples, self.threads)
        self.scores, probabilities = np.zeros_like(examples.labels), np.zeros_like(examples.labels)
        self.weights = np.empty((self.n_senses.sum(), examples.vectors.shape[1]), np.float32)
        self.bias = np.empty(len(self.weights), np.float32)
        self.sharpness = np.empty(len(self.n_senses), np.float32)

        def fit_batch(rows: Indices, threads: int) -> None:
            features, groups = self.space.transform(examples.take(rows)), examples.groups[rows]
            lengths = smooth(features, groups, threads)
            for word, own in rows_by_group(groups):
                cells, senses = np.s_[rows[own], : self.n_senses[word]], self._senses_of(word)
                fit = fit_word(features[own], examples.labels[cells])
                self.scores[cells], probabilities[cells] = fit.scores, fit.probabilities
                self.weights[senses], self.bias[senses] = fit.weights / lengths[own[0]], fit.bias
                self.sharpness[word] = fit.sharpness

        list(map_batches(fit_batch, examples.groups, self.threads))
        return Verdicts.of(probabilities)

    def predict(self, new: Examples) -> Verdicts:
        if len(new.groups) <= BATCH_ROWS:
            return Verdicts.of(self._predict(new, self.threads))

        def predict_batch(rows: Indices, threads: int) -> tuple[Floats]:
            return (self._predict(new.take(rows), threads),)

        return Verdicts.of(fill_by_batch(predict_batch, new.groups, self.threads)[0])

    @cached_property
    def _fitted_rows(self) -> ByWord:
        return ByWord(self.examples, transform=self.space.transform, most=self.most_searched)

    def _predict(self, new: Examples, threads: int) -> Floats:
        """Scores are linear in the vectors, so smoothing the scores smooths the vectors."""
        copies = self._fitted_rows.copies(new)
        new, fitted = new._replace(vectors=self.space.transform(new)), self.scores
        distances, indices = self._fitted_rows.nearest(new, NEIGHBORS, threads)
        weights = local_weights(distances, indices >= 0)
        around = np.einsum("nk,nkc->nc", weights, fitted[indices]) / weights.sum(axis=1)[:, None]
        repeated = np.where(distances[:, 0] <= SAME, indices[:, 0], copies)
        probabilities = np.zeros(around.shape, np.float32)
        for word, rows in rows_by_group(new.groups):
            count, senses = self.n_senses[word], self._senses_of(word)
            own = new.vectors[rows] @ self.weights[senses].T + self.bias[senses]
            scores = (1 - SMOOTHING) * own + SMOOTHING * around[rows, :count]
            is_fitted = repeated[rows] >= 0
            scores[is_fitted] = fitted[repeated[rows[is_fitted]], :count]
            probabilities[rows, :count] = softmax(self.sharpness[word] * scores)
        return probabilities

    def describe(self) -> tuple[dict[str, object], dict[str, np.ndarray]]:
        """The settings and arrays from which `restore` rebuilds this."""
        settings: dict[str, object] = {"name": "auto", "most_searched": self.most_searched}
        return settings, self.space._asdict() | {key: getattr(self, key) for key in FITTED}

    def restore(self, examples: Examples, arrays: Mapping[str, np.ndarray]) -> None:
        self._keep(examples)
        self.space = Space._make(arrays[key] for key in Space._fields)
        self.weights, self.bias, self.sharpness, self.scores = (arrays[key] for key in FITTED)

    def _keep(self, examples: Examples) -> None:
        self.examples, self.n_senses = examples, np.count_nonzero(examples.label_counts(), axis=1)
        vars(self).pop("_fitted_rows", None)
        self._ends = np.cumsum(self.n_senses)

    def _senses_of(self, word: int) -> slice:
        """The word's rows of `weights` and `bias`."""
        return slice(self._ends[word] - self.n_senses[word], self._ends[word])
