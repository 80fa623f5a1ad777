"""Chooses the context of each target and turns it into word pieces.

A target's context depends on its own text and position alone, never on other rows, so a vector
is the same in any batch. Contexts start on a grid, so that nearby targets get the same one and
share a pass through the model.
"""

import json
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tokenizers import Encoding, Tokenizer

# Scripts written without spaces count a typical word's length as a word.
_CJK = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_SOUTHEAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
WORD = re.compile(
    rf"([^\s{_CJK}{_SOUTHEAST_ASIAN}]{{1,32}}|[{_CJK}]{{1,2}}|[{_SOUTHEAST_ASIAN}]{{1,5}})"
)
PAGE_CHARACTERS_PER_WORD = 500
CONTEXTS_AT_ONCE = 4096


class TargetSpan(NamedTuple):
    """The characters or pieces from `start` to `end`, whose vector is row `row` of the output."""

    row: int
    start: int
    end: int


class Passage(NamedTuple):
    """One pass through the model: its pieces, and the targets among them."""

    ids: list[int]
    targets: list[TargetSpan]


def surround(first: int, last: int, count: int, reach: int) -> tuple[int, int]:
    """Choose about `reach` items on each side of ``items[first:last]``, out of `count`."""
    block = max(1, reach // 2)
    margin = reach - block // 2
    start = first - first % block
    return max(0, start - margin), min(count, max(start + block + margin, last + margin))


def crop(texts: Mapping[str, list[TargetSpan]], window: int) -> dict[str, list[TargetSpan]]:
    """Regroup targets by context: about `window` words on each side, or all of a short text."""
    contexts: dict[str, list[TargetSpan]] = defaultdict(list)
    for text, targets in _pages(texts, window * PAGE_CHARACTERS_PER_WORD):
        starts = [word.start() for word in WORD.finditer(text)]
        if len(starts) <= 3 * window:
            contexts[text] += targets
            continue
        for row, start, end in targets:
            first, last = max(0, bisect_right(starts, start) - 1), bisect_left(starts, end)
            first, last = surround(first, last, len(starts), window)
            left = min(starts[first], start)
            right = starts[last] if last < len(starts) else len(text)
            context = text[left:end] + text[end:right].rstrip()
            contexts[context].append(TargetSpan(row, start - left, end - left))
    return contexts


def _pages(
    texts: Mapping[str, list[TargetSpan]], size: int
) -> Iterator[tuple[str, list[TargetSpan]]]:
    """Cut long texts into overlapping pages, so that only words near a target are counted."""
    for text, targets in texts.items():
        pages = defaultdict(list)
        for row, start, end in targets:
            left, right = surround(start, end, len(text), size)
            pages[left, right].append(TargetSpan(row, start - left, end - left))
        for (left, right), inside in pages.items():
            yield text[left:right], inside


class Splitter(NamedTuple):
    """A tokenizer, and the most pieces that its model takes at once."""

    tokenizer: "Tokenizer"
    limit: int

    def tokenize(self, texts: Iterable[str]) -> list["Encoding"]:
        # A lone surrogate, which the tokenizer refuses, becomes "?" and keeps its place.
        # One by one: a batch would start a pool of threads, which hangs a forked process.
        return [self.tokenizer.encode(text.encode(errors="replace").decode()) for text in texts]

    def unknown(self, text: str) -> str:
        """The characters that have no piece of their own."""
        model = json.loads(self.tokenizer.to_str())["model"]
        unknown = model.get("unk_id", self.tokenizer.token_to_id(model.get("unk_token") or ""))
        [encoding] = self.tokenize([text])
        pieces = zip(encoding.ids, encoding.offsets, strict=True)
        return "".join(text[start:end] for piece, (start, end) in pieces if piece == unknown)

    def passages(self, contexts: Mapping[str, list[TargetSpan]]) -> Iterator[list[Passage]]:
        """Yield the passages a few thousand at a time, which bounds the memory they take."""
        remaining = iter(contexts)
        while chunk := list(islice(remaining, CONTEXTS_AT_ONCE)):
            yield [
                passage
                for context, encoding in zip(chunk, self.tokenize(chunk), strict=True)
                for passage in self._align(encoding, contexts[context])
            ]

    def _align(self, encoding: "Encoding", targets: list[TargetSpan]) -> list[Passage]:
        """Find the pieces that overlap each target, and cut what the model has no room for."""
        ids, added = encoding.ids, encoding.special_tokens_mask
        if 0 not in added:  # The tokenizer dropped every character.
            return [Passage(ids or [0], [TargetSpan(target.row, 0, 1) for target in targets])]
        head, tail = added.index(0), len(ids) - added[::-1].index(0)
        starts, ends = zip(*encoding.offsets[head:tail], strict=True)
        count, room = tail - head, self.limit - (len(ids) - (tail - head))
        spans = defaultdict(list)
        for row, start, end in targets:
            # A target without pieces of its own takes the next piece, or else the last.
            first = min(bisect_right(ends, start), count - 1)
            last = max(bisect_left(starts, end), first + 1)
            low, high = (0, count) if count <= room else surround(first, last, count, room // 2)
            high = min(high, low + room)
            spans[low, high].append(
                TargetSpan(row, head + first - low, head + min(last, high) - low)
            )
        return [
            Passage(ids[:head] + ids[head + low : head + high] + ids[tail:], inside)
            for (low, high), inside in spans.items()
        ]
