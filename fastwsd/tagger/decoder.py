"""Decides which matches get which sense."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastwsd.encoders.transformer.runtime import Runtime
from fastwsd.tagger.batch import MatchedPassage, stack_spans
from fastwsd.tagger.choosing import choose_spans, least_worth, obey_hints, share_evidence
from fastwsd.tagger.coverage import Coverage
from fastwsd.tagger.head import standardised
from fastwsd.tagger.matching import LexiconMatcher
from fastwsd.tagger.model_file import TaggerModel
from fastwsd.tagger.new_senses import NewSenses, Rival
from fastwsd.tagger.operations import sigmoid
from fastwsd.tagger.quantized import Float32s, Integers
from fastwsd.tagger.results import DIGITS
from fastwsd.tagger.scoring import Scorer
from fastwsd.tagger.words import Case

CLOSE = 0.3  # Of the likeliest reading's probability.


class DecodedMatch(NamedTuple):
    """The senses of one match of one passage, likeliest first."""

    passage: int
    match: int
    senses: list[int]
    scores: list[float]
    listed: float  # The probability that WordNet has its sense, which the scores include.


class Decoder:
    def __init__(self, model: TaggerModel, runtime: Runtime) -> None:
        self.model, self.lexicon, self.runtime = model, model.lexicon, runtime
        self.scorer, self.matcher = Scorer(model, runtime), LexiconMatcher(self.lexicon)
        self.sense_case_biases = model.part("head")["sense_case_biases"].astype(np.float32)
        coverage, new = model.part("coverage"), model.part("new")
        self.coverage = Coverage.of(coverage, self.lexicon) if coverage else None
        self.new_senses = NewSenses(new) if new else None

    def decode(self, group: Sequence[MatchedPassage], vectors: Float32s) -> Iterator[DecodedMatch]:
        """Verdicts in the order of the passages and their matches, from `Scorer.encode`'s rows."""
        spans = stack_spans(group)
        contexts, meanings, worth, readings = self.scorer.score(vectors, spans)
        obey_hints(group, spans, readings, self.lexicon)
        entries = spans.likeliest_entries(readings)
        counts = [len(passage.matches) for passage in group]
        is_given = np.repeat([passage.is_given for passage in group], counts)
        if self.coverage:
            worth = self.coverage.revised_worth(spans, worth, entries, meanings)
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
        listed = np.ones(len(rows))
        if self.coverage:
            listed = sigmoid(self.coverage.listed(entries, meanings[rows]))
        sections = np.array([passage.section for passage in group])[owners]
        words = 2 * (sections * len(self.lexicon.entry_pos) + entries) + is_name
        groups = np.unique(words, return_inverse=True)[1]
        share_evidence(scores, bounds, groups, contexts, self.model.setting("sharing"))

        shares = listed * np.where(is_given, 1, worth)[rows] * readings[rows, columns]
        scores *= shares.repeat(np.diff(bounds))
        places = rows - (np.cumsum(counts) - counts)[owners]
        return _verdicts(rows, np.stack([owners, places], axis=1), senses, scores, bounds, listed)

    def rivals(
        self, group: Sequence[MatchedPassage], words: list[list[int]], vectors: Float32s
    ) -> list[dict[int, Rival]]:
        """What new senses make of some `words` of each passage."""
        if not (self.new_senses and any(words)):
            return [{} for _ in group]
        starts = accumulate((len(passage.forms) for passage in group), initial=0)
        rows = [start + word for start, own in zip(starts, words, strict=False) for word in own]
        forms = [one.forms[word] for one, own in zip(group, words, strict=True) for word in own]
        x = standardised(self.scorer.head, vectors[rows]).astype(np.float32)
        rivals = self.new_senses.weigh(forms, x)
        return [dict(zip(own, rivals, strict=False)) for own in words]

    def _weigh(
        self, entries: Integers, contexts: Float32s, cases: Integers, is_name: NDArray[np.bool_]
    ) -> tuple[Integers, Float32s, Integers]:
        """Each entry's senses and their probabilities, end to end, and the bounds between them."""
        lexicon = self.lexicon
        senses, owners, bounds = lexicon.senses_of(entries)
        written = lexicon.sense_cases[senses]
        logits = self.sense_case_biases[cases[owners], written]
        ambiguous = np.flatnonzero(np.diff(bounds)[owners] > 1)
        candidates = np.searchsorted(lexicon.ambiguous_senses, senses[ambiguous])
        logits[ambiguous] += self.model.senses.match(candidates, contexts, owners[ambiguous])
        logits[is_name[owners] & (written == Case.LOWER)] = -np.inf
        odds: Float32s = np.exp(logits - np.maximum.reduceat(logits, bounds[:-1])[owners])
        return senses, odds / np.add.reduceat(odds, bounds[:-1])[owners], bounds


def _verdicts(
    rows: Integers,
    addresses: Integers,
    senses: Integers,
    scores: Float32s,
    bounds: Integers,
    listed: Any,
) -> Iterator[DecodedMatch]:
    """For each span in `rows`, rank the senses of the reading that has its likeliest sense."""
    order = np.lexsort((-scores, np.arange(len(rows)).repeat(np.diff(bounds))))
    best_first = np.lexsort((-scores[order][bounds[:-1]], rows))
    winners = best_first[np.unique(rows[best_first], return_index=True)[1]]
    ranked, shares = senses[order].tolist(), scores[order].astype(float).round(DIGITS).tolist()
    table = np.column_stack([addresses, bounds[:-1], bounds[1:]])
    for (passage, match, low, high), share in zip(
        table[winners].tolist(), listed[winners].tolist(), strict=True
    ):
        yield DecodedMatch(passage, match, ranked[low:high], shares[low:high], share)
