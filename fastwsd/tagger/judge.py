"""Runs the model on passages, and decides which matches get which sense."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from fastwsd.encoders import batches, passages
from fastwsd.encoders.runtime import Runtime
from fastwsd.errors import ModelError
from fastwsd.tagger.batch import Passage, Spans, Speller, stack_spans
from fastwsd.tagger.head import Head
from fastwsd.tagger.model_file import Floats, Model
from fastwsd.tagger.words import Case

# The least probability of having a sense at all. Annotators skip words, so a word needs less.
LEAST_FOR_WORD, LEAST_FOR_EXPRESSION = 0.3, 0.5
NEIGHBOURS_WEIGHT = 1.5  # The most that other occurrences count, against 1 for the word's own.

Integers = NDArray[np.int64]


class Verdict(NamedTuple):
    """The senses of one match of one passage, likeliest first."""

    passage: int
    match: int
    senses: list[int]
    scores: list[float]


class Judge:
    def __init__(self, model: Model, runtime: Runtime) -> None:
        self.model, self.lexicon, self.runtime = model, model.lexicon, runtime
        weights = {name: torch.from_numpy(a.astype(np.float32)) for name, a in model.head().items()}
        self.sense_case_biases = weights["sense_case_biases"].numpy()
        sizes = (model.about["recipe"][name] for name in ("hidden", "dimensions"))
        with torch.random.fork_rng([]), batches.torch_threads(1):
            self.head = Head(self.lexicon, runtime.network.width, *sizes).eval()
        self.head.load_state_dict(weights, assign=True)

    def judge(self, group: Sequence[Passage]) -> Iterator[Verdict]:
        """Verdicts in the order of the passages and of their matches."""
        spans = stack_spans(group)
        vectors = self._encode(group, spans)
        # One thread: the head is small, and a team of them here would hang a later fork.
        with torch.inference_mode(), batches.torch_threads(1):
            contexts, logits = self.head(*map(torch.from_numpy, (vectors, *spans[1:])))
            given = logits[:, 1:].softmax(1).numpy()
            worth = 1 - logits.softmax(1)[:, 0].numpy()
        counts = [len(passage.matches) for passage in group]
        owners = np.repeat(np.arange(len(group)), counts)
        is_given = np.repeat([passage.is_given for passage in group], counts)
        worth[is_given] = 1
        rows = _choose_spans(spans.words, worth, is_given)

        readings = spans.readings[rows, given[rows].argmax(1)]
        is_name = np.array([match.is_name for passage in group for match in passage.matches])
        entries, contexts = readings // 2, contexts.numpy()[rows]
        senses, scores, bounds = self._weigh_senses(
            entries, contexts, spans.shapes[rows, 0], is_name[rows]
        )
        sections = np.array([passage.section for passage in group])[owners[rows]]
        groups = np.unique(
            np.stack([sections, entries, is_name[rows]]), axis=1, return_inverse=True
        )[1]
        share_evidence(scores, bounds, groups.ravel(), contexts)
        order = np.lexsort((-scores, np.repeat(np.arange(len(rows)), np.diff(bounds))))
        senses, scores = senses[order], scores[order]
        scores *= np.repeat(worth[rows] * given[rows].max(1), np.diff(bounds))
        places = rows - (np.cumsum(counts) - counts)[owners[rows]]
        ranked, rounded = senses.tolist(), scores.astype(np.float64).round(4).tolist()
        for owner, place, (low, high) in zip(
            owners[rows].tolist(), places.tolist(), pairwise(bounds.tolist()), strict=True
        ):
            yield Verdict(owner, place, ranked[low:high], rounded[low:high])

    def _encode(self, group: Sequence[Passage], spans: Spans) -> Floats:
        """The mean vector of each span's first and last word."""
        inputs, row = [], 0
        for passage, (ids, bounds) in zip(
            group, Speller(self.runtime.splitter).spell(group), strict=True
        ):
            wanted = {word for match in passage.matches for word in match[:2]}
            targets = [passages.Target(row + n, bounds[n], bounds[n + 1]) for n in sorted(wanted)]
            inputs.append(passages.Passage(ids, targets))
            row += len(passage.forms)
        vectors = np.zeros((row, self.runtime.network.width), np.float32)
        for rows, found in batches.run(self.runtime.network, inputs, self.runtime.threads):
            vectors[rows] = found
        if not np.isfinite(vectors).all():
            raise ModelError("The encoder gave infinite or NaN vectors. Use precision 'float32'.")
        return (vectors[spans.words[:, 0]] + vectors[spans.words[:, 1]]) / 2

    def _weigh_senses(
        self, entries: Integers, contexts: Floats, cases: Integers, is_name: NDArray[np.bool_]
    ) -> tuple[Integers, Floats, Integers]:
        """Each entry's senses and their probabilities, end to end, and the bounds between them."""
        lexicon = self.lexicon
        counts = lexicon.sense_counts[entries]
        bounds = np.concatenate([[0], counts.cumsum()])
        owners = np.repeat(np.arange(len(entries)), counts)
        senses = np.arange(bounds[-1]) + (lexicon.first_senses[entries] - bounds[:-1])[owners]
        written = lexicon.sense_cases[senses]
        logits = self.sense_case_biases[cases[owners], written]
        ambiguous = np.flatnonzero(counts[owners] > 1)
        rivals = np.searchsorted(lexicon.rivals, senses[ambiguous])
        logits[ambiguous] += self.model.match(rivals, contexts[owners[ambiguous]])
        logits[is_name[owners] & (written == Case.LOWER)] = -np.inf
        odds = np.exp(logits - np.maximum.reduceat(logits, bounds[:-1])[owners])
        return senses, odds / np.add.reduceat(odds, bounds[:-1])[owners], bounds


def share_evidence(scores: Floats, bounds: Integers, groups: Integers, contexts: Floats) -> None:
    """One step of propagation among the occurrences of a word, as far as their contexts agree.

    Occurrence i has ``scores[bounds[i]:bounds[i + 1]]``, which are changed in place.
    """
    units = contexts / np.linalg.norm(contexts, axis=1, keepdims=True)
    ambiguous = np.flatnonzero((np.diff(bounds) > 1) & (np.bincount(groups)[groups] > 1))
    order = ambiguous[np.argsort(groups[ambiguous], kind="stable")]
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(order) else ():
        weights = np.maximum(np.einsum("ik,jk->ij", units[rows], units[rows]), 0) ** 4
        np.fill_diagonal(weights, 0)
        weights *= NEIGHBOURS_WEIGHT / np.maximum(1, weights.sum(1, keepdims=True))
        places = bounds[rows, None] + np.arange(bounds[rows[0] + 1] - bounds[rows[0]])
        mixed = scores[places] + np.einsum("ij,jk->ik", weights, scores[places])
        scores[places] = mixed / mixed.sum(1, keepdims=True)


def _choose_spans(words: Integers, worth: Floats, is_given: NDArray[np.bool_]) -> Integers:
    """The given spans, and from left to right the longest others that probably have a sense."""
    first, last = words.T
    likely = worth >= np.where(first == last, LEAST_FOR_WORD, LEAST_FOR_EXPRESSION)
    order = np.lexsort((-last, first))
    order = order[(likely & ~is_given)[order]]
    chosen, free = is_given.copy(), 0
    for row, (start, end) in zip(order.tolist(), words[order].tolist(), strict=True):
        if start >= free:
            chosen[row], free = True, end + 1
    return np.flatnonzero(chosen)
