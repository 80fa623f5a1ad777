"""Splits text into sentences and words, keeping the offsets of the original string."""

import html
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

LONGEST_SENTENCE = 100  # Words. Text without punctuation is cut after this many.
HYPHEN, DASH = "-", "--"
# Encoders read "wasn" and "'t", but the offsets part "was" and "n't".
NOT = {"'t", "’t", "'T", "’T"}

INVISIBLE = "\u00ad\u200b\u200c\u200d\u2060"  # Soft hyphens and the like part no word.
TYPOGRAPHY = str.maketrans("’", "'", INVISIBLE)
# WordNet has these before a letter, which is then no initial: "vitamin C."
LETTERED = (
    "vitamin hepatitis immunoglobulin penicillin hemophilia haemophilia type group generation"
)

_LETTER = rf"[\w\u0300-\u036f{INVISIBLE}]"  # With combining accents.
_BESIDE = f"_¹²³⁰⁴-⁹{INVISIBLE}"  # At a word's edge: emphasis, and the numbers of footnotes.
_CLITIC = r"['’](?i:s|re|ve|ll|d|m|(?<=n.)t)\b"
_ABBREVIATION = (
    "Mrs?|Ms|Messrs|Dr|Prof|St|Mt|Jr|Sr|Gen|Gov|Sen|Rep|Rev|Capt|Col|Lt|Sgt|Inc|Corp|Co|Ltd|Fig"
    "|Jan|Feb|Aug|Sept?|Oct|Nov|Dec|vs|etc|cf"
    + "|"
    + "".join(f"(?<!(?i:{word})[ ])" for word in LETTERED.split())
    + r"[A-HJ-Z](?=\.\s?\S)"
)
WORD = re.compile(
    rf"""
    (?P<address> (?i:https?://|www\.) [^\s<>"]* [\w/]
               | [\w.+-]{{0,64}}+ @ \w [\w.-]* \w
               | (?: [\w-]{{1,64}}+ \. ){{1,4}} (?:com|org|net|edu|gov|io) \b (?:/[^\s<>"]*\w)? )
    | (?: [A-Za-z]{{1,2}} \. ){{2,8}} (?!\w)
    | (?: {_ABBREVIATION} ) \.
    | \d+ (?: [.,:] \d+ )+
    | (?![{_BESIDE}]) {_LETTER}+ (?: (?!{_CLITIC}) ['’] {_LETTER}+ )* (?<![{_BESIDE}])
    | {_CLITIC}
    | (?P<hyphen> (?<={_LETTER}) [-‐‑] (?= \r? \n? \w) )
    | (?P<paragraph> \n [^\S\n]*+ \n | \r\r | \u2029 )
    | (?P<entity> & (?: [a-z]{{2,8}} | \#\d{{2,6}} ) ; )
    | (?P<mark> (?P<symbol> [^{_BESIDE}\s\x00-\x1f\u200b-\u200f\ufe0f\ufeff] ) (?P=symbol)* )
    """,
    re.VERBOSE,
)
PLAIN_MARKS = {
    **dict.fromkeys(["“", "”", "„", "«", "»", "``", "''"], '"'),
    **dict.fromkeys(["‘", "’", "`"], "'"),
    **dict.fromkeys(["-", "–", "—"], DASH),
    "…": "...",
}
CLOSING = {'"', "'", ")", "]"}
BEFORE_CAPITAL = {'"', "'", "(", "[", ":", "*", "•"}


class Case(IntEnum):
    LOWER = 0
    TITLE = 1
    UPPER = 2
    INITIAL = 3  # A capital where any word would have one.
    UNKNOWN = 4  # In a sentence whose capitals say nothing.


class Words(NamedTuple):
    """Whole sentences: each word's offsets, its form for the encoder, and its `Case`."""

    starts: list[int]
    ends: list[int]
    forms: list[str]
    cases: list[int]
    sentences: list[int]  # The word that begins each, and then the count of words.
    after: int = 0  # Where the words before these ended.

    def sentence_of(self, word: int) -> list[int]:
        """Its first word, and the word after its last."""
        number = bisect_right(self.sentences, word)
        return self.sentences[number - 1 : number + 1]

    def sentence_span(self, word: int) -> tuple[int, int]:
        """The offsets of its sentence."""
        low, high = self.sentence_of(word)
        return self.starts[low], self.ends[high - 1]

    def covering(self, start: int, end: int) -> tuple[int, int]:
        """The first and the last word that ``text[start:end]`` touches; in reverse if none."""
        return bisect_right(self.ends, start), bisect_left(self.starts, end) - 1


def split_sentences(text: str) -> Iterator[Words]:
    starts: list[int] = []
    ends: list[int] = []
    forms: list[str] = []
    stopped = False
    for word in WORD.finditer(text):
        form = word[0] if word.lastgroup is None else _plain(word)
        if stopped and form in CLOSING and word.start() == ends[-1]:
            is_new = False
        else:
            is_new = not form or (stopped and not form[0].islower() and form[0] not in ",.!?")
            stopped = form[:1] in (".", "!", "?")
        if forms and (is_new or len(forms) == LONGEST_SENTENCE):
            yield Words(starts, ends, *_read_case(forms), [0, len(forms)])
            starts, ends, forms = [], [], []
        if form:
            starts.append(word.start())
            ends.append(word.end())
            forms.append(form)
            if form in NOT and len(forms) > 1 and ends[-2] - starts[-2] > 1:
                ends[-2] = starts[-1] = word.start() - 1
    if forms:
        yield Words(starts, ends, *_read_case(forms), [0, len(forms)])


def _plain(word: re.Match[str]) -> str:
    """One spelling for each kind of mark; nothing for a paragraph break."""
    if word.lastgroup == "mark":
        return PLAIN_MARKS.get(word[0], word[0][:3])
    if word.lastgroup == "entity":  # Left over from a web page.
        mark = html.unescape(word[0]).strip() or "*"
        return PLAIN_MARKS.get(mark, mark)
    return {"address": "<url>", "hyphen": HYPHEN, "paragraph": ""}[str(word.lastgroup)]


def case_of(form: str) -> Case:
    if not form[0].isupper():
        return Case.LOWER
    return Case.UPPER if len(form) > 1 and form.isupper() else Case.TITLE


def _read_case(forms: list[str]) -> tuple[list[str], list[int]]:
    """All capitals, no capitals and headlines are read alike, in lower case."""
    text = " ".join(forms)
    long_words = [*filter(_is_long, forms)]
    is_headline = (
        len(long_words) > 2 and forms[-1] != "." and all(w[0].isupper() for w in long_words)
    )
    if is_headline or text.isupper() or text.islower():
        return [form.lower() for form in forms], [Case.UNKNOWN] * len(forms)
    cases: list[int] = [*map(case_of, forms)]
    for index, before in enumerate([":", *forms[:-1]]):
        if before in BEFORE_CAPITAL and cases[index] == Case.TITLE:
            cases[index] = Case.INITIAL
    if Case.UPPER in cases:
        for index in _shouted(forms):
            forms[index], cases[index] = forms[index].lower(), Case.UNKNOWN
    return forms, cases


def _shouted(forms: list[str]) -> list[int]:
    """The words in long runs of capitals, such as a heading that runs into its text."""
    runs = groupby(range(len(forms)), lambda n: forms[n] == forms[n].upper())
    capitals = [list(run) for is_upper, run in runs if is_upper]
    return [n for run in capitals if sum(_is_long(forms[k]) for k in run) > 2 for n in run]


def _is_long(form: str) -> bool:
    return len(form) > 3 and form.isalpha()


def fold(form: str) -> str:
    """A word without case, accents or typography."""
    if form.isascii():
        return form.lower()
    letters = unicodedata.normalize("NFKD", form.translate(TYPOGRAPHY))
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).casefold()


def search_key(lemma: str) -> str:
    """What a lemma is looked up by: its folded words, whether spaces or hyphens part them."""
    if lemma.isalpha():
        return fold(lemma)
    words = (word[0] for word in WORD.finditer(fold(lemma).replace("_", " ")))
    return "_".join(word for word in words if word not in (HYPHEN, ".")).replace("_'t", "'t")
