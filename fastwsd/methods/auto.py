"""The default method: a ridge classifier for each word, on vectors smoothed over its graph."""

from collections.abc import Mapping

import numpy as np

from fastwsd.graph.groups import Indices
from fastwsd.graph.weights import directed_edges
from fastwsd.methods.batches import map_batches
from fastwsd.methods.examples import Examples, Floats, Verdicts, rows_by_group
from fastwsd.methods.features import NEIGHBOURS, SMOOTHING, Space, smooth
from fastwsd.methods.novelty import SAME, nearest
from fastwsd.methods.ridge import fit_word, softmax

FITTED = ("weights", "bias", "sharpness", "scores")


class SmoothedRidge:
    """Every word must have a label."""

    def __init__(self, threads: int) -> None:
        self.threads = threads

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
        asked = np.flatnonzero(np.isin(self.examples.groups, new.groups))
        probabilities = np.zeros((len(new.groups), self.scores.shape[1]), np.float32)

        def predict_batch(rows: Indices, threads: int) -> None:
            old, own = asked[rows[rows < len(asked)]], rows[rows >= len(asked)] - len(asked)
            probabilities[own] = self._predict(old, new.take(own), threads)

        list(
            map_batches(predict_batch, np.r_[self.examples.groups[asked], new.groups], self.threads)
        )
        return Verdicts.of(probabilities)

    def _predict(self, fitted_rows: Indices, new: Examples, threads: int) -> Floats:
        """Scores are linear in the vectors, so smoothing the scores smooths the vectors."""
        fitted, old = self.scores[fitted_rows], self.examples.take(fitted_rows)
        old, new = (part._replace(vectors=self.space.transform(part)) for part in (old, new))
        distances, indices = nearest(old, new, NEIGHBOURS, threads)
        edges = directed_edges(distances, indices, len(fitted), "local")
        around = edges @ fitted / edges.sum(axis=1)[:, None]
        probabilities = np.zeros(around.shape, np.float32)
        for word, rows in rows_by_group(new.groups):
            count, senses = self.n_senses[word], self._senses_of(word)
            own = new.vectors[rows] @ self.weights[senses].T + self.bias[senses]
            scores = (1 - SMOOTHING) * own + SMOOTHING * around[rows, :count]
            is_fitted = distances[rows, 0] <= SAME
            scores[is_fitted] = fitted[indices[rows[is_fitted], 0], :count]
            probabilities[rows, :count] = softmax(self.sharpness[word] * scores)
        return probabilities

    def describe(self) -> tuple[dict[str, object], dict[str, np.ndarray]]:
        """The settings and arrays from which `restore` rebuilds this."""
        return {"name": "auto"}, self.space._asdict() | {key: getattr(self, key) for key in FITTED}

    def restore(self, examples: Examples, arrays: Mapping[str, np.ndarray]) -> None:
        self._keep(examples)
        self.space = Space._make(arrays[key] for key in Space._fields)
        self.weights, self.bias, self.sharpness, self.scores = (arrays[key] for key in FITTED)

    def _keep(self, examples: Examples) -> None:
        self.examples, self.n_senses = examples, np.count_nonzero(examples.label_counts(), axis=1)
        self._ends = np.cumsum(self.n_senses)

    def _senses_of(self, word: int) -> slice:
        """The word's rows of `weights` and `bias`."""
        return slice(self._ends[word] - self.n_senses[word], self._ends[word])
