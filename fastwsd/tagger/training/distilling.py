"""Teaches a small encoder to answer as a finished tagger does, on text without labels.

The student keeps its teacher's sense vectors, and learns to give their contexts.
"""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import sdpa_kernel

from fastwsd._utils.progress import progress
from fastwsd.encoders.transformer.network import GPU_ATTENTION, EncoderNetwork
from fastwsd.tagger.batch import NO_READING, MatchedPassage
from fastwsd.tagger.head import standardised
from fastwsd.tagger.model_file import TaggerModel
from fastwsd.tagger.training.examples import TrainingExample
from fastwsd.tagger.training.fitting import READING_WEIGHT, tune
from fastwsd.tagger.training.network import Batch, ContextNetwork, Head

SENSES_TAUGHT, MOST_READINGS = 8, 12
TEMPERATURE = 1.5
CONTRASTS = 4  # Draws for each example.
LINKS = ("and", "with", "in", "at", "on", "after", "near", "for", "of", "to", "by", "from", "as")
VECTOR_WEIGHT = 0.5  # Of the encoder's own vector, which other uses of the encoder need.


class Targets(NamedTuple):
    """The teacher's answers, a row for each span."""

    vectors: Tensor  # Standardised.
    readings: Tensor  # Logits, of no sense first.
    senses: Tensor  # The likeliest reading's likeliest, as places in `Lexicon.ambiguous_senses`.
    sense_logits: Tensor


class Teacher(nn.Module):
    senses: Tensor
    biases: Tensor
    counts: Tensor
    firsts: Tensor

    def __init__(self, model: TaggerModel, encoder: EncoderNetwork) -> None:
        super().__init__()
        lexicon, self.encoder = model.lexicon, encoder
        sizes = (model.about["recipe"][name] for name in ("hidden", "dimensions"))
        self.head = Head(lexicon, encoder.width, *sizes)
        self.head.load_state_dict({k: torch.tensor(a) for k, a in model.part("head").items()})
        tables = {
            "senses": model.senses.vectors(np.arange(len(lexicon.ambiguous_senses))),
            "biases": model.senses.biases.astype(np.float32),
            "counts": lexicon.sense_counts * (lexicon.sense_counts > 1),
            "firsts": np.searchsorted(lexicon.ambiguous_senses, lexicon.first_senses),
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.from_numpy(table))

    def logits(self, contexts: Tensor, senses: Tensor) -> Tensor:
        return (self.senses[senses] * contexts[:, None].float()).sum(2) + self.biases[senses]

    @torch.no_grad()
    @sdpa_kernel(GPU_ATTENTION)
    def answer(self, batches: list[Batch]) -> Targets:
        device, total = self.senses.device, sum(len(batch.numbers) for batch in batches)
        widths = self.encoder.width, 1 + MOST_READINGS, SENSES_TAUGHT, SENSES_TAUGHT
        types = torch.half, torch.half, torch.long, torch.half
        shapes = zip(widths, types, strict=True)
        targets = Targets(*(torch.empty(total, n, dtype=kind, device=device) for n, kind in shapes))
        with progress("Asking the teacher", len(batches)) as advance:
            for batch in (_padded(batch.to(device)) for batch in batches):
                for table, part in zip(targets, self.eval()._answer(batch), strict=True):
                    table[batch.numbers] = part.to(table)
                advance(1)
        return targets

    def _answer(self, batch: Batch) -> Targets:
        vectors = batch.span_vectors(self.encoder)
        contexts, readings = self.head(vectors, batch)
        entries = batch.readings.gather(1, readings[:, 1:].argmax(1, keepdim=True)) // 2
        ranks = torch.arange(max(SENSES_TAUGHT, int(self.counts.max())), device=entries.device)
        exists = ranks < self.counts[entries]
        senses = (self.firsts[entries] + ranks) * exists
        logits, best = self.logits(contexts, senses).where(exists, -torch.inf).topk(SENSES_TAUGHT)
        vectors = standardised(self.head.weights, vectors)
        return Targets(vectors, readings, senses.gather(1, best), logits)


def distil(
    student: ContextNetwork, teacher: Teacher, targets: Targets, batches: list[Batch], epochs: int
) -> None:
    to_teacher = nn.Linear(student.encoder.width, teacher.encoder.width).to(teacher.senses.device)
    student.add_module("to_teacher", to_teacher)
    biases = student.head.weights["sense_case_biases"]
    biases.requires_grad_(False).copy_(teacher.head.weights["sense_case_biases"].detach())

    def loss_of(batch: Batch) -> Tensor:
        batch, wanted = _padded(batch), Targets(*(table[batch.numbers] for table in targets))
        vectors = batch.span_vectors(student.encoder)
        contexts, readings = student.head(vectors, batch)
        # Words without a sense matter little to the rest.
        worth = 1 - wanted.readings.float().softmax(1)[:, 0]
        errors = to_teacher(standardised(student.head.weights, vectors)).float() - wanted.vectors
        senses = _cross_entropy(teacher.logits(contexts, wanted.senses), wanted.sense_logits)
        loss = worth * (senses + VECTOR_WEIGHT * errors.square().mean(1))
        return (loss + READING_WEIGHT * _cross_entropy(readings, wanted.readings)).mean()

    tune(student, batches, loss_of, epochs)


def contrasts(examples: Iterable[TrainingExample], seed: int) -> Iterator[TrainingExample]:
    """Short examples, each followed by one that has its tagged word in another sense."""
    draw, by_word = random.Random(seed), defaultdict(list)
    for example in examples:
        match = example.passage.matches[0]
        by_word[example.passage.forms[match.first].lower().removesuffix("s")].append(example)
    for own in by_word.values():
        for one, other in ((one, draw.choice(own)) for one in CONTRASTS * own):
            if one.senses[0] != other.senses[0]:
                yield from (one, other)


def in_one_clause(halves: list[TrainingExample], seed: int) -> Iterator[TrainingExample]:
    """The student reads together what the teacher read apart, or it would give both one sense."""
    draw = random.Random(seed)
    for one, other in zip(halves[::2], halves[1::2], strict=True):
        left, right, link = one.passage, other.passage, draw.choice(LINKS)
        shift = len(left.forms) + 1
        moved = [m._replace(first=m.first + shift, last=m.last + shift) for m in right.matches]
        passage = MatchedPassage(
            [*left.forms, link, *right.forms],
            [*left.cases, left.cases[-1], *right.cases],
            left.matches + moved,
        )
        yield TrainingExample(passage, one.columns + other.columns, one.senses + other.senses)


def _padded(batch: Batch) -> Batch:
    padding = 0, MOST_READINGS - batch.readings.shape[1]
    return batch._replace(readings=functional.pad(batch.readings, padding, value=NO_READING))


def _cross_entropy(logits: Tensor, wanted: Tensor) -> Tensor:
    """Of each row, among the columns that are possible. It is 0 if none is."""
    possible = wanted.isfinite()
    ours, theirs = (x.float().where(possible, -1e4) / TEMPERATURE for x in (logits, wanted))
    return -(TEMPERATURE**2) * (possible * theirs.softmax(1) * ours.log_softmax(1)).sum(1)
