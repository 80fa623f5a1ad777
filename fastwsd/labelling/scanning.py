"""Finds many words in one pass over a stream of text."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from fastwsd.corpora.documents import Document
from fastwsd.corpora.forms import PHRASE_GAP, inflections
from fastwsd.corpora.instance import split_item
from fastwsd.corpora.markup import PARAGRAPH_END
from fastwsd.corpora.targets import matcher
from fastwsd.labelling.passages import WINDOW, cut_passage

LOOK_BEHIND = 40  # The matcher tells a headline from an abbreviation by the words around it.
LOOK_AHEAD = 120
PARAGRAPH_BREAK = re.compile(rf"{PARAGRAPH_END}|\n\s*\n")


class Hit(NamedTuple):
    """An occurrence: its passage in three parts, and its place in the document."""

    word: str
    before: str
    target: str
    after: str
    line: int
    start: int
    end: int


class Stretch(NamedTuple):
    """Part of a document. ``text[first:limit]`` is to be searched, and the rest is its context."""

    file: str
    document: str  # a record's own id
    text: str
    origin: int  # of `text` in the document
    first: int
    limit: int
    line: int  # of ``text[first]``
    is_record: bool  # Then all of it lies on one line of the file.


class Scanner:
    """One quick pattern finds where any word could begin, and only there is its matcher asked."""

    def __init__(self, words: Sequence[str]) -> None:
        self._matchers = {word: matcher(word, "") for word in words}
        self._margin = WINDOW + LOOK_AHEAD + max(map(len, words))
        self._by_initial: dict[str, dict[str, tuple[str, ...]]] = defaultdict(dict)
        for word in words:
            stems = beginnings(self._matchers[word].word, split_item(word)[1])
            for initial in {stem[0] for stem in stems}:
                self._by_initial[initial][word] = stems
        self._candidates = re.compile("|".join(map(self._branch, self._by_initial))).finditer

    def _branch(self, initial: str) -> str:
        """Leading with a literal lets `re` skip ahead, so the word boundary is checked after it."""
        stems = chain.from_iterable(self._by_initial[initial].values())
        rests = "|".join(re.escape(stem[1:]) for stem in stems if stem[0] == initial)
        boundary = "(?<![a-z].)" if initial.isascii() and initial.isalpha() else ""
        return f"{re.escape(initial)}(?={rests}){boundary}"

    def stretches(self, document: Document, file: str = "") -> Iterator[Stretch]:
        """Cut a document into parts that can be searched apart from each other."""
        text, origin, first, line = "", 0, 0, document.line or 1
        is_record = document.line is not None
        for block, following in pairwise(chain(document.blocks, [None])):
            text += block or ""
            limit = len(text) if following is None else max(first, len(text) - self._margin)
            yield Stretch(file, document.id, text, origin, first, limit, line, is_record)
            if following is not None:
                line += 0 if is_record else count_lines(text, first, limit)
                dropped = max(0, limit - WINDOW)
                text, origin, first = text[dropped:], origin + dropped, limit - dropped

    def hits(self, stretch: Stretch) -> Iterator[Hit]:
        """The occurrences in order."""
        _, _, text, origin, scanned, limit, line, is_record = stretch
        for word, start, end in self._spans(text, scanned, limit):
            line += 0 if is_record else count_lines(text, scanned, start)
            scanned = start
            yield Hit(word, *cut_passage(text, start, end), line, origin + start, origin + end)

    def _spans(self, text: str, first: int, limit: int) -> Iterator[tuple[str, int, int]]:
        lowered = lower(text)
        for candidate in self._candidates(lowered, first):
            if (start := candidate.start()) >= limit:
                return
            for word, stems in self._by_initial[lowered[start]].items():
                if lowered.startswith(stems, start) and (end := self._end(word, text, start)):
                    yield word, start, end

    def _end(self, word: str, text: str, start: int) -> int | None:
        """Where the occurrence that begins at `start` ends, if there is one."""
        left = max(0, start - LOOK_BEHIND)
        window = text[left : start + len(word) + LOOK_AHEAD]
        for begin, end in self._matchers[word].spans(window):
            if left + begin >= start:
                is_whole = not PARAGRAPH_BREAK.search(window, begin, end)
                return left + end if left + begin == start and is_whole else None
        return None


def beginnings(word: str, pos: str) -> tuple[str, ...]:
    """The fewest strings, in lower case, with which all the forms of a word or phrase begin."""
    first = next(filter(None, re.split(PHRASE_GAP, word)), word)
    forms = {
        lower(unicodedata.normalize(style, re.sub("['’]", apostrophe, form)))
        for form in inflections(first, pos)
        for style in ("NFC", "NFD")
        for apostrophe in "'’"
    }
    return tuple(sorted(form for form in forms if not form.startswith(tuple(forms - {form}))))


def lower(text: str) -> str:
    """Lower case of the same length, with the letters joined that `re.IGNORECASE` joins."""
    return text.replace("İ", "i").lower().replace("ı", "i").replace("ς", "σ").replace("ſ", "s")


def count_lines(text: str, start: int, end: int) -> int:
    return text.count("\n", start, end) + text.count(PARAGRAPH_END, start, end)
