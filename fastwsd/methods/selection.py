"""Chooses the rows most worth labelling."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastwsd.graph.groups import Indices
from fastwsd.graph.threads import thread_count
from fastwsd.methods.accuracy import Estimate, estimate
from fastwsd.methods.examples import Examples, Flags, Floats, label_matrix
from fastwsd.methods.features import smoothed_examples
from fastwsd.methods.novelty import FAR, Novelty
from fastwsd.methods.ridge import fit_word

POOL = 1000  # rows that are compared with each other; a larger word is sampled
PICKS_FROM_A_POOL = 200
FAR_TURN = 8  # One pick in this many goes to a row far from every label, if there is one.
# Smoothing shortens a row that is unlike its neighbours, and such a row's label misleads.
TYPICALITY = 3  # the power of its length in a row's worth, before there are labels
LEAST_DOUBT, LEAST_GAIN = 0.05, 0.001

Answers = Mapping[int, Sequence[str]]


class Suggestion(NamedTuple):
    """The rows to label next, and the accuracy that the labels so far give the unlabelled rows."""

    rows: list[int]
    accuracy: Estimate | None


class Evaluation(NamedTuple):
    """What the default method makes of some rows. A labelled one is held out."""

    senses: list[str]
    probabilities: Floats
    remoteness: Floats
    accuracy: Estimate | None


class WordGlossary(NamedTuple):
    """What a glossary adds to one word's rows, the last of which are its `entries`."""

    entries: Answers
    senses: Sequence[str]
    priors: Floats  # smoothed, with a column for each of `senses`


class QueryStrategy:
    """Says which rows of one word to label next.

    Building it does the slow work, and it keeps nothing from one question to the next.

    Parameters
    ----------
    vectors : array of shape (n, d)
    forms : array of shape (n,), optional
        The word's spelling in each row.
    features : array of shape (n, d), optional
        The smoothed vectors, if they are at hand.
    glossary : WordGlossary, optional
    """

    def __init__(
        self,
        vectors: ArrayLike,
        forms: ArrayLike | None = None,
        *,
        features: Floats | None = None,
        glossary: WordGlossary | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.vectors, self.threads = np.asarray(vectors, np.float32), thread_count(n_jobs)
        if features is None:
            size = len(self.vectors)
            numbers = np.unique(np.zeros(size) if forms is None else forms, return_inverse=True)[1]
            examples = Examples.of_one_word(self.vectors, np.zeros((size, 1), np.float32), numbers)
            features = smoothed_examples(examples, self.threads).vectors
        self.features = features
        self.glossary = glossary or WordGlossary({}, (), np.zeros((len(features), 0), np.float32))
        self._texts = np.array([hash(vector.tobytes()) for vector in self.vectors])

    def choose(self, answers: Answers, count: int = 1, skip: Collection[int] = ()) -> list[int]:
        """Up to `count` rows, best first, given the senses of the rows labelled so far.

        They are chosen so that every row, and above all a doubtful one, resembles a labelled row.
        Rows in `skip` are never chosen.
        """
        return self.suggest(answers, count, skip).rows

    def suggest(self, answers: Answers, count: int = 1, skip: Collection[int] = ()) -> Suggestion:
        """`choose`, with the estimated accuracy."""
        is_open = np.ones(len(self.vectors), bool)
        is_open[[*answers, *skip, *self.glossary.entries]] = False
        rows = np.flatnonzero(is_open)
        if not (count := min(count, len(rows))):
            return Suggestion([], None)
        if len(rows) > POOL:
            rows = np.random.default_rng(len(rows)).permutation(rows)[: count * POOL]
        doubt = np.ones(len(rows), np.float32)
        remoteness: Floats = np.zeros(len(rows), np.float32)
        accuracy = None
        if answers or self.glossary.entries:
            found = self.evaluate(answers, rows)
            remoteness, accuracy = found.remoteness[-len(rows) :], found.accuracy
            doubt += LEAST_DOUBT - found.probabilities[-len(rows) :].max(axis=1)
        merit = np.sqrt(doubt)
        if not answers:
            merit *= np.linalg.norm(self.features[rows], axis=1) ** TYPICALITY
            remoteness[:] = 0
        is_far = remoteness > max(FAR, float(remoteness.max()) / 2)  # The very far come first.
        farthest = np.argsort(-remoteness)[: min(is_far.sum(), POOL // FAR_TURN)]
        order = np.concatenate([farthest, np.delete(np.arange(len(rows)), farthest)])
        n_pools = min(-(-count // PICKS_FROM_A_POOL), -(-len(rows) // POOL))
        order = order[: max(n_pools * POOL, count)]
        known = list(answers)
        for number in range(n_pools):
            pool, picks = order[number::n_pools], len(range(number, count, n_pools))
            far_picks = picks // FAR_TURN or int(picks > 1 or len(known) % FAR_TURN == 0)
            known += self._pick(
                rows[pool], doubt[pool], merit[pool], is_far[pool], known, picks, far_picks
            )
        return Suggestion(known[len(answers) :], accuracy)

    def evaluate(self, answers: Answers, rows: Indices | None = None) -> Evaluation:
        """Of the labels, the entries and then some unlabelled `rows`; or of every row, in order."""
        entries, listed, priors = self.glossary
        known = {**answers, **entries}
        senses = list(dict.fromkeys([*listed, *(one for given in known.values() for one in given)]))
        # A slice copies no vectors.
        both = slice(None) if rows is None else np.concatenate([[*known], rows]).astype(np.int64)
        places = np.array([*known] if rows is None else range(len(known)))
        priors = np.pad(priors[both], ((0, 0), (0, len(senses) - len(listed))))
        columns = [[senses.index(sense) for sense in given] for given in known.values()]
        labels, is_entry = np.zeros_like(priors), np.zeros(len(priors), bool)
        labels[places], is_entry[places[len(answers) :]] = label_matrix(columns, len(senses)), True
        examples = Examples.of_one_word(self.vectors[both], labels, np.zeros(len(labels), np.int64))
        novelty, remoteness = Novelty.fit(examples._replace(entries=is_entry), self.threads)
        probabilities = fit_word(self.features[both], labels, priors).probabilities
        probabilities = novelty.discount(probabilities, remoteness, examples.groups)
        accuracy, given, is_open = None, places[: len(answers)], ~examples.labelled
        if answers and is_open.any():
            accuracy = estimate(
                probabilities[is_open].max(axis=1),
                remoteness[is_open],
                labels[given, probabilities[given].argmax(axis=1)] > 0,
                remoteness[given],
                len(senses),
                len(self.vectors) - len(known),
            )
        return Evaluation(senses, probabilities, remoteness, accuracy)

    def _pick(
        self,
        pool: Indices,
        doubt: Floats,
        merit: Floats,
        is_far: Flags,
        known: list[int],
        count: int,
        far_picks: int,
    ) -> list[int]:
        """Greedy facility location; then each pick is made again, given all the others."""
        features, texts = self.features[pool], self._texts[pool]
        similarity = features @ features.T
        covered = at_first = (features @ self.features[known].T).max(axis=1, initial=0)
        gains = doubt @ np.maximum(similarity - covered[:, None], 0)
        is_unseen = ~np.isin(texts, self._texts[known])
        chosen: list[int] = []
        passes = 2 if count > 1 else 1  # The second makes each pick again, given the others.
        for turn in list(range(count)) * passes:
            others = chosen[:turn] + chosen[turn + 1 :]
            before, covered = covered, np.maximum(at_first, similarity[others].max(0, initial=0))
            changed = np.flatnonzero(covered != before)
            gains += doubt[changed] @ np.maximum(similarity[changed] - covered[changed, None], 0)
            gains -= doubt[changed] @ np.maximum(similarity[changed] - before[changed, None], 0)
            is_open = np.ones(len(pool), bool)
            is_open[others] = False
            is_new = is_unseen & ~np.isin(texts, texts[others])
            wanted = (is_new & is_far & (turn < far_picks), is_new, is_open)
            allowed = np.flatnonzero(next(rows for rows in wanted if rows.any()))
            worth = gains[allowed] + LEAST_GAIN
            # The very first label should be of the commonest sense, whose rows centring shortens.
            if turn or known:
                worth *= merit[allowed]
            chosen[turn : turn + 1] = [allowed[worth.argmax()]]
        return pool[chosen].tolist()
