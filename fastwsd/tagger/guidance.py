"""Applies what a caller knows: spans to tag, their lemmas, and parts of speech."""

import operator
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any

from fastwsd.data.parts_of_speech import FUNCTION_TAGS, NAME_TAGS, wordnet_pos
from fastwsd.data.words.targets import cuts_a_word, locator
from fastwsd.errors import InputError
from fastwsd.tagger.matching import FUNCTION_WORDS, LexiconMatcher, Match
from fastwsd.tagger.results import Span
from fastwsd.tagger.words import NOT, Words

NAME, FUNCTION_WORD = "name", "function word"


def check_spans(spans: Iterable[Any], text: str) -> list[Span]:
    """The spans with their parts of speech in WordNet's terms."""
    checked = []
    for given in spans:
        try:
            start, end, lemma, pos = Span(*given)
            start, end = operator.index(start), operator.index(end)
        except TypeError:
            raise InputError(
                f"{given!r:.60} is no span. Give a list of (start, end[, lemma[, pos]])."
            ) from None
        if not 0 <= start < end <= len(text):
            raise InputError(
                f"Offsets {start} to {end} are no span of a text of {len(text)} characters. "
                "Count from 0, so that text[start:end] is the word."
            )
        if lemma and cuts_a_word(text, start, end) and not _parts_a_negation(text, start, end):
            locator(str(lemma)).check(text, start, end)
        lemma = "_".join(str(lemma or "").lower().split())
        checked.append(Span(start, end, lemma, _hinted_pos(str(pos or ""))))
    return checked


def _parts_a_negation(text: str, start: int, end: int) -> bool:
    """As corpora and parsers part "was" and "n't"."""
    return any(text[at] in "nN" and text[at + 1 : at + 3] in NOT for at in (start, end % len(text)))


def _hinted_pos(tag: str) -> str:
    if tag.upper() in NAME_TAGS:
        return NAME
    return FUNCTION_WORD if tag.upper() in FUNCTION_TAGS else wordnet_pos(tag)


def spans_among(words: Words, spans: list[Span]) -> Iterator[tuple[Span, int, int]]:
    """Those of the sorted `spans` that begin in `words`, with their first and last word."""
    low, high = (bisect_left(spans, (edge,)) for edge in (words.after, words.ends[-1]))
    for span in spans[low:high]:
        first, last = words.covering(span.start, span.end)
        if first <= last:
            yield span, first, last


def readings_of(span: Span, text: str, matcher: LexiconMatcher) -> list[int]:
    """Trust the lemma, then the part of speech, as far as WordNet allows."""
    lexicon, written = matcher.lexicon, text[span.start : span.end]
    readings = (
        []
        if written.lower() in FUNCTION_WORDS and not _is_acronym(written)
        else matcher.readings(written)
    )
    if named := matcher.readings(span.lemma):
        named = [r for r in named if lexicon.lemma(r) == span.lemma] or named
        entries = {reading // 2 for reading in named}
        shown = {reading // 2: reading for reading in readings if reading // 2 in entries}
        readings = [shown.get(reading // 2, reading) for reading in named]
    pos = "n" if span.pos == NAME else span.pos
    return [reading for reading in readings if lexicon.pos(reading) == pos] or readings


def _is_acronym(written: str) -> bool:
    return len(written) > 1 and written.isupper()


def follow_hints(
    matches: Iterable[Match], words: Words, hints: list[Span], matcher: LexiconMatcher
) -> Iterator[Match]:
    """A name keeps only the senses that WordNet capitalises, and a function word keeps none."""
    tags = [""] * len(words.forms)
    for hint, first, last in spans_among(words, hints):
        tags[first : last + 1] = [hint.pos] * (last + 1 - first)
    lexicon = matcher.lexicon
    for match in matches:
        own = tags[match.first : (match.first if match.is_split else match.last) + 1]
        if NAME in own:
            if readings := list(filter(lexicon.capitalises, match.readings)):
                yield match._replace(readings=readings, is_name=True)
        elif match.first < match.last:
            yield match
        elif own[0] != FUNCTION_WORD:
            # The other readings stay, as evidence that the word has a sense at all.
            suits = own[0] in map(lexicon.pos, match.readings)
            yield match._replace(pos=own[0]) if suits else match
