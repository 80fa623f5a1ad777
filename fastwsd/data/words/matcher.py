"""Finds words and phrases in text, in any letter case and in all their forms."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from fastwsd.data.document import PARAGRAPH_END
from fastwsd.data.instance import split_item
from fastwsd.data.words.folding import Folded, lower
from fastwsd.data.words.languages import ENGLISH
from fastwsd.data.words.lemmas import dictionary_file, inflections, lemma_of, lemmas_spelt

Offsets = tuple[int, int]

# Thai, Lao, Burmese, Khmer, Chinese and Japanese have no spaces; Korean attaches its particles.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
COMBINING = "\u0300-\u036f\u0900-\u0963\u0970-\u0dff"  # accents, and Indic scripts' vowel signs
LETTER = rf"(?:[^\W_{UNSPACED}]|[{COMBINING}])"
# The same where no such script is near. It compiles twenty times as fast, once for each word.
SPACED_LETTER = rf"(?:[^\W_]|[{COMBINING}])"
FIND_UNSPACED, LONGEST_FORM = re.compile(f"[{UNSPACED}]").search, 200
IS_LETTER = re.compile(LETTER).match
REST_OF_TOKEN = re.compile(LETTER + "{0,60}").match
# A Thai or Lao syllable goes on with these vowels and tones, and begins with those.
SYLLABLE_GOES_ON = "\u0e30-\u0e3a\u0e47-\u0e4e\u0eb0-\u0ebc\u0ec8-\u0ecd"
SYLLABLE_BEGINS = "เแโใไເແໂໃໄ"
GAP = r"[\s_\u2010\u2011-]"
PARAGRAPH_BREAK = re.compile(rf"{PARAGRAPH_END}|\n\s*\n")
CAPITALS = re.compile(r"\b[A-Z]{2,}\W+$|^\W+[A-Z]{2,}\b")
ANY_ENDING = "*"


class Occurrence(NamedTuple):
    word: str
    start: int
    end: int


class Matcher:
    """Finds many words in one pass: a quick pattern says where any could begin.

    An abbreviation (with an inner capital, as ``US`` or ``mAb``) matches in its own case only. An
    ordinary word matches in capitals too, unless they are another word: ``us`` is not ``the US``.

    Parameters
    ----------
    words : list of str
        Dictionary forms, perhaps with a part of speech (``bank.n``). Any word of a phrase may be
        inflected (``heads of state``).
    forms : mapping, optional
        More forms of each word. One that ends in ``*`` may have any ending.
    exclude : list of str
        Forms, or longer strings, within which nothing is found.
    pos : str
        The part of speech of the words that name none.
    """

    def __init__(
        self,
        words: Sequence[str],
        language: str = ENGLISH,
        forms: Mapping[str, Collection[str]] | None = None,
        exclude: Collection[str] = (),
        pos: str = "",
    ) -> None:
        self._words = {
            word: WordForms(word, pos, language, (forms or {}).get(word, ())) for word in words
        }
        self._exclusions = [WordForms(form, "", None, ()) for form in exclude]
        self._by_stem = defaultdict(list)
        for word in self._words.values():
            for stem in word.stems:
                self._by_stem[stem].append(word)
        self._lengths = sorted({len(stem) for stem in self._by_stem})

    @cached_property
    def _candidates(self) -> re.Pattern[str]:
        """Leading with a literal lets `re` skip ahead, so the word boundary is checked after it."""
        rests = defaultdict(list)
        for stem in self._by_stem:
            rests[stem[0]].append(re.escape(stem[1:]))
        return re.compile(
            "|".join(
                f"{re.escape(initial)}(?={'|'.join(own)})"
                + ("(?<![a-z].)" if "a" <= initial <= "z" else "")
                for initial, own in rests.items()
            )
        )

    def find(self, text: str, *, any_case: bool = False) -> Iterator[Occurrence]:
        """Every occurrence, in order. With `any_case`, abbreviations are words like any other."""
        folded = Folded(text)
        lowered, ends = lower(folded.text), dict[str, int]()
        starts: Iterable[int] = (found.start() for found in self._candidates.finditer(lowered))
        for start in sorted({*starts, *folded.breaks}) if folded.breaks else starts:
            for length in self._lengths:
                for word in self._by_stem.get(lowered[start : start + length], ()):
                    if start < ends.get(word.name, 0) or not (
                        span := word.at(start, lowered, folded)
                    ):
                        continue
                    first, last = map(folded.origin, span)
                    if span[1] in folded.breaks:
                        last = folded.origin(span[1] - 1) + 1
                    if PARAGRAPH_BREAK.search(text, first, last):
                        continue
                    if any_case or self._case_fits(word, folded.text, *span):
                        ends[word.name] = span[1]
                        if not any(one.covers(lowered, *span) for one in self._exclusions):
                            yield Occurrence(word.name, first, last)

    def _case_fits(self, word: "WordForms", text: str, start: int, end: int) -> bool:
        form = text[start:end]
        if form in word.added:
            return True
        if word.is_abbreviation:
            written, typed = letters(form), letters(word.lemma)
            return written.startswith(typed) and not (form[-1].isupper() and written != typed)
        if not (form.isupper() and form.isalpha() and form.isascii() and len(form) > 1):
            return True
        if len(form) > 2 and form not in self._words and form not in word.lemmas_spelt(form):
            return True
        # Among other capitals, as in a headline, it is the ordinary word.
        neighbors = (text[max(0, start - 30) : start], text[end : end + 30])
        return any(CAPITALS.search(side) for side in neighbors)


class WordForms:
    """The forms of one word or phrase. Without a language, it has only the one that is typed."""

    def __init__(self, name: str, pos: str, language: str | None, added: Collection[str]) -> None:
        self.lemma, own_pos = lemma_and_pos(name) if language else (name, "")
        self.name, self.language = name, language
        tokens = tokens_of(self.lemma)
        self.is_abbreviation = any(token[1:] != token[1:].lower() for token in tokens)
        self._phrases = [[self._forms_of(token, pos or own_pos) for token in tokens]]
        self._phrases += [[{token} for token in tokens_of(form)] for form in added]
        self.added = set(added)
        self._patterns: dict[tuple[str, bool], re.Pattern[str]] = {}
        firsts = spellings(form for phrase in self._phrases for form in with_capitals(phrase[0]))
        firsts = {form.removesuffix(ANY_ENDING) or form for form in firsts}
        self.stems = {f for f in firsts if not any(f[:n] in firsts for n in range(1, len(f)))}

    def _forms_of(self, token: str, pos: str) -> set[str]:
        if self.language is None:
            return {token}
        if token[1:] != token[1:].lower():  # An abbreviation takes a plural only.
            return {token, token + "s"} if token[-1].isalpha() else {token}
        return inflections(Folded(token).text or token, pos, self.language)

    def lemmas_spelt(self, form: str) -> Collection[str]:
        return lemmas_spelt(form, self.language or ENGLISH)

    def _match(
        self, lowered: str, start: int, limit: int, *, capitals: bool = False
    ) -> re.Match[str] | None:
        is_unspaced = FIND_UNSPACED(lowered, start, start + LONGEST_FORM)
        key = LETTER if is_unspaced else SPACED_LETTER, capitals
        if key not in self._patterns:
            self._patterns[key] = self._compile(*key)
        return self._patterns[key].match(lowered, start, limit)

    def _compile(self, letter: str, capitals: bool) -> re.Pattern[str]:
        phrases = self._phrases
        if capitals:
            phrases = [list(map(with_capitals, phrase)) for phrase in phrases]
        either = "|".join(f"({GAP}*)".join(map(alternatives, phrase)) for phrase in phrases)
        # won't is no won, and C++ may be followed by anything.
        return re.compile(rf"(?:{either})(?!(?<={letter}){letter}|(?<=n)'t\b|[{SYLLABLE_GOES_ON}])")

    def at(self, start: int, lowered: str, folded: Folded) -> Offsets | None:
        """The occurrence with a form that begins at `start`. It includes any clitics."""
        before = lowered[start - 1] if start else " "
        is_inside = IS_LETTER(before) and IS_LETTER(lowered, start)
        if before in SYLLABLE_BEGINS or (before == "'" and is_contracted(lowered, start)):
            return None
        if not is_inside and (end := self._end(start, len(lowered), lowered, folded)):
            return start, end
        if self.language == ENGLISH and not folded.breaks:
            return None
        left, right = token_around(lowered, start)
        if cuts := [at for at in range(left + 1, right) if at in folded.breaks]:
            end = self._end(start, min(at for at in (*cuts, right) if at > start), lowered, folded)
            # The hyphen is the text's own if the parts make no word, as in blood-bank.
            if end and start in (left, *cuts) and not self._lemma_of(folded.text[left:right], "?"):
                return start, end
        if self.language != ENGLISH and len(self._phrases[0]) == 1:
            lemma = self._lemma_of(folded.text[left:right], "") or ""
            if lemma.casefold() == Folded(self.lemma).text.casefold():
                return left, right
        return None

    def _lemma_of(self, token: str, without_a_dictionary: str) -> str | None:
        language = self.language or ENGLISH
        return lemma_of(token, language) if dictionary_file(language) else without_a_dictionary

    def _end(self, start: int, limit: int, lowered: str, folded: Folded) -> int | None:
        found = self._match(lowered, start, limit)
        if not found and folded.text[start : start + 2].isupper():
            found = self._match(lowered, start, limit, capitals=True)
        # The words of a phrase may touch only where a line's end was taken out.
        gaps = (found.span(n) for n in range(1, found.re.groups + 1)) if found else ()
        is_run_together = any(a == b >= 0 and a not in folded.breaks for a, b in gaps)
        return found.end() if found and not is_run_together else None

    def covers(self, lowered: str, start: int, end: int) -> bool:
        reach = 2 * len(self.name)
        for at in range(max(0, start - reach), start + 1):
            is_inside = at and IS_LETTER(lowered, at - 1) and IS_LETTER(lowered, at)
            if (
                not is_inside
                and (found := self._match(lowered, at, len(lowered)))
                and found.end() >= end
            ):
                return True
        return False


def lemma_and_pos(word: str) -> tuple[str, str]:
    """A letter after a hyphen is more often part of the word than a part of speech."""
    return (word, "") if word[-2:-1] == "-" else split_item(word)


def tokens_of(phrase: str) -> list[str]:
    return [token for token in re.split(f"{GAP}+", phrase) if token] or [phrase]


def token_around(text: str, position: int) -> Offsets:
    before = REST_OF_TOKEN(text[max(0, position - 60) : position][::-1])
    after = REST_OF_TOKEN(text, position)
    assert before
    assert after
    return position - before.end(), after.end()


def is_contracted(lowered: str, start: int) -> bool:
    """Whether what follows an apostrophe is the end of *we're* or *o'clock*, and not a word."""
    left, right = token_around(lowered, start - 1)[0], token_around(lowered, start)[1]
    before, after = lowered[left : start - 1], lowered[start:right]
    return before == "o" or (bool(before) and after in ("s", "t", "d", "m", "re", "ll", "ve"))


def with_capitals(forms: set[str]) -> set[str]:
    """Also as they stand in capitals, where ß is SS and Greek has no accents."""
    capitals = (unicodedata.normalize("NFD", form.upper()) for form in forms if not form.isascii())
    return forms | {re.sub("(?<=[Α-Ω])[\u0300-\u036f]+", "", form) for form in capitals}


def spellings(forms: Iterable[str]) -> set[str]:
    """As a folded text may have them, with composed or separate accents."""
    both = {unicodedata.normalize(style, form) for form in forms for style in ("NFC", "NFD")}
    return {lower(Folded(form).text or form) for form in both}


def alternatives(forms: set[str]) -> str:
    patterns = (
        re.escape(form[:-1]) + f"{LETTER}*+" if form[1:].endswith(ANY_ENDING) else re.escape(form)
        for form in sorted(spellings(forms), key=lambda form: (-len(form), form))
    )
    return f"(?:{'|'.join(patterns)})"


def letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", text)))
