"""Revises the head's readings by what fully tagged text shows.

The head learns from every corpus, but most tag only some words and never say what is no
expression. Left to itself it sees too many verbs, and an idiom in every "one step".
"""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fastwsd.tagger.batch import EDGE, NO_READING, SHAPE_KINDS, Joint, SpanBatch
from fastwsd.tagger.head import DROPOUT, KINDS, WRITTEN_CASES
from fastwsd.tagger.lexicon import Lexicon
from fastwsd.tagger.model_file import Integers

HIDDEN = 64
WORD_BUCKETS = 2048
VECTOR_WEIGHT = 0.06  # With more, it learns its corpus by heart and fails on unfamiliar text.
WON, LOST, SENSELESS = OUTCOMES = range(3)  # What became of a reading where it was possible.
NUMBERS = len(OUTCOMES) + 3
MOST_SENSE_GRADES = 8
TRAIT_KINDS = (KINDS, 1 << WRITTEN_CASES, MOST_SENSE_GRADES, 4, 100)


class RerankerFeatures(NamedTuple):
    """What the reranker sees of each span, and of each of its readings."""

    ends: Tensor  # The standardised vectors of the first and the last word.
    shapes: Tensor
    joints: Tensor
    neighbors: Tensor
    readings: Tensor
    traits: Tensor
    logits: Tensor  # The head's.

    @classmethod
    def gather(cls, spans: SpanBatch, ends: Tensor, logits: Tensor, lexicon: Lexicon) -> Self:
        buckets = spans.neighbors % WORD_BUCKETS + [0, WORD_BUCKETS]
        traits = _traits(spans.readings, lexicon)
        arrays = spans.shapes, spans.joints, buckets, spans.readings, traits
        shapes, joints, neighbors, readings, marks = map(torch.from_numpy, arrays)
        return cls(ends, shapes, joints, neighbors, readings, marks, logits)


def _traits(readings: Integers, lexicon: Lexicon) -> Integers:
    """Kind, cases, number of senses, spelling and lexicographer file, numbered end to end."""
    distinct, places = np.unique(readings.clip(0), return_inverse=True)
    entries = distinct // 2
    keys = [lexicon.keys[sense].split("%") for sense in lexicon.first_senses[entries].tolist()]
    columns = [
        1 + 2 * lexicon.entry_pos[entries] + distinct % 2,
        lexicon.entry_cases[entries],
        np.minimum(1.5 * np.log2(lexicon.sense_counts[entries]), MOST_SENSE_GRADES - 1),
        [("-" in lemma) + 2 * ("_" in lemma) for lemma, _ in keys],
        [int(tail[2:4]) for _, tail in keys],
    ]
    traits = np.stack(columns, axis=1).astype(np.int64) + np.cumsum([0, *TRAIT_KINDS[:-1]])
    return traits[places.reshape(readings.shape)]


def look_up(tallies: Tensor, readings: Tensor) -> Tensor:
    """Each reading's outcomes, and the wins of the same entry's other reading."""
    return torch.cat([tallies[readings], tallies[readings ^ 1, WON, None]], dim=-1)


class Reranker(nn.Module):
    """Adds a correction to each of the head's logits. Untrained, it adds nothing."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ends = nn.Linear(2 * width, HIDDEN, bias=False)
        self.shape = nn.Linear(SHAPE_KINDS + len(Joint), 2 * HIDDEN)
        # Model files store the weight under this spelling.
        self.neighbours = nn.Parameter(torch.zeros(2 * WORD_BUCKETS, HIDDEN))
        self.setting = nn.Linear(HIDDEN, HIDDEN)
        self.traits = nn.Parameter(torch.randn(sum(TRAIT_KINDS), HIDDEN) / 16)
        self.numbers = nn.Linear(NUMBERS, HIDDEN)
        self.by_kind = nn.Linear(HIDDEN, KINDS)
        self.by_reading = nn.Linear(HIDDEN + NUMBERS, 1)
        for parameter in (*self.by_kind.parameters(), *self.by_reading.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, clues: RerankerFeatures, outcomes: Tensor) -> Tensor:
        """`outcomes` is what `look_up` gives for the readings."""
        ends, shapes, joints, neighbors, readings, traits, logits = clues
        marks = functional.one_hot(shapes, EDGE + 1).flatten(1)
        marks = torch.cat([marks, functional.one_hot(joints, len(Joint))], dim=1).to(logits)
        around, direct = self.shape(marks).split(HIDDEN, dim=1)
        around = around + VECTOR_WEIGHT * self.ends(ends.flatten(1).to(logits))
        around = (around + functional.embedding_bag(neighbors, self.neighbours, mode="sum")).relu()
        around = functional.dropout(around, DROPOUT, self.training)
        by_kind = self.by_kind(around)

        rows, columns = places = torch.nonzero(readings != NO_READING, as_tuple=True)
        total = logits[:, 1:].logsumexp(1)[rows]
        odds = torch.stack([logits[rows, 1 + columns] - total, total - logits[rows, 0]], dim=1)
        numbers = torch.cat([outcomes[places].to(logits).log1p(), odds], dim=1) / 2
        hidden = functional.embedding_bag(traits[places], self.traits, mode="sum")
        hidden = (hidden + self.numbers(numbers) + (self.setting(around) + direct)[rows]).relu()
        by_reading = self.by_reading(torch.cat([hidden, numbers], dim=1))[:, 0]

        changes = by_kind.gather(1, traits[:, :, 0]).index_put(places, by_reading, accumulate=True)
        return logits + torch.cat([by_kind[:, :1], changes], dim=1)
