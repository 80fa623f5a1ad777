"""Chooses the rows most worth labelling."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from fastwsd.graph.groups import Indices
from fastwsd.graph.threads import thread_count
from fastwsd.methods.examples import Examples, Flags, Floats, label_matrix
from fastwsd.methods.features import features as smoothed_features
from fastwsd.methods.novelty import FAR, Novelty
from fastwsd.methods.ridge import RIDGE, fit_word, ridge_solver

POOL = 1000  # rows that are compared with each other; a larger word is sampled
PICKS_FROM_A_POOL = 200
FAR_TURN = 4  # One pick in this many goes to a row far from every label, if there is one.
LEAST_DOUBT = 0.05

Answers = Mapping[int, Sequence[str]]


class Adviser:
    """Says which rows of one word to label next.

    Building it does the slow work, and it keeps nothing from one question to the next.

    Parameters
    ----------
    vectors : array of shape (n, d)
    forms : array of shape (n,), optional
        The word's spelling in each row.
    features : array of shape (n, d), optional
        The smoothed vectors, if they are at hand.
    """

    def __init__(
        self,
        vectors: ArrayLike,
        forms: ArrayLike | None = None,
        *,
        features: Floats | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.vectors, self.threads = np.asarray(vectors, np.float32), thread_count(n_jobs)
        if features is None:
            size = len(self.vectors)
            numbers = np.unique(np.zeros(size) if forms is None else forms, return_inverse=True)[1]
            examples = Examples.of_one_word(self.vectors, np.zeros((size, 1), np.float32), numbers)
            features = smoothed_features(examples, self.threads)
        self.features = features
        self._texts = np.array([hash(vector.tobytes()) for vector in self.vectors])

    def choose(self, answers: Answers, count: int = 1, skip: Collection[int] = ()) -> list[int]:
        """Up to `count` rows, best first, given the senses of the rows labelled so far.

        Each is the row whose label would most reduce the ridge's variance over all rows, weighted
        by how doubtful their answers are. Rows in `skip` are never chosen.
        """
        is_open = np.ones(len(self.vectors), bool)
        is_open[[*answers, *skip]] = False
        rows = np.flatnonzero(is_open)
        if not (count := min(count, len(rows))):
            return []
        if len(rows) > POOL:
            rows = np.random.default_rng(len(rows)).permutation(rows)[: count * POOL]
        doubt, remoteness = np.ones(len(rows), np.float32), np.zeros(len(rows), np.float32)
        if answers:
            _, probabilities, remoteness = self.judge(answers, rows)
            doubt += LEAST_DOUBT - probabilities.max(axis=1)
        is_far = remoteness > FAR
        farthest = np.argsort(-remoteness)[: min(is_far.sum(), POOL // FAR_TURN)]
        order = np.concatenate([farthest, np.delete(np.arange(len(rows)), farthest)])
        n_pools = min(-(-count // PICKS_FROM_A_POOL), -(-len(rows) // POOL))
        order = order[: max(n_pools * POOL, count)]
        known = list(answers)
        for number in range(n_pools):
            pool, picks = order[number::n_pools], len(range(number, count, n_pools))
            far_picks = picks // FAR_TURN or int(picks > 1 or len(known) % FAR_TURN == 0)
            known += self._pick(rows[pool], doubt[pool], is_far[pool], known, picks, far_picks)
        return known[len(answers) :]

    def judge(self, answers: Answers, rows: ArrayLike) -> tuple[list[str], Floats, Floats]:
        """The senses, and the probabilities and remoteness of some unlabelled `rows`."""
        senses = list(dict.fromkeys(sense for given in answers.values() for sense in given))
        both = np.concatenate([list(answers), rows]).astype(np.int64)
        labels = label_matrix([[senses.index(s) for s in given] for given in answers.values()])
        labels = np.pad(labels, ((0, len(both) - len(labels)), (0, 0)))
        examples = Examples.of_one_word(self.vectors[both], labels, np.zeros_like(both))
        novelty, remoteness = Novelty.fit(examples, self.threads)
        probabilities = fit_word(self.features[both], labels).probabilities
        probabilities = novelty.discount(probabilities, remoteness, examples.groups)
        return senses, probabilities[len(answers) :], remoteness[len(answers) :]

    def _pick(
        self,
        pool: Indices,
        doubt: Floats,
        is_far: Flags,
        known: list[int],
        count: int,
        far_picks: int,
    ) -> list[int]:
        # With covariance K, labelling j lowers the weighted variance by Σᵢ doubtᵢ Kᵢⱼ² / (Kⱼⱼ + λ),
        # and K becomes K − vvᵀ. Keeping those v apart makes a pick one product with K.
        covariance = self._covariance(pool, known)
        reach, variance = doubt @ covariance**2, covariance.diagonal() + RIDGE
        updates = np.zeros((count, len(pool)), np.float32)
        texts, is_open = self._texts[pool], np.ones(len(pool), bool)
        is_new = ~np.isin(texts, self._texts[known])
        chosen = []
        for turn in range(count):
            wanted = (is_new & is_far & (turn < far_picks), is_new, is_open)
            allowed = np.flatnonzero(next(rows for rows in wanted if rows.any()))
            best = allowed[np.argmax(reach[allowed] / variance[allowed])]
            chosen.append(int(pool[best]))
            is_open[best], is_new[texts == texts[best]] = False, False
            done = updates[:turn]
            updates[turn] = v = (covariance[best] - done[:, best] @ done) / np.sqrt(variance[best])
            weighted = doubt * v
            reach += v * (v * (weighted @ v) - 2 * (covariance @ weighted - done @ weighted @ done))
            variance -= v * v
        return chosen

    def _covariance(self, pool: Indices, known: list[int]) -> Floats:
        """Of the ridge's scores on the pool, seen as a Gaussian process, given the known rows."""
        features = self.features[pool]
        if not known:
            return features @ features.T
        labelled = self.features[known]
        centre = labelled.mean(axis=0)
        features -= centre
        labelled -= centre
        explained = np.linalg.multi_dot([features, ridge_solver(labelled).T, labelled])
        return (features - explained) @ features.T + RIDGE / len(known)
