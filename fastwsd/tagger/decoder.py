"""Decides which matches get which sense."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastwsd.encoders.transformer.runtime import Runtime
from fastwsd.tagger.batch import MatchedPassage, stack_spans
from fastwsd.tagger.choosing import choose_spans, least_worth, obey_hints, share_evidence
from fastwsd.tagger.model_file import Float32s, Integers, TaggerModel
from fastwsd.tagger.scoring import Scorer
from fastwsd.tagger.words import Case

CLOSE = 0.3  # Of the likeliest reading's probability.
SENSES_AT_ONCE = 512


class DecodedMatch(NamedTuple):
    """The senses of one match of one passage, likeliest first."""

    passage: int
    match: int
    senses: list[int]
    scores: list[float]


class Decoder:
    def __init__(self, model: TaggerModel, runtime: Runtime) -> None:
        self.model, self.lexicon, self.runtime = model, model.lexicon, runtime
        self.scorer = Scorer(model, runtime)
        self.sense_case_biases = model.head()["sense_case_biases"].astype(np.float32)

    def decode(self, group: Sequence[MatchedPassage], vectors: Float32s) -> Iterator[DecodedMatch]:
        """Verdicts in the order of the passages and their matches, from `Scorer.encode`'s rows."""
        spans = stack_spans(group)
        contexts, worth, readings = self.scorer.score(vectors, spans)
        obey_hints(group, spans, readings, self.lexicon)
        entries = spans.readings[np.arange(len(readings)), readings.argmax(1)] // 2
        counts = [len(passage.matches) for passage in group]
        is_given = np.repeat([passage.is_given for passage in group], counts)
        is_likely = worth >= least_worth(group, spans, worth, entries, self.lexicon)
        chosen = choose_spans(spans, is_likely, is_given)

        # A close second reading wins if its sense is the clearer, so both get theirs weighed.
        is_close = readings[chosen] >= CLOSE * readings[chosen].max(1, keepdims=True)
        at, columns = np.nonzero(is_close)
        rows = chosen[at]
        owners = np.repeat(np.arange(len(group)), counts)[rows]
        entries, contexts = spans.readings[rows, columns] // 2, contexts[rows]
        is_name = np.array([match.is_name for passage in group for match in passage.matches])[rows]
        senses, scores, bounds = self._weigh(entries, contexts, spans.shapes[rows, 0], is_name)
        sections = np.array([passage.section for passage in group])[owners]
        words = 2 * (sections * len(self.lexicon.entry_pos) + entries) + is_name
        share_evidence(scores, bounds, np.unique(words, return_inverse=True)[1], contexts)

        scores *= (np.where(is_given, 1, worth)[rows] * readings[rows, columns]).repeat(
            np.diff(bounds)
        )
        places = rows - (np.cumsum(counts) - counts)[owners]
        return _verdicts(rows, np.stack([owners, places], axis=1), senses, scores, bounds)

    def _weigh(
        self, entries: Integers, contexts: Float32s, cases: Integers, is_name: NDArray[np.bool_]
    ) -> tuple[Integers, Float32s, Integers]:
        """Each entry's senses and their probabilities, end to end, and the bounds between them."""
        lexicon = self.lexicon
        counts = lexicon.sense_counts[entries]
        bounds = np.concatenate([[0], counts.cumsum()])
        owners = np.repeat(np.arange(len(entries)), counts)
        senses = np.arange(bounds[-1]) + (lexicon.first_senses[entries] - bounds[:-1])[owners]
        written = lexicon.sense_cases[senses]
        logits = self.sense_case_biases[cases[owners], written]
        ambiguous = np.flatnonzero(counts[owners] > 1)
        candidates = np.searchsorted(lexicon.ambiguous_senses, senses[ambiguous])
        for low in range(0, len(candidates), SENSES_AT_ONCE):
            some, places = (part[low : low + SENSES_AT_ONCE] for part in (candidates, ambiguous))
            logits[places] += self.model.match(some, contexts[owners[places]])
        logits[is_name[owners] & (written == Case.LOWER)] = -np.inf
        odds = np.exp(logits - np.maximum.reduceat(logits, bounds[:-1])[owners])
        return senses, odds / np.add.reduceat(odds, bounds[:-1])[owners], bounds


def _verdicts(
    rows: Integers, addresses: Integers, senses: Integers, scores: Float32s, bounds: Integers
) -> Iterator[DecodedMatch]:
    """For each span in `rows`, rank the senses of the reading that has its likeliest sense."""
    order = np.lexsort((-scores, np.arange(len(rows)).repeat(np.diff(bounds))))
    best_first = np.lexsort((-scores[order][bounds[:-1]], rows))
    winners = best_first[np.unique(rows[best_first], return_index=True)[1]]
    ranked, rounded = senses[order].tolist(), scores[order].astype(float).round(4).tolist()
    table = np.column_stack([addresses, bounds[:-1], bounds[1:]])
    for passage, match, low, high in table[winners].tolist():
        yield DecodedMatch(passage, match, ranked[low:high], rounded[low:high])
