"""Identifies a text's language, by the ISO 639 codes that the lemmatiser uses."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import pycld2

from fastwsd.errors import InputError

ENGLISH = "en"
SAMPLE_CHARACTERS = 20_000
# CLD2's and other usual codes. It takes much short English for Scots.
OTHER_CODES = {"iw": "he", "no": "nb", "sco": ENGLISH, "sr": "hbs", "hr": "hbs", "bs": "hbs"}
KNOWN_CODES = {code for _, code in pycld2.LANGUAGES} | {"he", "nb", "hbs", "grc", "enm", "ast"}
LETTERS = re.compile(r"[^\W\d_][^\s\d_]*")
REFUSED_BY_CLD2 = re.compile(
    r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]|[^\0-\U0001fffd]"
)


def language_code(name: str) -> str:
    """The code for what a user typed: ``de``, ``de-AT`` or ``German``."""
    code = dict(pycld2.LANGUAGES).get(name.upper(), name).lower().replace("_", "-").split("-")[0]
    if code not in KNOWN_CODES:
        raise InputError(f"Unknown language {name!r}. Give a code such as en, de or zh.")
    return OTHER_CODES.get(code, code)


def shares_of_languages(text: str, *, guess: bool = False) -> dict[str, float]:
    """Up to three, commonest first. Too short a text has none, unless its letters tell,
    or a `guess` will do."""
    text = REFUSED_BY_CLD2.sub(" ", sample_of(text))
    has_letters_that_tell = not text.isascii() and not "".join(filter(str.isalpha, text)).isascii()
    found = pycld2.detect(text, isPlainText=True, bestEffort=guess or has_letters_that_tell)[2]
    shares: dict[str, float] = {}
    for _, code, percent, _ in found:
        if code != "un":
            code = OTHER_CODES.get(code := code.split("-")[0], code)
            shares[code] = shares.get(code, 0) + percent / 100
    return shares


def language_of(text: str, script: str = "") -> str:
    """That of the text's words in `script`, or of all. English, if there are too few to tell."""
    text = sample_of(text)
    if script and not text.isascii():
        text = " ".join(word for word in LETTERS.findall(text) if script_of(word[0]) == script)
    return next(iter(shares_of_languages(text)), ENGLISH)


def sample_of(text: str) -> str:
    """Ten pieces from all over a long text, whose start may be a header in another language."""
    if len(text) <= SAMPLE_CHARACTERS:
        return text
    starts = range(0, len(text), len(text) // 10 + 1)
    return " ".join(text[start : start + SAMPLE_CHARACTERS // 10] for start in starts)


def joined(texts: Iterable[str]) -> str:
    """Enough of many texts to identify, whatever their order."""
    distinct = sorted({text[:1000] for text in texts})
    return " ".join(distinct[:: len(distinct) // 100 + 1])


@lru_cache(maxsize=4096)
def script_of(word: str) -> str:
    """Of its first letter: ``LATIN``, ``CYRILLIC``, ``CJK``…"""
    return unicodedata.name(next(filter(str.isalpha, word), "a"), "LATIN").split()[0]
