"""A session as the editable page sees it: every row's sense follows each change."""

from collections import Counter, defaultdict
from functools import cache
from typing import Any

import numpy as np

from fastwsd.data.labels import with_labellers_answer
from fastwsd.graph.neighbors import kneighbors
from fastwsd.labelling.discovering import Cluster
from fastwsd.labelling.editor import WordProgress
from fastwsd.labelling.entries import (
    NEIGHBORS,
    RowSense,
    describe_passages,
    describe_senses,
    given,
    notes,
)
from fastwsd.labelling.session import Session
from fastwsd.methods.batches import one_blas_thread
from fastwsd.methods.novelty import FAR
from fastwsd.methods.selection import Answers, Evaluation, QueryStrategy

MOST_LABELS = 250  # that the page learns from. More would keep each answer waiting.


class LiveSession(Session):
    """It opens finished words too, since they may be revised, and it stays with its word."""

    def _words_to_open(self) -> list[WordProgress]:
        return self.all_words

    def _ask_on(self) -> None:
        self._choose()

    def _choose(self) -> None:
        word, labels = self.word, some_labels(self.word)
        chosen, _ = self._suggest(word, labels, word.passed | (word.labels.keys() - labels.keys()))
        word.question = chosen[0] if chosen else None

    def _strategy(self, word: WordProgress) -> QueryStrategy:
        self.encoding.finish()
        strategy = self.encoding.strategy_of(word.name)
        assert strategy
        return strategy

    def entry(self, word: WordProgress) -> dict[str, Any]:
        """The word's entry in a report."""
        features = self._strategy(word).features[: len(word.rows)]
        passages, entry = describe_passages(self.instances_of(word), features), self.changes(word)
        return entry | {"rows": [a | b for a, b in zip(passages, entry["rows"], strict=True)]}

    def changes(self, word: WordProgress) -> dict[str, Any]:
        """What an answer can change in the word's entry."""
        with one_blas_thread():
            verdicts, learnt = self._verdicts(word)
            names = [*word.senses, *[""] * any(not verdict.senses for verdict in verdicts)]
            features = self._strategy(word).features[: len(verdicts)]
            entry = describe_senses(verdicts, names, word.senses, features)
        unknown = "all labelled" if len(word.labels) == len(word.rows) else "no labels"
        if (asked := word.question) is not None:  # It is shown at once, which saves a call.
            entry["rows"][asked] = entry["rows"][asked] | {
                "neighbours": self.neighbors(word, asked)
            }
        return entry | {
            "word": word.name,
            "accuracy": str(word.accuracy or unknown),
            "notes": notes(verdicts, word.senses, learnt),
            "question": word.question,
        }

    def neighbors(self, word: WordProgress, position: int) -> list[tuple[int, float]]:
        """A row's nearest labelled rows, and their cosines."""
        if not (others := [other for other in some_labels(word) if other != position]):
            return []
        vectors, count = self._strategy(word).vectors, min(NEIGHBORS, len(others))
        [distances], [found] = kneighbors(vectors[others], count, queries=vectors[[position]])
        return [
            (others[i], round(1 - d, 2)) for i, d in zip(found, distances.tolist(), strict=True)
        ]

    def parts(self, word: WordProgress, sense: str) -> list[Cluster]:
        """The rows that now have a sense, in two clusters."""
        verdicts, _ = self._verdicts(word)
        rows = np.flatnonzero([sense in verdict.senses for verdict in verdicts])
        return self.clusters(word, rows) if len(rows) else []

    def _verdicts(self, word: WordProgress) -> tuple[list[RowSense], list[str]]:
        """What is said of each row, and the senses that were learnt."""
        strategy, labels, size = self._strategy(word), some_labels(word), len(word.rows)
        verdicts, learnt, word.accuracy = [RowSense()] * size, [], None
        counts = word.counts()
        if labels or strategy.glossary.entries:
            found = strategy.evaluate(labels)
            verdicts, learnt = predicted(found, counts)[:size], found.senses
            word.accuracy = found.accuracy if len(word.labels) < size else None
        instances = self.instances_of(word)
        for position, senses in word.labels.items():
            guess, chance = verdicts[position].guess, verdicts[position].score or 0
            verdicts[position] = given(senses, guess, chance, min(counts[s] for s in senses))
            if not instances[position].senses:
                verdicts[position] = verdicts[position]._replace(source="labeller")
        for position in word.passed:
            if with_labellers_answer(instances[position]).unsure:
                verdicts[position] = verdicts[position]._replace(source="unsure")
        return verdicts, learnt


def predicted(found: Evaluation, counts: Counter[str]) -> list[RowSense]:
    @cache  # Scores are rounded, so few verdicts differ.
    def verdict(column: int, score: float, is_far: bool) -> RowSense:
        sense = found.senses[column]
        return RowSense(
            (sense,), "propagated" if counts[sense] else "glossary", score, sense, is_far
        )

    best, scores = found.probabilities.argmax(axis=1), found.probabilities.max(axis=1).astype(float)
    far = found.remoteness > FAR
    return list(map(verdict, best.tolist(), scores.round(2).tolist(), far.tolist(), strict=True))


def some_labels(word: WordProgress) -> Answers:
    """Of too many, each sense's latest three, and an even sample of the others."""
    if len(word.labels) <= MOST_LABELS:
        return word.labels
    by_sense = defaultdict(list)
    for position, senses in reversed(word.labels.items()):
        by_sense[senses].append(position)
    stride = -(-len(word.labels) // MOST_LABELS)
    kept = (own[:3] + own[3::stride] for own in by_sense.values())
    return {position: word.labels[position] for own in kept for position in own}
