"""Lays sentences out for the encoder and the head, alike in training and in tagging."""

import unicodedata
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import accumulate, chain
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from fastwsd.encoders.transformer.passages import Splitter
from fastwsd.tagger.matching import REMEMBERED, Match
from fastwsd.tagger.words import HYPHEN, LONGEST_SENTENCE, TYPOGRAPHY, Case

PASSAGE_WORDS = LONGEST_SENTENCE
LONGEST_FORM = 40
UNSPACED = {*".,;:!?)]%", HYPHEN, "'s", "'re", "'ve", "'ll", "'d", "'m", "'t", "'T"}
NO_READING = -1
EDGE = len(Case)  # The case of the word before the first, or after the last.
SHAPE_KINDS = (EDGE + 1) * 5


class Joint(IntEnum):
    """What holds the words of a match together."""

    NONE = 0
    SPACE = 1
    HYPHEN = 2
    SPLIT = 3


class MatchedPassage(NamedTuple):
    """Words that the encoder reads together, and the matches among them."""

    forms: list[str]
    cases: list[int]
    matches: list[Match]
    is_given: bool = False  # Whether a caller chose the matches, so that each must get a sense.
    section: int = 0  # Occurrences of a word in one section of a text inform each other.
    wanted: Sequence[tuple[int, int]] = ()  # other first and last words that need vectors


class SpanBatch(NamedTuple):
    """The matches of several passages as arrays, a row for each. Words are counted throughout."""

    words: NDArray[np.int64]  # The first and the last.
    shapes: NDArray[np.int64]  # The cases at and around both ends, and the length.
    readings: NDArray[np.int64]  # Padded with NO_READING.
    joints: NDArray[np.int64]  # A `Joint`.
    neighbors: NDArray[np.int64]  # Checksums of the word before and the word after.

    def likeliest_entries(self, probabilities: NDArray[np.float32]) -> NDArray[np.int64]:
        """Given the probability of each of `readings`."""
        return self.readings[np.arange(len(probabilities)), probabilities.argmax(1)] // 2


class SubwordTokenizer:
    """Turns words into pieces one at a time, so that spacing and line breaks change nothing."""

    def __init__(self, splitter: Splitter) -> None:
        self.tokenizer = splitter.tokenizer
        sample = self.tokenizer.encode("*")
        first = sample.special_tokens_mask.index(0)
        self.opening, self.unknown = sample.ids[:first], sample.ids[first : first + 1]
        self.closing = sample.ids[len(sample.ids) - sample.special_tokens_mask[::-1].index(0) :]
        masks = map(self.tokenizer.token_to_id, ("[MASK]", "<mask>"))
        self.blank = next((mask for mask in masks if mask is not None), self.unknown[0])
        room = splitter.limit - len(self.opening) - len(self.closing)
        self.most_pieces = max(1, room // PASSAGE_WORDS)
        self.pieces = lru_cache(REMEMBERED)(self._pieces)

    def spell(self, passages: Sequence[list[str]]) -> list[tuple[list[int], list[int]]]:
        """Each passage's pieces, and the bounds of its words among them."""
        spelt = []
        for passage in passages:
            words = [*map(self.pieces, passage)]
            bounds = list(accumulate(map(len, words), initial=len(self.opening)))
            spelt.append(([*self.opening, *chain.from_iterable(words), *self.closing], bounds))
        return spelt

    def _pieces(self, form: str) -> list[int]:
        # A batch would start a pool of threads, which hangs a forked process.
        encoding = self.tokenizer.encode(_spaced(form), add_special_tokens=False)
        return encoding.ids[: self.most_pieces] or self.unknown


def _spaced(form: str) -> str:
    form = form[:LONGEST_FORM]
    if not form.isascii():
        form = unicodedata.normalize("NFKC", form).translate(TYPOGRAPHY)
        form = form.encode(errors="replace").decode()  # The tokenizer refuses lone surrogates.
    return form if form in UNSPACED else f" {form}"


def stack_spans(passages: Sequence[MatchedPassage], least_readings: int = 1) -> SpanBatch:
    matches = [match for passage in passages for match in passage.matches]
    counts = [len(passage.matches) for passage in passages]
    offsets = np.cumsum([0, *(len(passage.forms) for passage in passages)])[:-1]
    words = np.array([match[:2] for match in matches], np.int64).reshape(-1, 2)
    words += offsets.repeat(counts)[:, None]

    cases = np.array([EDGE, *(case for passage in passages for case in (*passage.cases, EDGE))])
    first, last = (words + 1 + np.arange(len(passages)).repeat(counts)[:, None]).T
    length = np.minimum(last - first, 3)
    shapes = np.stack([cases[first], cases[last], cases[first - 1], cases[last + 1], length], 1)

    sizes = np.array([len(match.readings) for match in matches], np.int64)
    readings = np.full((len(matches), sizes.max(initial=least_readings)), NO_READING)
    filled = np.arange(readings.shape[1]) < sizes[:, None]
    readings[filled] = [reading for match in matches for reading in match.readings]

    forms = ["", *(form for passage in passages for form in (*passage.forms, ""))]
    hyphens = np.cumsum([form == HYPHEN for form in forms])
    joints = np.select(
        [[match.is_split for match in matches], hyphens[first] < hyphens[last], first < last],
        [Joint.SPLIT, Joint.HYPHEN, Joint.SPACE],
    )
    checksums = np.array([crc32(form.lower().encode(errors="replace")) for form in forms], np.int64)
    return SpanBatch(words, shapes, readings, joints, checksums[np.stack([first - 1, last + 1], 1)])
