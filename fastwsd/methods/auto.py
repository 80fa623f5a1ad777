"""The default method: a ridge classifier for each word, on vectors smoothed over its graph."""

from collections.abc import Mapping

import numpy as np

from fastwsd.graph.weights import directed_edges
from fastwsd.methods.examples import Examples, Verdicts, rows_by_group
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
        self.space, features = Space.fit(examples, self.threads)
        lengths = smooth(features, examples.groups, self.threads)
        self.scores, probabilities = np.zeros_like(examples.labels), np.zeros_like(examples.labels)
        weights, bias, sharpness = [], [], []
        for word, rows in rows_by_group(examples.groups):
            cells = np.s_[rows, : self.n_senses[word]]
            fit = fit_word(features[rows], examples.labels[cells])
            self.scores[cells], probabilities[cells] = fit.scores, fit.probabilities
            weights.append(fit.weights / lengths[word])
            bias.append(fit.bias)
            sharpness.append(fit.sharpness)
        self.weights, self.bias = np.concatenate(weights), np.concatenate(bias)
        self.sharpness = np.array(sharpness, np.float32)
        return Verdicts.of(probabilities)

    def predict(self, new: Examples) -> Verdicts:
        """Scores are linear in the vectors, so smoothing the scores smooths the vectors."""
        asked = np.isin(self.examples.groups, new.groups)
        fitted, old, vectors = (
            self.scores[asked],
            self.examples.take(asked),
            self.space.transform(new),
        )
        old, new = old._replace(vectors=self.space.transform(old)), new._replace(vectors=vectors)
        distances, indices = nearest(old, new, NEIGHBOURS, self.threads)
        edges = directed_edges(distances, indices, len(fitted), "local")
        around = edges @ fitted / edges.sum(axis=1)[:, None]
        ends = np.cumsum(self.n_senses)
        probabilities = np.zeros(around.shape, np.float32)
        for word, rows in rows_by_group(new.groups):
            count = self.n_senses[word]
            senses = slice(ends[word] - count, ends[word])
            own = vectors[rows] @ self.weights[senses].T + self.bias[senses]
            scores = (1 - SMOOTHING) * own + SMOOTHING * around[rows, :count]
            is_fitted = distances[rows, 0] <= SAME
            scores[is_fitted] = fitted[indices[rows[is_fitted], 0], :count]
            probabilities[rows, :count] = softmax(self.sharpness[word] * scores)
        return Verdicts.of(probabilities)

    def describe(self) -> tuple[dict[str, object], dict[str, np.ndarray]]:
        """The settings and arrays from which `restore` rebuilds this."""
        return {"name": "auto"}, self.space._asdict() | {key: getattr(self, key) for key in FITTED}

    def restore(self, examples: Examples, arrays: Mapping[str, np.ndarray]) -> None:
        self._keep(examples)
        self.space = Space._make(arrays[key] for key in Space._fields)
        self.weights, self.bias, self.sharpness, self.scores = (arrays[key] for key in FITTED)

    def _keep(self, examples: Examples) -> None:
        self.examples, self.n_senses = examples, np.count_nonzero(examples.label_counts(), axis=1)
