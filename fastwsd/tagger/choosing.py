"""The decisions that weigh matches against each other."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastwsd.tagger.batch import Passage, Spans
from fastwsd.tagger.lexicon import POS, Lexicon
from fastwsd.tagger.model_file import Floats, Integers
from fastwsd.tagger.words import Case

# The least probability of having a sense at all, by the kind of span.
LEAST_FOR_WORD = 0.05  # Annotators skip words, so one needs little.
LEAST_FOR_NAME = 0.35
LEAST_FOR_FULL_NAME = 0.2
LEAST_FOR_EXPRESSION = 0.5
LEAST_FOR_COMPOUND = 0.7  # It takes the place of two words with senses.
LEAST_FOR_GRAMMATICAL = 0.35  # "on", "some"
LEAST_FOR_AUXILIARY = 0.55
LEAST_FOR_SUSPECT = 0.8  # "Apple", which WordNet has in lower case only.
LEAST_BEFORE_IT = 0.95  # "do it" is seldom the idiom.
AUXILIARY = re.compile(
    "am|are|be|been|being|is|was|were|do|does|did|had|has|have|having|can|may|might|must|will|"
    "['’](?:s|m|re)|.*n['’]t"
)
GRAMMATICAL = re.compile(
    "about|above|across|after|against|along|around|as|before|behind|below|between|beyond|but|by|"
    "despite|down|in|inside|like|near|off|on|out|outside|over|past|plus|since|so|though|through|"
    "till|under|up|while|within|all|another|any|both|each|either|every|neither|no|nothing|one|"
    "some|there|whatever|why|yes|yet"
)
NEIGHBOURS_WEIGHT = 1.5  # The most that other occurrences count, against 1 for the word's own.


def least_worth(
    group: Sequence[Passage], spans: Spans, entries: Integers, lexicon: Lexicon
) -> NDArray[np.float64]:
    """How sure of a sense the tagger must be for each span, given its likeliest entry."""
    first, last = spans.words.T
    forms = [form.lower() for passage in group for form in passage.forms]
    auxiliary, grammatical = (
        np.array([pattern.fullmatch(form) is not None for form in forms])
        for pattern in (AUXILIARY, GRAMMATICAL)
    )
    is_it = np.array([form == "it" for form in forms])
    has_capital = ~np.isin(spans.shapes[:, 0], (Case.LOWER, Case.UNKNOWN))
    is_noun = lexicon.entry_pos[entries] == POS.index("n")
    is_name = lexicon.entry_cases[entries] != 1 << Case.LOWER
    rules = [
        ((first < last) & is_it[last], LEAST_BEFORE_IT),
        ((first < last) & is_name & has_capital, LEAST_FOR_FULL_NAME),
        ((first < last) & is_noun, LEAST_FOR_COMPOUND),
        (first < last, LEAST_FOR_EXPRESSION),
        (auxiliary[first], LEAST_FOR_AUXILIARY),
        (grammatical[first], LEAST_FOR_GRAMMATICAL),
        (is_name, LEAST_FOR_NAME),
        (has_capital & is_noun, LEAST_FOR_SUSPECT),
    ]
    return np.select([span for span, _ in rules], [least for _, least in rules], LEAST_FOR_WORD)


def choose_spans(
    spans: Spans, is_likely: NDArray[np.bool_], is_given: NDArray[np.bool_]
) -> Integers:
    """The given spans, and from left to right the longest others that probably have a sense."""
    first, last = spans.words.T
    order = np.lexsort((-last, first))
    order = order[(is_likely & ~is_given)[order]]
    chosen, free = is_given.copy(), 0
    for row, (start, end) in zip(order.tolist(), spans.words[order].tolist(), strict=True):
        if start >= free:
            chosen[row], free = True, end + 1
    return np.flatnonzero(chosen)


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
