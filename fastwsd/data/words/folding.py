"""Text as a person reads it: without soft hyphens, ligatures and words broken at a line's end."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator

LINE_BREAK = r"(?<=[^\W\d_].)[ \t]*\r?\n[ \t]*(?=[^\W\d_])"
ASCII_BREAK, ANY_BREAK = (re.compile(hyphen + LINE_BREAK) for hyphen in ("-", "[-\u2010\u00ad]"))
UNSEEN = "\u00ad\u2060\ufeff"  # the soft hyphen, and two that forbid a break
LIGATURES = "\ufb00-\ufb06"
# Hebrew's points, Arabic's vowel signs and stretching stroke, and the accents that mark stress.
OPTIONAL_MARKS = "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u0652\u0670"
TYPOGRAPHY = re.compile(f"[{UNSEEN}{LIGATURES}]")
SPELLING = re.compile(
    f"[{UNSEEN}{LIGATURES}{OPTIONAL_MARKS}\u0300\u0301](?<![^\u0400-\u04ff][\u0300\u0301])"
)


def edits(text: str, special: re.Pattern[str]) -> list[tuple[int, int, str]]:
    """The spans to replace, in order, and by what."""
    found = {start: (start, end, "") for start, end in broken_words(text)}
    for one in () if text.isascii() else special.finditer(text):
        letters = unicodedata.normalize("NFKC", one[0]) if one[0].isalpha() else ""
        found.setdefault(one.start(), (*one.span(), letters.strip("\u0640")))
    return sorted(found.values())


def broken_words(text: str) -> Iterator[tuple[int, int]]:
    for found in (ASCII_BREAK if text.isascii() else ANY_BREAK).finditer(text):
        start, end = found.span()
        if not text[end].isupper() or text[start - 1].isupper():  # unlike Anglo-Saxon
            yield start, end


def as_read(text: str) -> str:
    if text.isascii() and "-" not in text:
        return text
    return Folded(text, TYPOGRAPHY).text


def lower(text: str) -> str:
    """Lower case of the same length, with one form for each letter and for the apostrophe."""
    if text.isascii():
        return text.lower()
    text = text.replace("İ", "i").lower().replace("ı", "i").replace("ς", "σ").replace("ſ", "s")
    return text.replace("’", "'")


class Folded:
    """A text without what the `special` pattern matches, and the way back to the original.

    Attributes
    ----------
    text : str
    breaks : set of int
        Where in `text` a hyphen and a line's end stood.
    """

    def __init__(self, original: str, special: re.Pattern[str] = SPELLING) -> None:
        self.breaks: set[int] = set()
        self._starts, self._origins = [0], [0]  # of each run of unchanged characters
        parts, done, length = [], 0, 0
        for start, end, letters in edits(original, special):
            parts += [original[done:start], letters]
            length += start - done
            if end - start > 1 and original[start] not in UNSEEN:
                self.breaks.add(length)
            self._starts += range(length, length + len(letters) + 1)
            self._origins += [start] * len(letters) + [end]
            done, length = end, length + len(letters)
        self.text = "".join([*parts, original[done:]]) if parts else original

    def origin(self, position: int) -> int:
        """Where the character at `position` stands in the original."""
        run = bisect_right(self._starts, position) - 1
        return self._origins[run] + position - self._starts[run]
