"""A feed-forward network for each word, after Bhadane et al."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastwsd._utils.array_checks import Arrays, check_range, check_shapes, ensure
from fastwsd.errors import InputError
from fastwsd.graph.groups import Indices, Partition, number_groups
from fastwsd.graph.threads import thread_count
from fastwsd.methods.base import Method, Parameters
from fastwsd.methods.batches import one_blas_thread
from fastwsd.methods.examples import Examples, Floats, rows_by_group
from fastwsd.methods.labels import as_labels, fitted_group_numbers
from fastwsd.methods.network_training import NetworkWeights, PaddedExamples, forward, train

BATCH_VALUES = 500_000  # inputs and weights, so that a batch stays in the cache
INPUT_LENGTH = 4  # Vectors are scaled to about the length of a row of cues.
SHAPES = {
    "classes": "int64 columns",
    "groups": "int64 words",
    "outputs": "bool words columns",
    "hidden": "float32 words width units",
    "hidden_bias": "float32 words 1 units",
    "output": "float32 words units columns",
    "output_bias": "float32 words 1 columns",
}


class Network(Method):
    """One hidden layer and a sigmoid output for each sense, trained on labelled rows only.

    The cost is the outputs' cross-entropy plus (λ / 2m) Σ Θ², over a word's m examples. Words of
    similar size are trained together. Features other than 0 and 1 are centred and scaled.

    Parameters
    ----------
    hidden : int
        Units in the hidden layer.
    lam : float
    epochs : int
        Steps of full-batch Adam, unless validation stops a word earlier.
    seed : int
    n_jobs : int, optional
        Threads; by default one for each core that the process may use.

    Attributes
    ----------
    classes_, groups_ : arrays
    weights_ : NetworkWeights
    costs_ : array of shape (groups, epochs, 2)
        The cost, and the cross-entropy of the validation rows, at each epoch until it stopped.
    """

    def __init__(
        self,
        *,
        hidden: int = 32,
        lam: float = 0.3,
        epochs: int = 60,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        if not all(isinstance(count, int) and count > 0 for count in (hidden, epochs)):
            raise InputError("hidden and epochs must be whole numbers from 1 up.")
        if not (isinstance(lam, int | float) and 0 <= lam < np.inf):
            raise InputError(f"lam must be a number from 0 up, not {lam!r}.")
        self.hidden, self.lam, self.epochs = hidden, lam, epochs
        self.seed, self.n_jobs = seed, n_jobs

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        validation: ArrayLike | None = None,
        n_senses: ArrayLike | None = None,
    ) -> Self:
        """Train every group's network.

        Parameters
        ----------
        X, y, groups
            As for `fastwsd.LP`: classes are local to a group, and may be soft.
        validation : bool array of shape (n,), optional
            Labelled rows that are not trained on, but decide when each group stops.
        n_senses : int array of shape (groups,), optional
            Each group's outputs, in the groups' order. By default, one for each class it uses.
        """
        X = _as_features(X)
        labels = as_labels(y, len(X))
        self.classes_, (self.groups_, numbers) = labels.classes, number_groups(groups, len(X))
        n_groups, n_classes = len(self.groups_), len(self.classes_)
        word_of = np.zeros_like(labels.rows) if numbers is None else numbers[labels.rows]
        held = np.zeros(len(X), bool) if validation is None else np.asarray(validation, bool)
        parts = Partition.of(2 * word_of + held[labels.rows], len(word_of), 2 * n_groups)
        members = np.split(parts.order, parts.starts[1:-1])  # training, validation, training, …
        counts = np.array([labels.weights[own].sum(axis=0) for own in members[::2]])
        self.outputs_ = counts > 0
        if n_senses is not None:
            self.outputs_ = np.arange(n_classes) < np.asarray(n_senses)[:, None]
        self.weights_ = self._initial_weights(X.shape[1], counts)
        self.costs_ = np.full((n_groups, self.epochs, 2), np.nan, np.float32)

        def examples(words: Indices, held_back: int, senses: int) -> PaddedExamples:
            chosen = [members[2 * word + held_back] for word in words]
            shape = (len(words), max(map(len, chosen)))
            stack = [np.zeros((*shape, n), np.float32) for n in (X.shape[1], senses, senses)]
            for x, y, real, word, own in zip(*stack, words, chosen, strict=True):
                x[: len(own)], y[: len(own)] = X[labels.rows[own]], labels.weights[own, :senses]
                real[: len(own)] = self.outputs_[word, :senses]
            return PaddedExamples._make(
                [*stack, np.array([len(own) or 1 for own in chosen], np.float32)]
            )

        def train_batch(words: Indices) -> None:
            senses = _extent(self.outputs_[words].any(axis=0))
            self._train(words, examples(words, 0, senses), examples(words, 1, senses))

        sizes = np.diff(parts.starts)[::2]
        with one_blas_thread(), ThreadPoolExecutor(thread_count(self.n_jobs)) as pool:
            list(pool.map(train_batch, _batches(sizes, X.shape[1], self.hidden)))
        return self

    def predict_proba(self, X: ArrayLike, groups: ArrayLike | None = None) -> Floats:
        """Each row's sigmoid outputs, divided by their sum. A group without labels gets zeros."""
        X = _as_features(X)
        if X.shape[1] != (width := self.weights_.hidden.shape[1]):
            raise InputError(f"X has {X.shape[1]} columns, but the networks take {width}.")
        names = np.zeros(len(X), int) if groups is None else groups
        numbers = fitted_group_numbers(names, len(X), self.groups_)
        assert numbers is not None
        scores = np.zeros((len(X), len(self.classes_)), np.float32)
        for word, rows in rows_by_group(numbers):
            _, z = forward(NetworkWeights(*(part[word] for part in self.weights_)), X[rows])
            scores[rows] = self.outputs_[word] / (1 + np.exp(np.minimum(-z, 60)))
        totals = scores.sum(axis=1, keepdims=True)
        return scores / np.where(totals > 0, totals, 1)

    def predict(self, X: ArrayLike, groups: ArrayLike | None = None) -> np.ndarray:
        return self.classes_[self.predict_proba(X, groups).argmax(axis=1)]

    def arrays(self) -> dict[str, np.ndarray]:
        """All that `from_arrays` needs to predict."""
        fitted = {"classes": self.classes_, "groups": self.groups_, "outputs": self.outputs_}
        return fitted | self.weights_._asdict()

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_senses: Indices, **sizes: int) -> Self:
        """From a saved file, for words with so many senses. A ValueError says what is amiss."""
        sizes = check_shapes(arrays, SHAPES, words=len(n_senses), **sizes)
        ensure(sizes["width"] and sizes["units"] and sizes["columns"] >= n_senses.max(), "hidden")
        ensure(np.array_equal(arrays["groups"], np.arange(len(n_senses))), "groups")
        outputs = np.arange(sizes["columns"]) < n_senses[:, None]
        ensure(np.array_equal(arrays["outputs"], outputs), "outputs")
        check_range(arrays, *SHAPES)
        network = cls(hidden=arrays["hidden"].shape[2])
        network.classes_, network.groups_ = arrays["classes"], arrays["groups"]
        network.outputs_ = arrays["outputs"]
        network.weights_ = NetworkWeights(*(arrays[name] for name in NetworkWeights._fields))
        return network

    def stored(self) -> tuple[Parameters, Arrays]:
        return super().stored()[0], self._fitted.arrays()

    @classmethod
    def restore(cls, parameters: Parameters, arrays: Arrays, examples: Examples) -> Self:
        method = super().restore(parameters, arrays, examples)
        method._fitted = cls.from_arrays(arrays, examples.sense_counts(), **examples.sizes())
        return method

    def _trained(self, labels: Floats) -> Self:
        rows, (vectors, _, groups, *_) = np.flatnonzero(self.examples_.labelled), self.examples_
        return copy(self).fit(vectors[rows], labels[rows], groups[rows])

    def _initial_weights(self, n_features: int, counts: np.ndarray) -> NetworkWeights:
        """The outputs start at the senses' frequencies. All words share one random draw."""
        n_groups, n_classes = counts.shape
        shares = (counts + 0.1) / (counts.sum(axis=1, keepdims=True) + 0.2)
        output = np.random.default_rng(self.seed).normal(0, 0.3, (n_classes, self.hidden)).T
        weights = NetworkWeights(
            np.zeros((n_groups, n_features, self.hidden), np.float32),
            np.zeros((n_groups, 1, self.hidden), np.float32),
            output * self.outputs_[:, None],
            (np.log(shares / (1 - shares)) - output.sum(axis=0) / 2)[:, None],
        )
        return NetworkWeights(*(np.ascontiguousarray(part, np.float32) for part in weights))

    def _train(self, words: Indices, training: PaddedExamples, validation: PaddedExamples) -> None:
        width, senses = _extent(training.x.any(axis=(0, 1))), training.y.shape[2]
        centre, scale = _standardisation(training._replace(x=training.x[..., :width]))
        training, validation = (
            part._replace(x=(part.x[..., :width] - centre) * scale)
            for part in (training, validation)
        )
        outputs = np.s_[words, :, :senses]
        places: list[Any] = [np.s_[words, :width], words, outputs, outputs]
        start = NetworkWeights(*(part[at] for part, at in zip(self.weights_, places, strict=True)))
        trained, self.costs_[words] = train(start, training, validation, self.lam, self.epochs)
        trained.hidden[:] *= scale  # From here on, the network takes X as it is.
        trained.hidden_bias[:] -= centre @ trained.hidden
        for part, at, values in zip(self.weights_, places, trained, strict=True):
            part[at] = values


def _as_features(X: ArrayLike) -> Floats:
    features = np.asarray(X, np.float32)
    if features.ndim != 2 or not features.shape[1] or not np.isfinite(features.sum()):
        raise InputError("X must be a matrix of finite numbers, with a row for each instance.")
    return features


def _standardisation(examples: PaddedExamples) -> tuple[Floats, Floats]:
    """Each word's centre and scale, which leave binary features as they are."""
    centres = np.zeros_like(examples.x[:, :1])
    scales = np.ones((len(centres), 1, 1), np.float32)
    for padded, m, centre, scale in zip(examples.x, examples.m, centres, scales, strict=True):
        x = padded[: int(m)]
        if ((x != 0) & (x != 1)).any():
            centre += x.mean(axis=0, dtype=np.float64)
            spread = np.linalg.norm(x - centre) / m**0.5
            scale *= INPUT_LENGTH / spread if spread else 1
    return centres, scales


def _extent(used: ArrayLike) -> int:
    """How many leading columns hold all that are used."""
    return int(np.flatnonzero(used).max(initial=0)) + 1


def _batches(sizes: Indices, width: int, hidden: int) -> Iterator[Indices]:
    """The words that have examples, largest first, in runs that need little padding."""
    words = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    while len(words):
        most = max(BATCH_VALUES // (width * (sizes[words[0]] + hidden)), 1)
        batch, words = np.split(words, [most])
        yield batch
