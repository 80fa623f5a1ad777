"""What the graph methods are compared with. Each answers for every draw of labels."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fastwsd.disambiguator.sense_index import SenseIndex
from fastwsd.encoders.contexts import content_lemma, tokenize, unit_rows, windows
from fastwsd.errors import InputError
from fastwsd.evaluation.datasets import Dataset
from fastwsd.evaluation.draws import AnswerMatrix, Draws
from fastwsd.graph.distances import pairwise_distances
from fastwsd.graph.vectors import Metric, Vectors
from fastwsd.methods.base import Method
from fastwsd.methods.labels import UNLABELLED

LESK_WINDOW = 20
SVM_C, LOGISTIC_ALPHA = 1, 0.1  # on vectors that are centred for each word, and then of length 1

# From a word's vectors, a function from its classes (-1: unlabelled) to those of its other rows.
Baseline = Callable[[Vectors], Callable[[np.ndarray], np.ndarray]]


def most_frequent_sense(data: Dataset, draws: Draws) -> AnswerMatrix:
    return _frequencies(data, draws).argmax(axis=2)[:, data.word_of].astype(np.int32)


def lesk(data: Dataset, draws: Draws) -> AnswerMatrix:
    """The sense whose definition shares most lemmas with the context; then the most frequent."""
    words, left, right = windows(data.instances, LESK_WINDOW, content_lemma)
    overlaps = np.full(data.labels.shape, -1.0)
    for senses, start, end in zip(data.senses, data.starts, data.starts[1:], strict=False):
        word = data.instances[start].word
        for column, sense in enumerate(senses):
            lemmas = set(map(content_lemma, tokenize(data.definitions.get((word, sense), ""))))
            lemmas -= {"", *map(content_lemma, tokenize(word))}
            for row in range(start, end):
                context = map(words.__getitem__, (*left[row], *right[row]))
                overlaps[row, column] = len(lemmas.intersection(context))
    tie_breaks = _frequencies(data, draws) / (len(overlaps) + 1)
    return np.array([(overlaps + ties[data.word_of]).argmax(axis=1) for ties in tie_breaks], "i4")


def all_words_at_once(data: Dataset, draws: Draws, X: Vectors, method: Method) -> AnswerMatrix:
    examples = SenseIndex.of(data.instances).queries(data.instances, X)._replace(labels=data.labels)
    try:
        return method.classify_draws(examples, draws.labelled)
    except ValueError as error:
        raise InputError(f"A method failed: {error} Change its settings.") from None


def word_by_word(data: Dataset, draws: Draws, X: Vectors, learner: Baseline) -> AnswerMatrix:
    """A row with several senses trains the first. A word with one labelled sense takes it."""
    answers, classes = most_frequent_sense(data, draws), data.labels.argmax(axis=1)
    for rows in map(slice, data.starts[:-1], data.starts[1:], strict=True):
        predict = learner(X[rows])
        for answer, labelled in zip(answers[:, rows], draws.labelled[:, rows], strict=True):
            if len(set(classes[rows][labelled])) > 1 and not labelled.all():
                answer[~labelled] = predict(np.where(labelled, classes[rows], UNLABELLED))
    return answers


def nearest_neighbor(X: Vectors, metric: Metric) -> Callable[[np.ndarray], np.ndarray]:
    distances = pairwise_distances(X, metric=metric)
    return lambda y: y[y >= 0][distances[np.ix_(y < 0, y >= 0)].argmin(axis=1)]


def linear_svm(X: Vectors) -> Callable[[np.ndarray], np.ndarray]:
    from sklearn.svm import SVC

    X = _centred(X).astype(np.float64)
    kernel = X @ X.T  # shared by all draws

    def predict(y: np.ndarray) -> np.ndarray:
        known, model = kernel[:, y >= 0], SVC(C=SVM_C, kernel="precomputed")
        return model.fit(known[y >= 0], y[y >= 0]).predict(known[y < 0])

    return predict


def self_training(X: Vectors) -> Callable[[np.ndarray], np.ndarray]:
    """Logistic regression, refitted with the rows that it is 75% sure of."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.semi_supervised import SelfTrainingClassifier

    X = np.linalg.qr(_centred(X).T).R.T  # the same geometry, in no more columns than rows
    model = SelfTrainingClassifier(LogisticRegression(alpha=LOGISTIC_ALPHA))
    return lambda y: model.fit(X, y).predict(X[y < 0])


def _centred(X: Vectors) -> Vectors:
    return unit_rows(X - X.mean(axis=0))


def _frequencies(data: Dataset, draws: Draws) -> NDArray[np.float64]:
    """By draw, word and class."""
    labels = (data.labels * labelled[:, None] for labelled in draws.labelled)
    return np.array([np.add.reduceat(weights, data.starts[:-1]) for weights in labels])
