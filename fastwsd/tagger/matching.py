"""Finds every word and expression of a sentence that WordNet might mean."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from fastwsd.tagger.lexicon import Lexicon
from fastwsd.tagger.words import HYPHEN, Case, Words, fold, search_key

# An ending, what replaces it in the lemma, and for which parts of speech.
ENDINGS = [
    ("s", "", "nv"),
    *((f"{stem}es", stem, "nv") for stem in ("s", "x", "z", "ch", "sh", "o", "i")),
    ("ies", "y", "nv"),
    ("men", "man", "n"),
    ("sful", "ful", "n"),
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
BEFORE_IS = {"he", "she", "it", "that", "there", "here", "what", "who", "where", "how"}
BEFORE_NOT = {
    **dict.fromkeys(["isn", "aren", "wasn", "weren", "ain"], "is"),
    **{f"{verb}n": verb for verb in ("do", "does", "did", "have", "has", "had", "need")},
}
# After these, "found" is no form of "find".
BEFORE_INFINITIVE = {
    "to",
    "will",
    "would",
    "shall",
    "should",
    "can",
    "could",
    "may",
    "might",
    "must",
    "'ll",
}
# As WordNet writes "make up one's mind" and "pride oneself".
PLACEHOLDERS = {
    **dict.fromkeys(["my", "your", "his", "her", "its", "our", "their"], search_key("one's")),
    **{f"{who}self": "oneself" for who in ("my", "your", "him", "her", "it")},
    **{f"{who}selves": "oneself" for who in ("our", "your", "them")},
}
PARTICLES = {
    *("up", "down", "in", "out", "on", "off", "over", "away", "back", "through", "around"),
    *("about", "along", "across", "aside", "apart", "together", "forward", "round"),
}
REMEMBERED = 20_000  # Look-ups.
LONGEST_OBJECT = 3  # Words between a verb and its particle.

Openings = list[tuple[str, str]]  # Prefixes of expressions, and what `_look_up` calls `inflected`.


class Match(NamedTuple):
    """The readings of the words from `first` to `last`, both included."""

    first: int
    last: int
    readings: list[int]
    is_name: bool = False
    is_split: bool = False  # The words between are no part of it, as in "pick it up".
    pos: str = ""  # A caller's hint, which some of the readings suit.


class LexiconMatcher:
    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self.stems = lru_cache(REMEMBERED)(self._stems)
        self.look_up = lru_cache(REMEMBERED)(self._look_up)

    def matches(self, words: Words) -> Iterator[Match]:
        """In order of their first words."""
        forms, breaks = _spelt_out(words.forms), set(words.sentences)
        for first, form in enumerate(forms):
            readings, openings = self.look_up("", form, "")
            if not readings and form.endswith("in") and forms[first + 1 : first + 2] == ["'"]:
                readings, openings = self.look_up("", f"{form}g", "")  # runnin'
            if first and forms[first - 1] in BEFORE_INFINITIVE:
                readings = self._as_infinitive(readings)
            if readings and (form not in FUNCTION_WORDS or words.cases[first] == Case.UPPER):
                yield Match(first, first, readings)
            if openings and not PARTICLES.isdisjoint(forms[first + 2 : first + 2 + LONGEST_OBJECT]):
                yield from self._split_verbs(forms, first, openings)
            if form[-1].isalnum() and forms[first + 1 : first + 2] == [HYPHEN]:
                # The hyphen of "over-all", or of a word broken at the end of a line.
                openings = [*openings, (fold(form), "")]
            for last in range(first + 1, len(forms)):
                if not openings or last in breaks:
                    break
                if forms[last] != HYPHEN:
                    readings, openings = self._extend(openings, forms[last])
                    if readings:
                        yield Match(first, last, readings)

    def readings(self, text: str) -> list[int]:
        """The readings of a whole text, such as a lemma or a span that a caller gives."""
        readings: list[int] = []
        openings = [("", "")]
        for word in search_key(text).split("_"):
            readings, openings = self._extend(openings, word)
        return readings

    def _as_infinitive(self, readings: list[int]) -> list[int]:
        verbs = [reading for reading in readings if self.lexicon.pos(reading) == "v"]
        inflected = [reading for reading in verbs if reading % 2]
        return readings if inflected == verbs else [r for r in readings if r not in inflected]

    def _split_verbs(self, forms: list[str], verb: int, openings: Openings) -> Iterator[Match]:
        for last, form in enumerate(forms[verb + 1 : verb + 2 + LONGEST_OBJECT], verb + 1):
            if form in PARTICLES and last > verb + 1:
                readings, _ = self._extend(openings, form)
                if verbs := [reading for reading in readings if self.lexicon.pos(reading) == "v"]:
                    yield Match(verb, last, verbs, is_split=True)
            if form in PARTICLES or not form[-1].isalnum():
                return

    def _extend(self, openings: Openings, form: str) -> tuple[list[int], Openings]:
        readings, longer = [], []
        for prefix, inflected in openings:
            found, more = self.look_up(prefix, form, inflected)
            readings += found
            longer += more
        return readings, longer

    def _look_up(self, prefix: str, form: str, inflected: str) -> tuple[list[int], Openings]:
        """The readings of `prefix` and one more word, and the prefixes that may go on from there.

        One word of an expression may be inflected. `inflected` names the parts of speech that this
        leaves possible, once it has happened.
        """
        word, lexicon = fold(form), self.lexicon
        variants = [(word, inflected)]
        if not inflected:
            variants += self.stems(word)
        if prefix and word in PLACEHOLDERS:
            variants.append((PLACEHOLDERS[word], inflected))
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


def _spelt_out(forms: list[str]) -> list[str]:
    """In lower case, with the verbs and the "not" of "it's", "we're" and "wasn't"."""
    words = [form.lower().replace("’", "'") for form in forms]
    for index, word in enumerate(words):
        if word[0] == "'" and index:
            before = words[index - 1]
            if word == "'t":
                words[index - 1 : index + 1] = BEFORE_NOT.get(before, word), "not"
            elif word in ("'m", "'re") or (word == "'s" and before in BEFORE_IS):
                words[index] = "is"
    return words
