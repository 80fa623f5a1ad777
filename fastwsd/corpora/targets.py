"""Locates the target in a table row: by offsets, else by ``[[marks]]``, else by the word itself."""

import re
from functools import lru_cache
from typing import NamedTuple

from fastwsd.corpora.forms import IS_LETTER, LETTER, Span, WordMatcher
from fastwsd.corpora.instance import split_item
from fastwsd.corpora.offsets import from_bytes
from fastwsd.errors import InputError

MARK = re.compile(r"\[\[(\s*+)([^\[\]]*[^\[\]\s])(\s*)\]\]")
ENGLISH = re.compile(r"\b(?:the|and|with|that|this|from|were|they|she|his|its|is|of|to)\b", re.I)

# Any part of speech after a word. Since vitamin_a looks alike, the whole word is tried first.
TAGGED_WORD = re.compile(r"(.+?) ?[-._#/(%:]([nvarjs]|nn|vb|jj|rb|noun|verb|adj|adv)\)?", re.I)
SEVERAL = "hold their word several times; the first (in exact case, if any) was taken"
GUESSED = "lack their word; one that begins like it was taken"
MISALIGNED = "have offsets that cut through a word; check that they count characters from 0"


class Target(NamedTuple):
    """The text without marks, the target's span in it, and any doubt to report."""

    text: str
    start: int
    end: int
    doubt: str = ""


def locate(
    word: str, text: str, pos: str = "", offsets: Span | None = None, *, is_trusted: bool = False
) -> Target:
    """A place that is stated must hold the word if the text does, unless it `is_trusted`."""
    if offsets:
        return at_offsets(word, text, *offsets, is_trusted)
    if "[[" in text and (marks := list(MARK.finditer(text))):
        target = at_mark(word, text, marks)
        if not is_trusted and stands_elsewhere(word, *target[:3]):
            raise InputError(
                f"the marks enclose {target.text[target.start : target.end]!r:.60}, but {word!r} "
                "stands elsewhere. Put [[…]] around it or, to keep this target, also give its "
                "start and end."
            )
        return target
    words = matcher(word, pos)
    if spans := list(words.spans_in_any_case(text)):
        if len(spans) == 1:
            return Target(text, *spans[0])
        exact = [(start, end) for start, end in spans if text[start:end] == words.word]
        return Target(text, *(exact or list(words.spans(text)) or spans)[0], SEVERAL)
    if tagged := TAGGED_WORD.fullmatch(words.word):
        return locate(tagged[1], text, pos or tagged[2])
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
    return WordMatcher(lemma, pos or item_pos) if word[-2:-1] != "-" else WordMatcher(word, pos)


def at_offsets(word: str, text: str, start: int, end: int, is_trusted: bool) -> Target:
    if not 0 <= start < end <= len(text) or text[start:end].isspace():
        raise InputError(
            f"start {start} and end {end} enclose no word in a text of {len(text)} characters. "
            + advice(word, text, start, end)
        )
    for margin in (0, 2):  # Offsets may lie inside the marks or around them.
        left, right = start - 2 + margin, end + 2 - margin
        if left >= 0 and (mark := MARK.fullmatch(text, left, right)):
            return at_mark(word, text, [mark])
    is_cut = cuts_a_word(text, start, end)
    if is_cut or not is_trusted:
        check_place(word, text, start, end)
    return Target(
        text, start, end, MISALIGNED if is_cut and not holds(word, text, start, end) else ""
    )


def check_place(word: str, text: str, start: int, end: int) -> None:
    if span := stands_elsewhere(word, text, start, end):
        raise InputError(
            f"start {start} and end {end} enclose {text[start:end]!r:.60}, but {word!r} is at "
            f"{span[0]} to {span[1]}. {advice(word, text, start, end)}"
        )


def advice(word: str, text: str, start: int, end: int) -> str:
    if not text.isascii() and holds(word, text, *from_bytes(text, start, end)):
        return "They count bytes: say so with --column byte_start=NAME --column byte_end=NAME."
    return "Count characters from 0, so that text[start:end] is the word."


def cuts_a_word(text: str, start: int, end: int) -> bool:
    return any(at > 0 and IS_LETTER(text, at - 1) and IS_LETTER(text, at) for at in (start, end))


def occurrences(word: str, text: str) -> list[Span]:
    spans = list(matcher(word, "").spans_in_any_case(text))
    if not spans and (tagged := TAGGED_WORD.fullmatch(word)):
        return occurrences(tagged[1], text)
    return spans


def holds(word: str, text: str, start: int, end: int) -> bool:
    """Whether the span is the word, holds a form of it, or is a word that begins like it."""
    target, lemma = text[start:end].casefold(), split_item(word)[0].casefold()
    if target == lemma:
        return True
    if cuts_a_word(text, start, end):
        return False
    is_derived = target.isalpha() and target.startswith(lemma[: max(3, len(lemma) - 1)])
    return is_derived or bool(occurrences(word, text[start:end]))


def stands_elsewhere(word: str, text: str, start: int, end: int) -> Span | None:
    """Where the word is, if the span does not hold it."""
    return None if holds(word, text, start, end) else next(iter(occurrences(word, text)), None)


def fit_of(word: str, text: str, start: int, end: int) -> tuple[bool, bool]:
    """Higher for the likelier of two readings of the same offsets."""
    target = text[start:end]
    is_whole = target == target.strip() and not cuts_a_word(text, start, end)
    return is_whole and holds(word, text, start, end), is_whole


def at_mark(word: str, text: str, marks: list[re.Match[str]]) -> Target:
    """Of several marks, as in a wiki's text, the first around the word is the target."""
    if len(marks) > 1:
        marks = [mark for mark in marks if occurrences(word, mark[2])] or marks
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
