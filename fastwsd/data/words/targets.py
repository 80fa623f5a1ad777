"""Locates the target in a table row: by offsets, else by ``[[marks]]``, else by the word itself."""

import re
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from typing import NamedTuple

from fastwsd.data.words.languages import ENGLISH
from fastwsd.data.words.matcher import (
    IS_LETTER,
    LETTER,
    REST_OF_TOKEN,
    Matcher,
    Offsets,
    lemma_and_pos,
)
from fastwsd.errors import InputError

MARK = re.compile(r"\[\[(\s*+)([^\[\]]*[^\[\]\s])(\s*)\]\]")
ENGLISH_WORD = re.compile(
    r"\b(?:the|and|with|that|this|from|were|they|she|his|its|is|of|to)\b", re.I
)
# Any part of speech after a word. Since vitamin_a looks alike, the whole word is tried first.
TAGGED_WORD = re.compile(r"(.+?) ?[-._#/(%:]([nvarjs]|nn|vb|jj|rb|noun|verb|adj|adv)\)?", re.I)
SAME_LETTERS = 0.7  # the share in another spelling or a rare form: Hemophilus, cortices

SEVERAL = "hold their word several times; the first (in exact case, if any) was taken"
GUESSED = "lack their word; one that begins like it was taken"
OFF_BY_ONE = "have a span that ends one character off the word; the word was taken"
MISALIGNED = "have offsets that cut through a word; check that they count characters from 0"


class Target(NamedTuple):
    """The text without marks, the target's span in it, and any doubt to report."""

    text: str
    start: int
    end: int
    doubt: str = ""


class Locator:
    """Finds one word in its rows' texts, and checks the places that the rows state."""

    def __init__(self, word: str, pos: str, language: str) -> None:
        self.word, self.pos, self.language = word, pos, language
        self.lemma = lemma_and_pos(word)[0]
        tagged = TAGGED_WORD.fullmatch(word)
        self._untagged = locator(tagged[1], "", language) if tagged else None

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher([self.word], self.language, pos=self.pos)

    def locate(self, text: str, offsets: Offsets | None, *, is_trusted: bool) -> Target:
        """A place that is stated must hold the word if the text does, unless it `is_trusted`."""
        if offsets:
            return self._at_offsets(text, *offsets, is_trusted)
        if "[[" not in text or not (marks := list(MARK.finditer(text))):
            return self._at_the_word(text, is_trusted)
        target = self._at_mark(text, marks)
        if not is_trusted and self.stands_elsewhere(*target[:3]):
            raise InputError(
                f"the marks enclose {target.text[target.start : target.end]!r:.60}, but "
                f"{self.word!r} stands elsewhere. Put [[…]] around it or, to keep this target, "
                "also give its start and end."
            )
        return target

    def nearly_at(self, text: str, start: int, end: int) -> Target | None:
        """The word that starts at `start` and ends one character before or after `end`."""
        token = REST_OF_TOKEN(text, start)
        if not token or abs(token.end() - end) != 1 or not self.holds(text, *token.span()):
            return None
        is_exact = end <= len(text) and text[start:end].casefold() == self.lemma.casefold()
        return None if is_exact and end > token.end() else Target(text, *token.span(), OFF_BY_ONE)

    def _spans(self, text: str, *, any_case: bool = True) -> list[Offsets]:
        return [(start, end) for _, start, end in self._matcher.find(text, any_case=any_case)]

    def _occurrences(self, text: str) -> list[Offsets]:
        return self._spans(text) or (self._untagged._occurrences(text) if self._untagged else [])

    def _at_the_word(self, text: str, is_trusted: bool) -> Target:
        if len(spans := self._spans(text)) == 1:
            return Target(text, *spans[0])
        if spans:
            typed = [span for span in spans if text[slice(*span)] == self.lemma]
            if not typed and self.language != ENGLISH:
                typed = [s for s in spans if text[slice(*s)].lower() == self.lemma.lower()]
            return Target(text, *(typed or self._spans(text, any_case=False) or spans)[0], SEVERAL)
        if self._untagged:
            return self._untagged._at_the_word(text, is_trusted)
        for pos in "", "v":  # The part of speech may be wrong, or missing.
            if spans := locator(self.lemma, pos, self.language)._spans(text):
                return Target(text, *spans[0], GUESSED)
        # No lemmatiser knows every language, or every ending.
        may_differ = is_trusted or self.language != ENGLISH or not ENGLISH_WORD.search(text)
        if may_differ and (span := with_any_ending(self.lemma, text)):
            return Target(text, *span, GUESSED)
        raise InputError(
            f"{self.word!r} is not in the text. Put [[…]] around the word that is meant."
        )

    def _at_offsets(self, text: str, start: int, end: int, is_trusted: bool) -> Target:
        if not 0 <= start < end <= len(text) or text[start:end].isspace():
            raise InputError(
                f"start {start} and end {end} enclose no word in a text of {len(text)} characters. "
                + self._advice(text, start, end)
            )
        for margin in (0, 2):  # Offsets may lie inside the marks or around them.
            left, right = start - 2 + margin, end + 2 - margin
            if left >= 0 and (mark := MARK.fullmatch(text, left, right)):
                return self._at_mark(text, [mark])
        if self.holds(text, start, end):
            return Target(text, start, end)
        if (is_cut := cuts_a_word(text, start, end)) or not is_trusted:
            self.check(text, start, end)
        return Target(text, start, end, MISALIGNED if is_cut else "")

    def _at_mark(self, text: str, marks: list[re.Match[str]]) -> Target:
        """Of several marks, as in a wiki's text, the first around the word is the target."""
        if len(marks) > 1:
            marks = [mark for mark in marks if self._occurrences(mark[2])] or marks
        mark = marks[0]
        before, after = text[: mark.start()], text[mark.end() :]
        if len(marks) > 1:
            before, after = MARK.sub(r"\1\2\3", before), MARK.sub(r"\1\2\3", after)
        before += mark[1]
        doubt = SEVERAL if len(marks) > 1 else ""
        return Target(before + mark[2] + mark[3] + after, len(before), len(before + mark[2]), doubt)

    def check(self, text: str, start: int, end: int) -> None:
        if span := self.stands_elsewhere(text, start, end):
            raise InputError(
                f"start {start} and end {end} enclose {text[start:end]!r:.60}, but {self.word!r} "
                f"is at {span[0]} to {span[1]}. {self._advice(text, start, end)}"
            )

    def _advice(self, text: str, start: int, end: int) -> str:
        if not text.isascii() and self.holds(text, *from_bytes(text, start, end)):
            return "They count bytes: say so with --column byte_start=NAME --column byte_end=NAME."
        return "Count characters from 0, so that text[start:end] is the word."

    def holds(self, text: str, start: int, end: int) -> bool:
        """Whether the span is the word, holds a form of it, or is a word much like it."""
        target = text[start:end]
        if target.casefold() == self.lemma.casefold():
            return True
        if cuts_a_word(text, start, end):
            return False
        return self.is_like(target) or bool(self._occurrences(target)) or self._is_variant(target)

    def _is_variant(self, target: str) -> bool:
        letters = SequenceMatcher(None, target.casefold(), self.lemma.casefold(), autojunk=False)
        return (
            target[:1].casefold() == self.lemma[:1].casefold()
            and target == target.strip()
            and letters.real_quick_ratio() >= SAME_LETTERS  # So a long span costs nothing.
            and letters.ratio() >= SAME_LETTERS
        )

    def is_like(self, target: str) -> bool:
        stem = self.lemma[: max(3, len(self.lemma) - 1)].casefold()
        if target.isalpha() and target.casefold().startswith(stem):
            return True
        return bool(self._untagged and self._untagged.is_like(target))

    def stands_elsewhere(self, text: str, start: int, end: int) -> Offsets | None:
        """Where the word is, if the span does not hold it."""
        return None if self.holds(text, start, end) else next(iter(self._occurrences(text)), None)

    def fit_of(self, text: str, start: int, end: int) -> tuple[bool, bool]:
        """Higher for the likelier of two readings of the same offsets."""
        target = text[start:end]
        is_whole = target == target.strip() and not cuts_a_word(text, start, end)
        return is_whole and self.holds(text, start, end), is_whole


@lru_cache(maxsize=20_000)
def locator(word: str, pos: str = "", language: str = ENGLISH) -> Locator:
    return Locator(word, pos, language)


def cuts_a_word(text: str, start: int, end: int) -> bool:
    return any(at > 0 and IS_LETTER(text, at - 1) and IS_LETTER(text, at) for at in (start, end))


def with_any_ending(word: str, text: str) -> Offsets | None:
    """The first word that differs from `word` by a short ending, as *etxean* from *etxe*."""
    for cut in (0, 1, 2):
        stem = word[: len(word) - cut]
        pattern = rf"(?<!{LETTER}){re.escape(stem)}{LETTER}{{0,3}}(?!{LETTER})"
        if len(stem) > 2 + bool(cut) and (found := re.search(pattern, text, re.I)):
            return found.span()
    return None


def from_bytes(text: str, start: int, end: int) -> Offsets:
    data = text.encode(errors="replace")
    return len(data[:start].decode(errors="ignore")), len(data[:end].decode(errors="ignore"))
