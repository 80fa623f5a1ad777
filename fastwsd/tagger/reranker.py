"""Revises the head's readings by what fully tagged text shows.

The head learns from every corpus, but most tag only some words and never say what is no
expression. Left to itself it sees too many verbs, and an idiom in every "one step".
"""

from typing import NamedTuple, Self

import numpy as np

from fastwsd.tagger.batch import EDGE, NO_READING, SHAPE_KINDS, Joint, SpanBatch
from fastwsd.tagger.head import DROPOUT, KINDS, WRITTEN_CASES
from fastwsd.tagger.lexicon import Lexicon
from fastwsd.tagger.operations import NUMPY, Array, Operations, Weights, linear, linear_shapes
from fastwsd.tagger.quantized import Integers

HIDDEN = 64
WORD_BUCKETS = 2048
VECTOR_WEIGHT = 0.06  # With more, it learns its corpus by heart and fails on unfamiliar text.
WON, LOST, SENSELESS = OUTCOMES = range(3)  # What became of a reading where it was possible.
NUMBERS = len(OUTCOMES) + 3
MOST_SENSE_GRADES = 8
TRAIT_KINDS = (KINDS, 1 << WRITTEN_CASES, MOST_SENSE_GRADES, 4, 100)
SHAPES = {
    "ends.weight": f"float16 {HIDDEN} ends",
    **linear_shapes("shape", SHAPE_KINDS + len(Joint), 2 * HIDDEN),
    "neighbours": f"float16 {2 * WORD_BUCKETS} {HIDDEN}",
    **linear_shapes("setting", HIDDEN, HIDDEN),
    "traits": f"float16 {sum(TRAIT_KINDS)} {HIDDEN}",
    **linear_shapes("numbers", NUMBERS, HIDDEN),
    **linear_shapes("by_kind", HIDDEN, KINDS),
    **linear_shapes("by_reading", HIDDEN + NUMBERS, 1),
}


class RerankerFeatures(NamedTuple):
    """What the reranker sees of each span, and of each of its readings."""

    ends: Array  # The standardised vectors of the first and the last word.
    shapes: Array
    joints: Array
    neighbors: Array
    readings: Array
    traits: Array
    logits: Array  # The head's.

    @classmethod
    def gather(cls, spans: SpanBatch, ends: Array, logits: Array, lexicon: Lexicon) -> Self:
        buckets = spans.neighbors % WORD_BUCKETS + [0, WORD_BUCKETS]
        traits = _traits(spans.readings, lexicon)
        return cls(ends, spans.shapes, spans.joints, buckets, spans.readings, traits, logits)


def _traits(readings: Integers, lexicon: Lexicon) -> Integers:
    """Kind, cases, number of senses, spelling and lexicographer file, numbered end to end."""
    distinct, places = np.unique(readings.clip(0), return_inverse=True)
    entries = distinct // 2
    keys = [lexicon.keys[sense].split("%") for sense in lexicon.first_senses[entries].tolist()]
    columns: list[Array] = [
        1 + 2 * lexicon.entry_pos[entries] + distinct % 2,
        lexicon.entry_cases[entries],
        np.minimum(1.5 * np.log2(lexicon.sense_counts[entries]), MOST_SENSE_GRADES - 1),
        [("-" in lemma) + 2 * ("_" in lemma) for lemma, _ in keys],
        [int(tail[2:4]) for _, tail in keys],
    ]
    traits = np.stack(columns, axis=1).astype(np.int64) + np.cumsum([0, *TRAIT_KINDS[:-1]])
    return traits[places.reshape(readings.shape)]


def look_up(tallies: Array, readings: Integers) -> Array:
    """Each reading's outcomes, and the wins of the same entry's other reading."""
    return np.concatenate([tallies[readings], tallies[readings ^ 1, WON, None]], -1, dtype=float)


def rerank(
    weights: Weights, clues: RerankerFeatures, log_outcomes: Array, ops: Operations = NUMPY
) -> Array:
    """The head's logits, corrected. `log_outcomes` is log(1 + what `look_up` gives)."""
    ends, shapes, joints, neighbors, readings, traits, logits = clues
    marks = ops.one_hot(shapes, EDGE + 1).reshape(-1, SHAPE_KINDS)
    marks = linear(weights, "shape", ops.side_by_side([marks, ops.one_hot(joints, len(Joint))]))
    around, direct = marks[:, :HIDDEN], marks[:, HIDDEN:]
    around = around + VECTOR_WEIGHT * linear(weights, "ends", ends.reshape(len(ends), -1))
    around = (around + ops.rows(weights["neighbours"], neighbors).sum(1)).clip(0)
    around = ops.dropout(around, DROPOUT)
    by_kind = linear(weights, "by_kind", around)

    rows, columns = places = ops.nonzero(readings != NO_READING)
    total = ops.log_sum_exp(logits[:, 1:])[rows, None]
    odds = logits[rows, 1 + columns][:, None] - total, total - logits[rows, :1]
    numbers = ops.side_by_side([log_outcomes[places], *odds]) / 2
    hidden = ops.rows(weights["traits"], traits[places]).sum(1)
    setting = ops.rows(linear(weights, "setting", around) + direct, rows)
    hidden = (hidden + linear(weights, "numbers", numbers) + setting).clip(0)

    changes = ops.columns(by_kind, traits[:, :, 0])
    changes[places] += linear(weights, "by_reading", ops.side_by_side([hidden, numbers]))[:, 0]
    return logits + ops.side_by_side([by_kind[:, :1], changes])
