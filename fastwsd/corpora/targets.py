"""Locates the target in a table row: by offsets, else by ``[[marks]]``, else by the word itself."""

import re
from functools import lru_cache
from typing import NamedTuple

from fastwsd.corpora.forms import IS_LETTER, LETTER, Span, WordMatcher
from fastwsd.corpora.instance import split_item
from fastwsd.errors import InputError

MARK = re.compile(r"\[\[(\s*+)([^\[\]]*[^\[\]\s])(\s*)\]\]")
ENGLISH = re.compile(r"\b(?:the|and|with|that|this|from|were|they|she|his|its|is|of|to)\b", re.I)

SEVERAL = "hold their word several times; the first (in exact case, if any) was taken"
GUESSED = "lack their word; one that begins like it was taken"
MISALIGNED = "have offsets that cut through a word; check that they count characters from 0"


class Target(NamedTuple):
    """The text without marks, the target's span in it, and any doubt to report."""

    text: str
    start: int
    end: int
    doubt: str = ""


def locate(word: str, text: str, pos: str = "", offsets: Span | None = None) -> Target:
    if offsets:
        return at_offsets(word, text, *offsets)
    if "[[" in text and (marks := list(MARK.finditer(text))):
        return at_mark(word, text, marks)
    words = matcher(word, pos)
    if spans := list(words.spans_in_any_case(text)):
        if len(spans) == 1:
            return Target(text, *spans[0])
        exact = [(start, end) for start, end in spans if text[start:end] == words.word]
        return Target(text, *(exact or list(words.spans(text)) or spans)[0], SEVERAL)
    # A comparative or a wrong part of speech; or an ending of another language.
    for other_pos in ("", "a"):
        if span := next(matcher(word, other_pos).spans_in_any_case(text), None):
            return Target(text, *span, GUESSED)
    if not ENGLISH.search(text) and (span := with_any_ending(words.word, text)):
        return Target(text, *span, GUESSED)
    raise InputError(f"{word!r} is not in the text. Put [[…]] around the word that is meant.")


@lru_cache(maxsize=20_000)
def matcher(word: str, pos: str) -> WordMatcher:
    lemma, item_pos = split_item(word)
    return WordMatcher(lemma, pos or item_pos) if word[-2:-1] == "." else WordMatcher(word, pos)


def at_offsets(word: str, text: str, start: int, end: int) -> Target:
    if not 0 <= start < end <= len(text) or text[start:end].isspace():
        raise InputError(
            f"start {start} and end {end} enclose no word in a text of {len(text)} characters. "
            "Count from 0, so that text[start:end] is the word."
        )
    for margin in (0, 2):  # Offsets may lie inside the marks or around them.
        left, right = start - 2 + margin, end + 2 - margin
        if left >= 0 and (mark := MARK.fullmatch(text, left, right)):
            return at_mark(word, text, [mark])
    if text[start:end].casefold() == word.casefold():
        return Target(text, start, end)
    spans = list(matcher(word, "").spans_in_any_case(text))
    if (start, end) in spans:
        return Target(text, start, end)
    # Saving on Windows turns a cell's line breaks into two characters each.
    shift = text.replace("\r\n", "\n").count("\n", 0, start) if "\r\n" in text else 0
    if (start + shift, end + shift) in spans:
        return Target(text, start + shift, end + shift)
    cuts = any(
        edge and IS_LETTER(text, edge - 1) and IS_LETTER(text, edge) for edge in (start, end)
    )
    if cuts and spans:
        raise InputError(
            f"start {start} and end {end} enclose {text[start:end]!r:.60}, but {word!r} is at "
            f"{spans[0][0]} to {spans[0][1]}. Count from 0, so that text[start:end] is the word."
        )
    return Target(text, start, end, MISALIGNED if cuts else "")


def at_mark(word: str, text: str, marks: list[re.Match[str]]) -> Target:
    """Of several marks, as in a wiki's text, the first around the word is the target."""
    if len(marks) > 1:
        marks = [m for m in marks if any(matcher(word, "").spans_in_any_case(m[2]))] or marks
    mark = marks[0]
    before, after = text[: mark.start()], text[mark.end() :]
    if len(marks) > 1:
        before, after = MARK.sub(r"\1\2\3", before), MARK.sub(r"\1\2\3", after)
    before += mark[1]
    return Target(
        before + mark[2] + mark[3] + after,
        len(before),
        len(before) + len(mark[2]),
        SEVERAL if len(marks) > 1 else "",
    )


def with_any_ending(word: str, text: str) -> Span | None:
    """The first word that differs from `word` by a short ending, as *Banken* from *Bank*."""
    for cut in (0, 1, 2):
        stem = word[: len(word) - cut]
        pattern = rf"(?<!{LETTER}){re.escape(stem)}{LETTER}{{0,3}}(?!{LETTER})"
        if len(stem) > 2 + bool(cut) and (found := re.search(pattern, text, re.I)):
            return found.span()
    return None
