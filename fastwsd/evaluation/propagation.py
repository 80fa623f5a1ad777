"""Runs one of the four graph methods for every draw of labels."""

import numpy as np

from fastwsd import _ext
from fastwsd.evaluation.datasets import Dataset
from fastwsd.evaluation.draws import AnswerMatrix, Draws
from fastwsd.graph.adjacency import Adjacency
from fastwsd.graph.groups import Indices, Partition
from fastwsd.methods.estimator import Propagation
from fastwsd.methods.labels import Labels
from fastwsd.methods.solve import Float64s, solve

LARGEST_DENSE_WORD = 1000  # rows; beyond it, a sparse solve for each draw is quicker
TIE = 1e-5  # The sparse solver's scores are equal if this close.


def on_word_graphs(
    method: Propagation, graph: Adjacency, data: Dataset, draws: Draws
) -> AnswerMatrix:
    answers = np.zeros(draws.labelled.shape, np.int32)
    sizes, ambiguous = np.diff(data.starts), data.n_classes > 1
    small = ambiguous & (sizes <= LARGEST_DENSE_WORD)
    every_row = Labels(np.zeros(1), np.arange(len(data.labels)), np.ones((len(data.labels), 1)))
    system = method.system(graph, every_row)
    words = np.column_stack([data.starts[:-1], sizes, sizes - data.n_training, data.n_classes])
    _ext.draws.solve_draws(
        *graph[:3],
        system.diagonal,
        None if system.clamped else system.values,
        system.two_hops,
        data.labels,
        draws.orders,
        draws.order_of,
        words[small],
        np.ascontiguousarray(draws.n_labelled.T[small]),
        answers,
    )
    if (large := ambiguous & ~small).any():
        rows, used = np.flatnonzero(large[data.word_of]), data.n_classes[large]
        groups = Partition(rows, np.r_[0, sizes[large].cumsum()])
        for answer, labelled in zip(answers, draws.labelled, strict=True):
            labels = _labels(data, labelled)
            scores = _solve(method, graph, labels, groups, used)
            answer[rows] = _decide(scores, data, labels)[rows]
    return answers


def on_corpus_graph(
    method: Propagation, graph: Adjacency, data: Dataset, draws: Draws
) -> AnswerMatrix:
    """Labels spread across words, but a row can only take a sense of its own word."""
    answers = np.zeros(draws.labelled.shape, np.int32)
    n_classes, local = data.n_classes, np.arange(data.labels.shape[1])
    firsts, spare = n_classes.cumsum() - n_classes, n_classes.sum()
    columns = np.where(local < n_classes[:, None], firsts[:, None] + local, spare)[data.word_of]
    whole = Partition.of(None, len(columns), 1)
    for answer, labelled in zip(answers, draws.labelled, strict=True):
        labels = _labels(data, labelled)
        weights = np.zeros((len(labels.rows), spare + 1))
        np.put_along_axis(weights, columns[labels.rows], labels.weights, axis=1)
        scores = _solve(method, graph, labels._replace(weights=weights), whole, None)
        answer[:] = _decide(np.take_along_axis(scores, columns, axis=1), data, labels)
    return answers


def _labels(data: Dataset, labelled: np.ndarray) -> Labels:
    return Labels(np.arange(data.labels.shape[1]), np.flatnonzero(labelled), data.labels[labelled])


def _solve(
    method: Propagation, graph: Adjacency, labels: Labels, groups: Partition, used: Indices | None
) -> Float64s:
    system = method.system(graph, labels)
    return solve(graph, system, groups, tol=method.tol, threads=1, used_columns=used).x


def _decide(scores: Float64s, data: Dataset, labels: Labels) -> Indices:
    counts = labels.counts(data.word_of, len(data.senses))
    return _ext.propagation.decide(scores, data.word_of, counts, scores, False, TIE, 1)[0]
