"""The small network between the encoder's word vectors and the tagger's decisions."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fastwsd.tagger.batch import EDGE, NO_READING, SHAPE_KINDS
from fastwsd.tagger.lexicon import POS, Lexicon
from fastwsd.tagger.words import Case

KINDS = 1 + 2 * len(POS)  # No sense, or a part of speech with or without inflection.
WRITTEN_CASES = 3
DROPOUT = 0.15


class Head(nn.Module):
    """Gives each span a context vector, and a logit for no sense and for each of its readings."""

    centre: Tensor
    scale: Tensor
    sharpness: Tensor
    entry_pos: Tensor
    entry_cases: Tensor

    def __init__(self, lexicon: Lexicon, width: int, hidden: int, dimensions: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(DROPOUT)
        self.direct = nn.Linear(width, KINDS + dimensions)
        self.expand = nn.Linear(width, hidden)
        self.contract = nn.Linear(hidden, KINDS + dimensions)
        self.shapes = nn.Parameter(torch.zeros(SHAPE_KINDS, hidden))
        self.reading_biases = nn.Parameter(torch.zeros(2 * len(lexicon.entry_pos)))
        # How well a word's case suits the way WordNet writes an entry, and a sense.
        self.entry_case_biases = nn.Parameter(torch.zeros(len(Case), 1 << WRITTEN_CASES))
        self.sense_case_biases = nn.Parameter(torch.zeros(len(Case), WRITTEN_CASES))
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.register_buffer("sharpness", torch.ones(1))
        for name in ("entry_pos", "entry_cases"):
            self.register_buffer(
                name, torch.tensor(getattr(lexicon, name)).long(), persistent=False
            )

    def forward(self, vectors: Tensor, shapes: Tensor, readings: Tensor) -> tuple[Tensor, Tensor]:
        """`vectors` holds the mean of each span's first and last word."""
        x = self.dropout((vectors - self.centre) * self.scale)
        shape = functional.one_hot(shapes, EDGE + 1).flatten(1).to(x) @ self.shapes
        hidden = self.dropout(functional.gelu(self.expand(x) + shape))
        output = (self.direct(x) + self.contract(hidden)).to(x)

        entries = readings // 2
        kinds = output.gather(1, 1 + 2 * self.entry_pos[entries] + readings % 2)
        cases = functional.one_hot(shapes[:, 0], len(Case)).to(x) @ self.entry_case_biases
        # Dropping biases teaches the rest to judge entries that training never shows.
        biases = functional.dropout(self.reading_biases, 0.5, self.training)
        biases = biases.gather(0, readings.clamp(min=0).flatten()).view_as(readings)
        logits = kinds + biases + cases.gather(1, self.entry_cases[entries])
        logits = logits.masked_fill(readings == NO_READING, -torch.inf)
        return output[:, KINDS:], self.sharpness * torch.cat([output[:, :1], logits], dim=1)
