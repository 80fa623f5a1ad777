"""Common senses that are newer than WordNet, from the bundled glossary.

Training turns each sense's examples into one vector, so that tagging needs no second encoder.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from fastwsd._utils.array_checks import Arrays, check_range, ensure
from fastwsd.tagger.lexicon import POS, unpack_lines
from fastwsd.tagger.quantized import Float32s, QuantizedVectors
from fastwsd.tagger.words import Case, Words

GLOSSARY = Path(__file__).parents[1] / "models" / "new-senses.csv"
PREFIX = "new:"
SHAPES = {
    "forms": "uint8 form_bytes",
    "form_senses": "int32 forms 2",  # The first, and the one after the last.
    "senses": "uint8 sense_bytes",
    "levels": "uint8 new_senses half_width",
    "steps": "float16 new_senses",
    "biases": "float16 new_senses",
}


class NewSense(NamedTuple):
    lemma: str
    pos: str
    name: str
    definition: str

    @property
    def key(self) -> str:
        return f"{PREFIX}{self.lemma}.{self.pos}.{self.name}"


class Rival(NamedTuple):
    """A use's likeliest new sense, its probability, and the probability that is left to WordNet."""

    sense: NewSense
    score: float
    left: float

    def given(self, listed: float) -> Self:
        """The same, once it is known how likely WordNet is to have the use's sense."""
        factor = (1 - listed + 1e-6) / (listed + 1e-6)
        total = self.left + factor * (1 - self.left)
        return self._replace(score=factor * self.score / total, left=self.left / total)


class NewSenses:
    def __init__(self, arrays: Arrays) -> None:
        bounds = arrays["form_senses"].tolist()
        self.forms = dict(zip(unpack_lines(arrays["forms"]), bounds, strict=True))
        self.senses = [NewSense(*line.split("\t")) for line in unpack_lines(arrays["senses"])]
        self.vectors = QuantizedVectors.among(arrays)

    def words_in(self, words: Words) -> list[int]:
        """Those that may have a new sense. A capital within a sentence makes a name."""
        found = (n for n, form in enumerate(words.forms) if form.lower() in self.forms)
        return [n for n in found if words.cases[n] != Case.TITLE]

    def weigh(self, forms: Sequence[str], x: Float32s) -> Iterator[Rival]:
        """For uses of these forms, whose standardised vectors are `x`."""
        firsts, ends = np.array([self.forms[form.lower()] for form in forms]).T
        table = firsts[:, None] + np.arange((ends - firsts).max())
        places = np.nonzero(table < ends[:, None])
        odds = np.zeros(table.shape)
        odds[places] = np.exp(self.vectors.match(table[places], x, places[0]).clip(max=30))
        totals = 1 + odds.sum(axis=1)
        best = [self.senses[sense] for sense in firsts + odds.argmax(axis=1)]
        return map(
            Rival, best, (odds.max(axis=1) / totals).tolist(), (1 / totals).tolist(), strict=True
        )


def check(arrays: Arrays, width: int) -> None:
    senses = NewSenses(arrays).senses
    ensure(len(senses) == len(arrays["steps"]) and 2 * arrays["levels"].shape[1] == width, "new")
    ensure(all(sense.pos in POS for sense in senses), "new/senses")
    ensure((np.diff(arrays["form_senses"]) > 0).all(), "new/form_senses")
    check_range(arrays, "form_senses", low=0, below=len(senses) + 1)
