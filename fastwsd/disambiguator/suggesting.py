"""Which instances to label next."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress

import numpy as np

from fastwsd.data.instance import Instance
from fastwsd.data.output_rows import for_labelling
from fastwsd.disambiguator.evidence import Evidence, examples_of
from fastwsd.disambiguator.saving import Learnt
from fastwsd.disambiguator.sense_index import SenseIndex
from fastwsd.graph.groups import Indices
from fastwsd.methods.batches import one_blas_thread
from fastwsd.methods.examples import Examples, Floats, rows_by_group
from fastwsd.methods.features import smoothed_examples
from fastwsd.methods.selection import QueryStrategy, WordGlossary


def make_query_strategies(
    instances: Sequence[Instance],
    vectors: Floats,
    threads: int,
    evidence: Evidence | None = None,
    passages: Floats | None = None,
) -> Iterator[tuple[Indices, QueryStrategy]]:
    """Each word's rows, and a query strategy that numbers them from 0."""
    index, examples = examples_of(instances, vectors, evidence, passages)
    with one_blas_thread():
        smoothed = smoothed_examples(examples, threads)
        for group, rows in rows_by_group(examples.groups):
            own, glossary = rows[rows < len(instances)], None
            if evidence and smoothed.priors is not None and len(own) < len(rows):
                entries = {
                    place: evidence.entries[rows[place] - len(instances)].senses
                    for place in range(len(own), len(rows))
                }
                senses = index.senses[index.words[group]]
                glossary = WordGlossary(entries, senses, smoothed.priors[rows, : len(senses)])
            if len(own):
                features = smoothed.vectors[rows]
                yield (
                    own,
                    QueryStrategy(
                        examples.vectors[rows], features=features, glossary=glossary, n_jobs=threads
                    ),
                )


def choose(
    instances: Sequence[Instance],
    strategies: Iterable[tuple[Indices, QueryStrategy]],
    n: float,
    n_own: int,
) -> list[Instance]:
    """`n` of each word's instances, or that share of those among the first `n_own`."""
    chosen = []
    for rows, strategy in strategies:
        own = [instances[row] for row in rows]
        answers = {row: instance.senses for row, instance in enumerate(own) if instance.senses}
        unsure = [row for row, instance in enumerate(own) if instance.unsure]
        count = int(n) if n >= 1 else max(1, round(n * int((rows < n_own).sum())))
        chosen += [for_labelling(own[row]) for row in strategy.choose(answers, count, unsure)]
    return chosen


def fitted_labels(
    instances: Sequence[Instance], fitted: Examples, sense_index: SenseIndex
) -> tuple[list[Instance], Floats]:
    """The labelled ones of some fitted rows, as far as they are of these instances' words.

    A model keeps no text, so their instances hold the target alone.
    """
    words = {sense_index.find(instance.word): instance.word for instance in instances}
    rows, found = [], []
    for row in np.flatnonzero(fitted.labelled):
        word, form = sense_index.forms[fitted.forms[row]]
        if word in words:
            senses = tuple(sense_index.senses[word][c] for c in np.flatnonzero(fitted.labels[row]))
            rows.append(row)
            found.append(Instance(words[word], form, 0, len(form), senses=senses))
    return found, fitted.vectors[rows]


def with_fitted_labels(
    instances: list[Instance], vectors: Floats, fitted: Examples, sense_index: SenseIndex
) -> tuple[list[Instance], Floats]:
    """Append the fitted labels of these words, unless `instances` label the same rows."""
    repeated = {vectors[row].tobytes() for row, i in enumerate(instances) if i.senses}
    labelled = fitted.take(fitted.labelled & ~fitted.is_entry)
    extra, theirs = fitted_labels(instances, labelled, sense_index)
    is_new = [vector.tobytes() not in repeated for vector in theirs]
    return [*instances, *compress(extra, is_new)], np.concatenate([vectors, theirs[is_new]])


def fitted_evidence(instances: Sequence[Instance], learnt: Learnt) -> Evidence | None:
    """The glossary that a model was fitted with, for these instances' words."""
    if learnt.definitions is None:
        return None
    fitted = learnt.method.examples_
    entries, vectors = fitted_labels(instances, fitted.take(fitted.is_entry), learnt.sense_index)
    passages = np.zeros((len(entries), learnt.definitions.vectors.sentences.shape[1]), np.float32)
    return Evidence(learnt.definitions, entries, vectors, passages)
