"""Whether WordNet has a sense for a use at all.

The head only ranks an entry's senses, so that a lone sense always wins. Here a use's *meaning*
lies in one space with all synsets, and its *fit* to a sense can be low for every one listed.
"""

from typing import NamedTuple, Self

import numpy as np

from fastwsd.tagger.batch import Joint, SpanBatch
from fastwsd.tagger.head import DROPOUT
from fastwsd.tagger.lexicon import POS, Lexicon
from fastwsd.tagger.operations import NUMPY, Array, Operations, Weights, linear, linear_shapes
from fastwsd.tagger.quantized import Float32s, Integers, QuantizedVectors

FEATURES = 4
DOUBTFUL, LEAST_FOR_PHRASE = (0.1, 0.9), 0.01  # Of `worth`. Beyond these, no fit would matter.
# Logits. Annotators often skip a word, or split a compound, that WordNet does list.
USUAL_LISTED, MOST_FOR_WORD, MOST_FOR_COMPOUND = 2.3, 1.0, 2.0
SHAPES = {
    **linear_shapes("direct", "width", "meaning"),
    **linear_shapes("expand", "width", "meaning_hidden"),
    **linear_shapes("contract", "meaning_hidden", "meaning"),
    "levels": "uint8 synsets meaning_bytes",
    "steps": "float16 synsets",
    "biases": "float16 synsets",
    "listed": f"float16 {FEATURES}",
}


def meanings_of(weights: Weights, x: Array, ops: Operations = NUMPY) -> Array:
    """For standardised vectors: a unit vector, and after it the logit of an ordinary use."""
    x = ops.dropout(x, DROPOUT)
    hidden = ops.dropout(ops.gelu(linear(weights, "expand", x)), DROPOUT)
    output = linear(weights, "direct", x) + linear(weights, "contract", hidden)
    vectors = output[:, :-1]
    return ops.side_by_side([vectors / (vectors**2).sum(1)[:, None] ** 0.5, output[:, -1:]])


class Coverage(NamedTuple):
    lexicon: Lexicon
    synsets: QuantizedVectors
    listed_weights: Float32s

    @classmethod
    def of(cls, arrays: Weights, lexicon: Lexicon) -> Self:
        return cls(lexicon, QuantizedVectors.among(arrays), arrays["listed"].astype(np.float32))

    def features(self, entries: Integers, meanings: Float32s) -> Float32s:
        """What `listed` weighs: the best fit, how ordinary the use is, and the count of senses."""
        senses, owners, bounds = self.lexicon.senses_of(entries)
        fits = self.synsets.match(self.lexicon.synsets[senses], meanings[:, :-1], owners)
        best = np.maximum.reduceat(fits, bounds[:-1])
        return np.column_stack([best, meanings[:, -1], np.log(np.diff(bounds)), np.ones(len(best))])

    def listed(self, entries: Integers, meanings: Float32s) -> Float32s:
        """For each use, the logit that its entry has the right sense."""
        return (self.features(entries, meanings) * self.listed_weights).sum(axis=1)

    def revised_worth(
        self, spans: SpanBatch, worth: Float32s, entries: Integers, meanings: Float32s
    ) -> Float32s:
        """`worth`, raised where a sense fits well, and lowered for a literal phrase."""
        is_word, is_phrase = spans.joints == Joint.NONE, spans.joints == Joint.SPACE
        is_doubtful = (worth > DOUBTFUL[0]) & (worth < DOUBTFUL[1])
        rows = np.flatnonzero((is_word & is_doubtful) | (is_phrase & (worth > LEAST_FOR_PHRASE)))
        if len(rows):
            is_noun = self.lexicon.entry_pos[entries[rows]] == POS.index("n")
            is_long = np.diff(spans.words[rows])[:, 0] > 1
            most = np.where(is_word[rows], MOST_FOR_WORD, MOST_FOR_COMPOUND * (is_noun | is_long))
            shifts = self.listed(entries[rows], meanings[rows]) - USUAL_LISTED
            odds = worth[rows] * np.exp(shifts.clip(np.where(is_word[rows], 0, -np.inf), most))
            worth = worth.copy()
            worth[rows] = odds / (odds + 1 - worth[rows])
        return worth
