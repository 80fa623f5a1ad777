"""Finds every word and expression of a sentence that WordNet might mean."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from fastwsd.tagger.lexicon import Lexicon
from fastwsd.tagger.words import HYPHEN, Case, Words, fold, search_key

# An ending, what replaces it in the lemma, and for which parts of speech.
ENDINGS = [
    ("s", "", "nv"),
    ("es", "", "nv"),
    ("ies", "y", "nv"),
    ("men", "man", "n"),
    ("ed", "", "v"),
    ("ed", "e", "v"),
    ("ing", "", "v"),
    ("ing", "e", "v"),
    ("er", "", "a"),
    ("er", "e", "a"),
    ("est", "", "a"),
    ("est", "e", "a"),
]
# WordNet knows these only as symbols and abbreviations: iodine, angstrom, Oregon.
FUNCTION_WORDS = {"a", "an", "at", "he", "i", "it", "its", "me", "or", "us", "who"}
CONTRACTED_BE = re.compile(
    r".* (?:'m|'re|(?:is|are|was|were)n't)|(?:he|she|it|that|there|here|what|who|where|how) 's"
)


class Match(NamedTuple):
    """The readings of the words from `first` to `last`, both included."""

    first: int
    last: int
    readings: list[int]
    is_name: bool = False


class Matcher:
    """Remembers the words that it has seen, so it should be short-lived."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self.stems = cache(self._stems)
        self.look_up = cache(self._look_up)

    def matches(self, words: Words) -> Iterator[Match]:
        forms, breaks = words.forms, set(words.sentences)
        for first, form in enumerate(forms):
            readings, openings = self.look_up("", form, "")
            if readings and (
                form.lower() not in FUNCTION_WORDS or words.cases[first] == Case.UPPER
            ):
                yield Match(first, first, readings)
            if form[-1].isalnum() and forms[first + 1 : first + 2] == [HYPHEN]:
                # The hyphen of "over-all", or of a word broken at the end of a line.
                openings = [*openings, (fold(form), "")]
            for last in range(first + 1, len(forms)):
                if not openings or last in breaks:
                    break
                if forms[last] != HYPHEN:
                    steps = [self.look_up(prefix, forms[last], pos) for prefix, pos in openings]
                    if readings := [reading for found, _ in steps for reading in found]:
                        yield Match(first, last, readings)
                    openings = [opening for _, longer in steps for opening in longer]

    def contractions(self, words: Words) -> Iterator[Match]:
        """The forms of "be" in "it's", "we're" and "wasn't"."""
        for index, (before, form) in enumerate(pairwise(["", *words.forms])):
            if ("'" in form or "’" in form) and CONTRACTED_BE.fullmatch(fold(f"{before} {form}")):
                readings = [r for r in self.readings("is") if self.lexicon.lemma(r) == "be"]
                yield from [Match(index, index, readings)] if readings else []

    def readings(self, text: str) -> list[int]:
        """The readings of a whole text, such as a lemma or a span that a caller gives."""
        readings, openings = [], [("", "")]
        for word in search_key(text).split("_"):
            steps = [self.look_up(prefix, word, pos) for prefix, pos in openings]
            readings = [reading for found, _ in steps for reading in found]
            openings = [opening for _, longer in steps for opening in longer]
        return readings

    def _look_up(
        self, prefix: str, form: str, inflected: str
    ) -> tuple[list[int], list[tuple[str, str]]]:
        """The readings of `prefix` and one more word, and the prefixes that may go on from there.

        One word of an expression may be inflected. `inflected` names the parts of speech that this
        leaves possible, once it has happened.
        """
        word, lexicon = fold(form), self.lexicon
        variants = [(word, inflected)]
        if not inflected:
            variants += self.stems(word)
        if word.endswith(".") and not lexicon.readings(prefix + word):
            variants.append((word[:-1], inflected))
        readings, openings = [], []
        for variant, pos in variants:
            found = lexicon.readings(prefix + variant)
            readings += (
                [r + 1 for r in found if r % 2 == 0 and lexicon.pos(r) in pos] if pos else found
            )
            if lexicon.has_prefix(longer := f"{prefix}{variant}_"):
                openings.append((longer, pos))
        return list(dict.fromkeys(readings)), openings

    def _stems(self, word: str) -> list[tuple[str, str]]:
        lexicon = self.lexicon
        stems = [(lexicon.lemma(r), lexicon.pos(r)) for r in lexicon.readings(word) if r % 2]
        for ending, replacement, pos in ENDINGS:
            if word.endswith(ending) and not word.endswith("ss"):
                stem = word[: -len(ending)] + replacement
                if len(stem) > 1:
                    stems.append((stem, pos))
        return stems
