"""Which instances to label next."""

from collections.abc import Iterator, Sequence

import numpy as np

from fastwsd.data.instance import Instance
from fastwsd.data.output_rows import for_labelling
from fastwsd.disambiguator.sense_index import SenseIndex
from fastwsd.graph.groups import Indices
from fastwsd.methods.batches import one_blas_thread
from fastwsd.methods.examples import Examples, Floats, rows_by_group
from fastwsd.methods.features import smoothed_features
from fastwsd.methods.selection import QueryStrategy


def make_query_strategies(
    instances: Sequence[Instance], vectors: Floats, threads: int
) -> Iterator[tuple[Indices, QueryStrategy]]:
    """Each word's rows, and a query strategy that numbers them from 0."""
    examples = SenseIndex.of(instances).examples(instances, vectors)
    with one_blas_thread():
        smoothed = smoothed_features(examples, threads)
        for _, rows in rows_by_group(examples.groups):
            yield rows, QueryStrategy(vectors[rows], features=smoothed[rows], n_jobs=threads)


def choose(
    instances: Sequence[Instance], vectors: Floats, n: float, n_own: int, threads: int
) -> list[Instance]:
    """`n` of each word's instances, or that share of those among the first `n_own`."""
    chosen = []
    for rows, strategy in make_query_strategies(instances, vectors, threads):
        own = [instances[row] for row in rows]
        answers = {row: instance.senses for row, instance in enumerate(own) if instance.senses}
        unsure = [row for row, instance in enumerate(own) if instance.unsure]
        count = int(n) if n >= 1 else max(1, round(n * int((rows < n_own).sum())))
        chosen += [for_labelling(own[row]) for row in strategy.choose(answers, count, unsure)]
    return chosen


def with_fitted_labels(
    instances: list[Instance], vectors: Floats, fitted: Examples, sense_index: SenseIndex
) -> tuple[list[Instance], Floats]:
    """Append the fitted labels of these words, unless `instances` label the same rows.

    A model keeps no text, so their instances hold the target alone.
    """
    repeated = {vectors[row].tobytes() for row, i in enumerate(instances) if i.senses}
    words = {sense_index.find(instance.word): instance.word for instance in instances}
    rows, extra = [], []
    fitted = fitted.take(fitted.labelled)
    for row in range(len(fitted.groups)):
        word, form = sense_index.forms[fitted.forms[row]]
        if word in words and fitted.vectors[row].tobytes() not in repeated:
            senses = tuple(sense_index.senses[word][c] for c in np.flatnonzero(fitted.labels[row]))
            rows.append(row)
            extra.append(Instance(words[word], form, 0, len(form), senses=senses))
    return instances + extra, np.concatenate([vectors, fitted.vectors[rows]])
