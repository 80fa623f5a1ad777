"""Finds many words in one pass over a stream of text."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from typing import NamedTuple, Self

from fastwsd.data.document import PARAGRAPH_END, Document
from fastwsd.data.instance import uncapitalise
from fastwsd.data.words.languages import SAMPLE_CHARACTERS, language_code, language_of, script_of
from fastwsd.data.words.matcher import Matcher, Occurrence
from fastwsd.data.words.passages import WINDOW
from fastwsd.errors import InputError, some

LOOK_AHEAD = 120
Languages = tuple[str, ...]  # one for each of a search's `scripts`


class Hit(NamedTuple):
    """An occurrence in a stretch's text, and its line in the document."""

    word: str
    start: int
    end: int
    line: int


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
    languages: Languages


@dataclass(frozen=True)
class Search:
    """What to look for. Without a `language`, each file's is identified from its text."""

    words: tuple[str, ...]
    language: str | None = None
    forms: tuple[tuple[str, str], ...] = ()  # a word, and one more form of it
    exclude: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        words: str | Iterable[str],
        language: str | None = None,
        forms: Mapping[str, str | Collection[str]] | None = None,
        exclude: str | Collection[str] = (),
    ) -> Self:
        """Check what a user typed. ``Bank`` and ``bank`` are one word, as they are in a table."""
        spellings: dict[str, str] = {}
        for word in cleaned(words):
            spellings.setdefault(uncapitalise(word), word)
        if not spellings:
            raise InputError("There is nothing to search for. Give a word or a phrase.")
        pairs = []
        for word, own in (forms or {}).items():
            if (key := uncapitalise(cleaned(word)[0])) not in spellings:
                known = some(list(spellings.values()))
                raise InputError(f"Forms are given for {word!r}, but the words are: {known}.")
            pairs += [(spellings[key], form) for form in cleaned(own)]
        language = language_code(language) if language else None
        return cls(tuple(spellings.values()), language, tuple(pairs), tuple(cleaned(exclude)))

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:  # It is asked for each record.
        return hash((self.words, self.language, self.forms, self.exclude))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.words, self.language, self.forms, self.exclude)

    @cached_property
    def scripts(self) -> list[str]:
        return sorted(set(map(script_of, self.words)))

    @cached_property
    def _margin(self) -> int:
        return WINDOW + LOOK_AHEAD + max(map(len, self.words))

    def languages_of(self, text: str) -> Languages:
        """A word is inflected like the text around it that is written in its own script."""
        return tuple(self.language or language_of(text, script) for script in self.scripts)

    def stretches(self, documents: Iterable[Document], file: str = "") -> Iterator[Stretch]:
        """Cut a file's documents into parts that can be searched apart from each other."""
        parts = (part for document in documents for part in self._cut(document, file))
        first, length = [], 0
        for part in parts:
            first.append(part)
            if (length := length + len(part.text) + 1) >= SAMPLE_CHARACTERS:
                break
        languages = self.languages_of(" ".join(part.text for part in first))
        return (Stretch(*part[:-1], languages) for part in chain(first, parts))

    def _cut(self, document: Document, file: str) -> Iterator[Stretch]:
        text, origin, first, line = "", 0, 0, document.line or 1
        is_record = document.line is not None
        for block, following in pairwise(chain(document.blocks, [None])):
            text += block or ""
            limit = len(text) if following is None else max(first, len(text) - self._margin)
            yield Stretch(file, document.id, text, origin, first, limit, line, is_record, ())
            if following is not None:
                line += 0 if is_record else count_lines(text, first, limit)
                dropped = max(0, limit - WINDOW)
                text, origin, first = text[dropped:], origin + dropped, limit - dropped

    def occurrences(self, text: str, languages: Languages) -> Iterable[Occurrence]:
        found = [matcher.find(text) for matcher in matchers(self, languages)]
        return found[0] if len(found) == 1 else sorted(chain(*found), key=lambda one: one.start)

    def hits(self, stretch: Stretch) -> Iterator[Hit]:
        """The occurrences in order."""
        _, _, text, _, scanned, limit, line, is_record, languages = stretch
        for word, start, end in self.occurrences(text, languages):
            if stretch.first <= start < limit:
                line += 0 if is_record else count_lines(text, scanned, start)
                scanned = start
                yield Hit(word, start, end, line)


@lru_cache(maxsize=16)
def matchers(search: Search, languages: Languages) -> list[Matcher]:
    words, forms = defaultdict(list), defaultdict(list)
    for word in search.words:
        words[languages[search.scripts.index(script_of(word))]].append(word)
    for word, form in search.forms:
        forms[word].append(form)
    return [Matcher(own, language, forms, search.exclude) for language, own in words.items()]


def cleaned(typed: str | Iterable[str]) -> list[str]:
    words = []
    for one in [typed] if isinstance(typed, str) else typed:
        words.append(word := unicodedata.normalize("NFC", " ".join(one.split())))
        if not word:
            raise InputError(f"Cannot search for {one!r}. Give a word or a phrase.")
    return words


def count_lines(text: str, start: int, end: int) -> int:
    return text.count("\n", start, end) + text.count(PARAGRAPH_END, start, end)
