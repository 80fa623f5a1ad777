"""Finds a word or phrase in text, in any letter case and with English inflections."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

Span = tuple[int, int]

# Thai, Lao, Burmese, Khmer, Chinese and Japanese have no spaces; Korean attaches its particles.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
COMBINING = "\u0300-\u036f\u0900-\u0963\u0970-\u0dff"  # accents, and Indic scripts' vowel signs
LETTER = rf"(?:[^\W_{UNSPACED}]|[{COMBINING}])"
IS_LETTER = re.compile(LETTER).match
PHRASE_GAP = r"[\s_\u2010\u2011-]+"
SHORT_SYLLABLE = re.compile(r"(?:^|[^aeiou]|qu)[aeiou][bdfgklmnprstvz]$")
CAPITALS = re.compile(r"\b[A-Z]{2,}\W+$|^\W+[A-Z]{2,}\b")


class WordMatcher:
    """The forms of one word or phrase.

    An abbreviation (with an inner capital, as ``US`` or ``mAb``) matches in its own case only,
    and an ordinary word does not match an abbreviation: ``us`` finds ``Us`` but not ``the US``.

    Parameters
    ----------
    word : str
        A dictionary form. Any word of a phrase may be inflected (``heads of state``).
    pos : str
        If it starts with n, v or a/j, only a noun's, verb's or adjective's endings match.
        Otherwise a noun's and a verb's do.
    """

    def __init__(self, word: str, pos: str = "") -> None:
        self.word = word
        tokens = [token for token in re.split(PHRASE_GAP, word) if token] or [word]
        self.is_abbreviation = any(token[1:] != token[1:].lower() for token in tokens)
        pattern = PHRASE_GAP.join(alternatives(inflections(token, pos)) for token in tokens)
        # The left boundary is checked on a hit: a look-behind would slow the search severalfold.
        self._pattern = re.compile(pattern + (f"(?!{LETTER})" * bool(IS_LETTER(word[-1]))), re.I)

    def spans(self, text: str) -> Iterator[Span]:
        """Every occurrence, in order, with abbreviations and ordinary words kept apart."""
        return (span for span in self.spans_in_any_case(text) if self._case_fits(text, *span))

    def spans_in_any_case(self, text: str) -> Iterator[Span]:
        position = 0
        while found := self._pattern.search(text, position):
            start, end = found.span()
            inside_a_word = start and IS_LETTER(text, start - 1) and IS_LETTER(text, start)
            if not inside_a_word:
                yield start, end
            position = start + 1 if inside_a_word else end

    def _case_fits(self, text: str, start: int, end: int) -> bool:
        form = text[start:end]
        if self.is_abbreviation:
            return letters(form).startswith(letters(self.word)) and not (
                form[-1].isupper() and len(letters(form)) > len(letters(self.word))
            )
        if len(form) == 1 or not form.isupper():
            return True
        # Among other capitals, as in a headline, it is the ordinary word.
        neighbours = (text[max(0, start - 30) : start], text[end : end + 30])
        return any(CAPITALS.search(side) for side in neighbours)


def inflections(token: str, pos: str = "") -> set[str]:
    """The spellings that `token` may take. Some, like *runned*, are no words and match nothing."""
    word, kind = token.lower(), pos[:1].lower()
    forms = {token, *irregular_forms().get(word, ())}
    if len(word) < 2 or not word[-1].isalpha():
        return forms
    if token[1:] != word[1:]:  # An abbreviation takes a plural only.
        return forms | {token + "s"}
    consonant_y = word[-1] == "y" and word[-2] not in "aeiou"
    stems = {word[:-1] + "i" if consonant_y else word.removesuffix("e")}
    if SHORT_SYLLABLE.search(word):
        # "hoped" is no form of "hop". In longer words the stress decides: visited, admitted.
        one_syllable = len(re.findall("[aeiouy]+", word)) == 1
        stems = {word + word[-1]} if one_syllable else {word, word + word[-1]}
    elif word.endswith("ic"):
        stems.add(word + "k")
    if kind in ("a", "j"):
        return forms | {stem + ending for stem in stems for ending in ("er", "est")}
    if consonant_y:
        forms.add(word[:-1] + "ies")
    elif word.endswith(("s", "x", "z", "ch", "sh", "o")):
        forms |= {word + "es", re.sub("sis$", "ses", word), re.sub("z$", "zzes", word)}
    if not word.endswith("s"):
        forms.add(re.sub("(?<=...)man$", "men", word))
        forms.add(word + "s")
    if kind != "n" and (len(word) > 2 or word in irregular_forms()):
        if len(word) > 2 and word != "see":
            forms |= {stem + "ed" for stem in stems}
        if word.endswith("ie"):
            stems = {word[:-2] + "y"}
        elif consonant_y or word.endswith(("ee", "oe", "ye")) or word == "be":
            stems = {word}
        forms |= {stem + "ing" for stem in stems}
    return forms


@cache
def irregular_forms() -> dict[str, list[str]]:
    lines = files(__package__).joinpath("irregular_forms.txt").read_text("utf-8").splitlines()
    return {lemma: forms for lemma, *forms in map(str.split, lines)}


def alternatives(forms: set[str]) -> str:
    """A pattern for any of `forms`, with composed or separate accents and either apostrophe."""
    spellings = {unicodedata.normalize(style, form) for form in forms for style in ("NFC", "NFD")}
    # Two that differ only by case would both match, and a phrase of them take exponential time.
    spellings = set({form.lower(): form for form in sorted(spellings)}.values())
    ordered = sorted(spellings, key=lambda form: (-len(form), form))
    return "(?:" + re.sub("['’]", "['’]", "|".join(map(re.escape, ordered))) + ")"


def letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", text)))
