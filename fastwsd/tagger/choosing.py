"""The decisions that weigh matches against each other."""

from collections.abc import Sequence
from itertools import pairwise
from string import ascii_lowercase

import numpy as np
from numpy.typing import NDArray

from fastwsd.tagger.batch import NO_READING, Joint, MatchedPassage, SpanBatch
from fastwsd.tagger.lexicon import POS, Lexicon
from fastwsd.tagger.matching import BEFORE_NOT
from fastwsd.tagger.quantized import Float32s, Integers
from fastwsd.tagger.words import Case

# The least probability of having a sense at all, by the kind of span.
LEAST_FOR_WORD = 0.05  # Annotators skip words, so one needs little.
LEAST_FOR_KNOWN_NAME = 0.1  # "Paris", which WordNet has as a name only.
LEAST_FOR_SUSPECT = 0.3  # "Baker" may be anyone's name.
LEAST_FOR_CAPITALISED = 0.55  # "Apple" within a sentence, which WordNet has in lower case only.
LEAST_FOR_UNMISTAKABLE = 0.2  # A full name, or an expression of four words or more.
LEAST_FOR_GRAMMATICAL = 0.4
LEAST_FOR_AUXILIARY = 0.55
LEAST_FOR_SPLIT = 0.6  # "pick it up"
LEAST_FOR_CONTRACTION = 0.9  # "cant", typed without its apostrophe
LEAST_WITHOUT_CAPITALS = 0.97  # "a long island", which WordNet has as a name only.
LEAST_BEFORE_IT = 0.95  # "do it" is seldom the idiom.
ODDS_PER_PART = 2  # What an expression needs for each word with a sense that it would hide.
AUXILIARY = (
    "am are be been being is was were do does did had has have having can may might must will"
)
GRAMMATICAL = (
    "about above across after against along around as before behind below between beyond but by "
    "despite down in inside like near off on out outside over past plus since so though through "
    "till under up while within all another any both each either every neither no nothing one "
    "some there whatever why yes yet 's 'm 're ’s ’m ’re"
)
LEAST_BY_FORM = {
    **dict.fromkeys([*GRAMMATICAL.split(), *ascii_lowercase], LEAST_FOR_GRAMMATICAL),
    **dict.fromkeys([*AUXILIARY.split(), *BEFORE_NOT], LEAST_FOR_AUXILIARY),
    **dict.fromkeys(["cant", "wont"], LEAST_FOR_CONTRACTION),
}
ARTICLES = {"a", "an", "the"}  # After one, "can" and "will" are nouns like any other.


def obey_hints(
    group: Sequence[MatchedPassage], spans: SpanBatch, readings: Float32s, lexicon: Lexicon
) -> None:
    """Give all of a hinted span's probability to the readings that suit the hint, in place."""
    hints = [match.pos for passage in group for match in passage.matches]
    rows = [row for row, pos in enumerate(hints) if pos]
    wanted = np.array([POS.index(hints[row]) for row in rows])
    offered = spans.readings[rows]
    suits = (offered != NO_READING) & (lexicon.entry_pos[offered // 2] == wanted[:, None])
    kept = suits * readings[rows].clip(1e-20)
    readings[rows] = kept / kept.sum(1, keepdims=True)


def least_worth(
    group: Sequence[MatchedPassage],
    spans: SpanBatch,
    worth: Float32s,
    entries: Integers,
    lexicon: Lexicon,
) -> NDArray[np.float64]:
    """How sure of a sense the tagger must be for each span, given its likeliest entry."""
    first, last = spans.words.T
    forms = [form.lower() for passage in group for form in passage.forms]
    pairs = pairwise(["", *forms])
    by_form = np.array([0 if a in ARTICLES else LEAST_BY_FORM.get(b, 0.0) for a, b in pairs])[first]
    ends_in_it = np.array([form == "it" for form in forms])[last]
    is_lettered = np.array([len(form) == 1 for form in forms])[last]  # vitamin D
    is_word, case = first == last, spans.shapes[:, 0]
    alone = np.zeros(len(forms))
    alone[first[is_word]] = worth[is_word]
    odds = ODDS_PER_PART * np.maximum(alone[first] + alone[last], 0.5)

    has_capital = (case != Case.LOWER) & (case != Case.UNKNOWN)
    is_lower = (spans.shapes[:, :2] == Case.LOWER).all(axis=1)
    is_noun = lexicon.entry_pos[entries] == POS.index("n")
    can_be_name = lexicon.entry_cases[entries] != 1 << Case.LOWER
    can_be_common = lexicon.entry_cases[entries] & 1 << Case.LOWER > 0
    rules = [
        (spans.joints == Joint.SPLIT, LEAST_FOR_SPLIT),
        (~is_word & ends_in_it, LEAST_BEFORE_IT),
        (~is_word & is_lettered & (spans.shapes[:, 1] == Case.TITLE), LEAST_FOR_UNMISTAKABLE),
        (~is_word & ~can_be_common & is_lower, LEAST_WITHOUT_CAPITALS),
        ((last - first > 2) | (~is_word & can_be_name & has_capital), LEAST_FOR_UNMISTAKABLE),
        (~is_word, odds / (1 + odds)),
        (by_form > 0, by_form),
        (can_be_common & (case == Case.LOWER), LEAST_FOR_WORD),
        (~can_be_common & has_capital, LEAST_FOR_KNOWN_NAME),
        (~can_be_name & is_noun & (case == Case.TITLE), LEAST_FOR_CAPITALISED),
        (can_be_name | (has_capital & is_noun), LEAST_FOR_SUSPECT),
    ]
    return np.select([span for span, _ in rules], [least for _, least in rules], LEAST_FOR_WORD)


def choose_spans(
    spans: SpanBatch, is_likely: NDArray[np.bool_], is_given: NDArray[np.bool_]
) -> Integers:
    """The given spans, and from left to right the longest others that probably have a sense."""
    first, last = spans.words.T
    order = np.lexsort((-last, first))
    order = order[(is_likely & ~is_given)[order]]
    chosen, taken = is_given.copy(), set[int]()
    table = np.column_stack([order, spans.words[order], spans.joints[order] == Joint.SPLIT])
    for row, start, end, is_split in table.tolist():
        words = (start, end) if is_split else range(start, end + 1)
        if taken.isdisjoint(words):
            chosen[row] = True
            taken.update(words)
    return np.flatnonzero(chosen)


def share_evidence(
    scores: Float32s, bounds: Integers, groups: Integers, contexts: Float32s, weight: float
) -> None:
    """One step of propagation among the occurrences of a word, as far as their contexts agree.

    Occurrence i has ``scores[bounds[i]:bounds[i + 1]]``, which are changed in place. The others
    count `weight` at most, against 1 for its own.
    """
    units = contexts / np.linalg.norm(contexts, axis=1, keepdims=True)
    ambiguous = np.flatnonzero((np.diff(bounds) > 1) & (np.bincount(groups)[groups] > 1))
    order = ambiguous[np.argsort(groups[ambiguous], kind="stable")]
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(order) else ():
        weights = np.maximum(np.einsum("ik,jk->ij", units[rows], units[rows]), 0) ** 4
        np.fill_diagonal(weights, 0)
        weights *= weight / np.maximum(1, weights.sum(1, keepdims=True))
        places = bounds[rows, None] + np.arange(bounds[rows[0] + 1] - bounds[rows[0]])
        mixed = scores[places] + np.einsum("ij,jk->ik", weights, scores[places])
        scores[places] = mixed / mixed.sum(1, keepdims=True)
