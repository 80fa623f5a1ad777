"""The default method: a ridge classifier for each word, on vectors smoothed over its graph."""

from numbers import Integral, Real
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastwsd._utils.array_checks import Arrays, check_range, check_shapes, ensure
from fastwsd.errors import InputError
from fastwsd.graph.groups import Indices
from fastwsd.graph.threads import thread_count
from fastwsd.graph.weights import local_weights
from fastwsd.methods.base import Method, Parameters
from fastwsd.methods.batches import BATCH_ROWS, fill_by_batch, map_batches
from fastwsd.methods.by_word import ByWord
from fastwsd.methods.examples import Examples, Flags, Floats, Verdicts, rows_by_group
from fastwsd.methods.features import NEIGHBORS, SMOOTHING, Space, smooth, smoothed_examples
from fastwsd.methods.novelty import SAME
from fastwsd.methods.ridge import fit_word, softmax

SHAPES = {
    "word_centres": "float32 words width",
    "form_centres": "float32 forms width",
    "axis_scales": "float32 width",
    "whitening": "float32 halves width width",
    "weights": "float32 senses width",
    "bias": "float32 senses",
    "sharpness": "float32 words",  # the inverse temperatures
    "scores": "float32 rows columns",
}
# Of a larger word, a new row's neighbours come from an even sample, so that no answer waits.
MOST_SEARCHED = 5000
SHARPNESS_WITHOUT_USES = 0.7  # With no neighbours to smooth them, priors are too sure.
FIRST_PARAMETERS: Parameters = {"smoothing": 0.5, "most_searched": None}  # of version 1's models


class WordRidges(NamedTuple):
    """Every word's `WordFit`. The weights and biases are end to end, a row for each sense."""

    weights: Floats
    bias: Floats
    inverse_temperatures: Floats
    scores: Floats


class RidgeMethod(Method):
    """`fastwsd.SmoothedRidge` without scikit-learn, which the default must not wait to import."""

    is_calibrated = True

    def __init__(
        self,
        *,
        smoothing: float = SMOOTHING,
        most_searched: int | None = MOST_SEARCHED,
        n_jobs: int | None = None,
    ) -> None:
        self.smoothing, self.most_searched, self.n_jobs = smoothing, most_searched, n_jobs

    def check_for_text(self) -> None:
        if not isinstance(self.smoothing, Real) or not 0 < float(self.smoothing) < 1:
            raise InputError(f"smoothing must lie between 0 and 1, not {self.smoothing!r}.")
        most = self.most_searched
        if most is not None and (not isinstance(most, Integral) or most < 1):
            raise InputError(
                f"most_searched must be None or a whole number from 1 up, not {most!r}."
            )

    def transduce(self, examples: Examples) -> Verdicts:
        self.check_for_text()
        threads, width = thread_count(self.n_jobs), examples.vectors.shape[1]
        self._keep(examples, Space.fit(examples, threads))
        probabilities = np.zeros_like(examples.labels)
        self._ridges = weights, bias, inverse_temperatures, scores = WordRidges(
            np.empty((self._ends[-1], width), np.float32),
            np.empty(self._ends[-1], np.float32),
            np.empty(len(self._ends), np.float32),
            np.zeros_like(examples.labels),
        )

        def fit_batch(rows: Indices, threads: int) -> None:
            batch = examples.take(rows)
            features, priors = self._space.transform(batch), batch.priors
            del batch  # Its vectors are a copy.
            lengths = smooth(features, examples.groups[rows], threads, self.smoothing, priors)
            for word, own in rows_by_group(examples.groups[rows]):
                cells, senses = np.s_[rows[own], : self._n_senses[word]], self._senses_of(word)
                own_priors = None if priors is None else priors[own, cells[1]]
                fit = fit_word(features[own], examples.labels[cells], own_priors)
                scores[cells], probabilities[cells] = fit.scores, fit.probabilities
                weights[senses], bias[senses] = fit.weights / lengths[own[0]], fit.bias
                inverse_temperatures[word] = fit.inverse_temperature

        list(map_batches(fit_batch, examples.groups, threads))
        inverse_temperatures[~self._has_uses] *= SHARPNESS_WITHOUT_USES
        return Verdicts.of(probabilities)

    def answer(self, new: Examples) -> Verdicts:
        threads = thread_count(self.n_jobs)
        if len(new.groups) <= BATCH_ROWS:
            return Verdicts.of(self._predict(new, threads))

        def predict_batch(rows: Indices, threads: int) -> tuple[Floats]:
            return (self._predict(new.take(rows), threads),)

        return Verdicts.of(fill_by_batch(predict_batch, new.groups, threads)[0])

    def classify_draws(self, examples: Examples, labelled: Flags) -> NDArray[np.int32]:
        # The features know no labels, so the draws share them.
        smoothed = smoothed_examples(examples, thread_count(self.n_jobs), self.smoothing).vectors
        classes = np.zeros(labelled.shape, np.int32)
        for _, rows in rows_by_group(examples.groups):
            features, all_labels = smoothed[rows], examples.labels[rows].astype(np.float32)
            for found, is_known in zip(classes, labelled[:, rows], strict=True):
                labels = all_labels * is_known[:, None]
                if len(used := np.flatnonzero(labels.any(axis=0))):
                    found[rows] = used[fit_word(features, labels[:, used]).scores.argmax(axis=1)]
        return classes

    def stored(self) -> tuple[Parameters, Arrays]:
        return super().stored()[0], dict(zip(SHAPES, (*self._space, *self._ridges), strict=True))

    @classmethod
    def restore(cls, parameters: Parameters, arrays: Arrays, examples: Examples) -> Self:
        method = super().restore(FIRST_PARAMETERS | parameters, arrays, examples)
        method.check_for_text()
        parts = [arrays[name] for name in SHAPES]
        method._keep(examples, Space(*parts[: len(Space._fields)]))
        method._ridges = WordRidges(*parts[len(Space._fields) :])
        counts = {"rows": len(examples.groups), "forms": int(examples.forms.max()) + 1}
        counts |= {"words": len(method._ends), "senses": int(method._ends[-1])}
        sizes = check_shapes(arrays, SHAPES, **counts, **examples.sizes())
        ensure(sizes["halves"] in (0, 2), "whitening")
        check_range(arrays, *SHAPES)
        return method

    def _predict(self, new: Examples, threads: int) -> Floats:
        """Scores are linear in the vectors, so smoothing the scores smooths the vectors."""
        copies = self._fitted_rows.copies(new)
        new = new._replace(vectors=self._space.transform(new))
        weights, bias, inverse_temperatures, fitted = self._ridges
        distances, indices = self._fitted_rows.nearest(new, NEIGHBORS, threads)
        edges = local_weights(distances, indices >= 0)
        around = np.einsum("nk,nkc->nc", edges, fitted[indices]) / edges.sum(axis=1)[:, None]
        repeated = np.where(distances[:, 0] <= SAME, indices[:, 0], copies)
        probabilities = np.zeros(around.shape, np.float32)
        for word, rows in rows_by_group(new.groups):
            count, senses = self._n_senses[word], self._senses_of(word)
            offsets = bias[senses] + (0 if new.priors is None else new.priors[rows, :count])
            own = new.vectors[rows] @ weights[senses].T + offsets
            # A glossary's entries alone are no sample of the text.
            others = around[rows, :count] if self._has_uses[word] else offsets
            scores = (1 - self.smoothing) * own + self.smoothing * others
            is_fitted = repeated[rows] >= 0
            scores[is_fitted] = fitted[repeated[rows[is_fitted]], :count]
            probabilities[rows, :count] = softmax(inverse_temperatures[word] * scores)
        return probabilities

    def _keep(self, examples: Examples, space: Space) -> None:
        self.examples_, self._space, self._n_senses = examples, space, examples.sense_counts()
        self._ends = np.cumsum(self._n_senses)
        self._has_uses = np.bincount(examples.groups, ~examples.is_entry) > 0
        self._fitted_rows = ByWord(examples, transform=space.transform, most=self.most_searched)

    def _senses_of(self, word: int) -> slice:
        """The word's rows of `weights` and `bias`."""
        return slice(self._ends[word] - self._n_senses[word], self._ends[word])
