"""How far a row is from every label, and so how likely to have a sense that nobody labelled."""

from typing import NamedTuple

import numpy as np

from fastwsd.graph.groups import Indices
from fastwsd.graph.neighbors import kneighbors
from fastwsd.methods.batches import fill_by_batch
from fastwsd.methods.examples import Examples, Floats, rows_by_group

SAME = 1e-5  # the cosine distance between two encodings of one text
FAR = 1.4  # times the word's usual distance to a label

# A logistic model of meeting an unlabelled sense, fitted on training folds of several corpora
# and encoders. Its terms are ratios and counts, which no encoder's scale affects.
INTERCEPT, PER_REMOTENESS, PER_SINGLETON_SHARE, PER_FEWNESS = -2.05, 1.8, 0.75, 2.9
LOG_ODDS_WITH_A_GLOSSARY = -3  # It is meant to list every sense.


class Novelty(NamedTuple):
    """For each word, the usual distance to a label and the log-odds of a new sense there."""

    usual_distance: Floats
    log_odds: Floats

    @classmethod
    def fit(cls, examples: Examples, threads: int) -> tuple["Novelty", Floats]:
        """Also each row's remoteness: its distance to another row's label, over the usual one."""
        labelled, counts = examples.labelled, examples.label_counts()

        def to_a_label(rows: Indices, threads: int) -> tuple[np.ndarray]:
            is_known, found = labelled[rows], np.empty(len(rows))
            known, others = examples.take(rows[is_known]), examples.take(rows[~is_known])
            between, _ = kneighbors(known.vectors, 1, groups=known.groups, n_jobs=threads)
            found[is_known] = between[:, 0]
            found[~is_known] = nearest(known, others, 1, threads)[0][:, 0]
            return (found,)

        [distances] = fill_by_batch(to_a_label, examples.groups, threads)
        telling = (distances > SAME) & np.isfinite(distances) & ~examples.is_entry
        usual = np.full(len(counts), np.inf, np.float32)
        # If most rows have an unlabelled sense, only the labels' own distances are usual.
        for rows in (telling, telling & labelled):
            usual = np.minimum(usual, _medians(distances[rows], examples.groups[rows], len(usual)))
        singletons = ((counts == 1).sum(axis=1) + 0.5) / (counts.sum(axis=1) + 1)  # Good-Turing
        fewness = 1 / (counts > 0).sum(axis=1)
        log_odds = INTERCEPT + PER_SINGLETON_SHARE * np.log(singletons) + PER_FEWNESS * fewness
        log_odds[examples.groups[examples.is_entry]] = LOG_ODDS_WITH_A_GLOSSARY
        novelty = cls(usual, log_odds.astype(np.float32))
        return novelty, novelty.remoteness(distances, examples.groups)

    def remoteness(self, distances: np.ndarray, groups: Indices) -> Floats:
        usual, ratios = self.usual_distance[groups], np.ones(len(groups), np.float32)
        return np.divide(distances, usual, out=ratios, where=np.isfinite(usual + distances))

    def discount(self, probabilities: Floats, remoteness: Floats, groups: Indices) -> Floats:
        """Take from each row the probability that its sense is none of the labelled ones."""
        odds = np.exp(self.log_odds[groups]) * np.maximum(remoteness, 0.1) ** PER_REMOTENESS
        return probabilities / (1 + odds[:, None])


def nearest(among: Examples, queries: Examples, k: int, threads: int) -> tuple[np.ndarray, Indices]:
    """Cosine distances and indices of each query's nearest rows of the same word."""
    return kneighbors(
        among.vectors,
        k,
        queries=queries.vectors,
        groups=among.groups,
        query_groups=queries.groups,
        n_jobs=threads,
    )


def _medians(values: np.ndarray, groups: Indices, n_groups: int) -> Floats:
    medians = np.full(n_groups, np.inf, np.float32)
    for group, rows in rows_by_group(groups):
        ordered = np.sort(values[rows])
        medians[group] = (ordered[len(rows) // 2] + ordered[(len(rows) - 1) // 2]) / 2
    return medians
