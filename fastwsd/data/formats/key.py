"""Key files: ``item id sense…`` for a lexical sample, ``id sense…`` for an all-words task."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fastwsd._utils.decoding import decode, lines_of, read_blocks
from fastwsd._utils.files import StrPath
from fastwsd.data.formats.base import Source, Writer
from fastwsd.data.instance import split_item
from fastwsd.data.sheets import Row

KEY_BLOCK_BYTES = 1 << 14
SENSEVAL2_ID = re.compile(r"([a-z]+)\.\d+")


class KeyLine(NamedTuple):
    number: int
    fields: list[str]


def is_key(path: StrPath) -> bool:
    """Whether the name is a key's: ``key``, ``train.key``, ``ALL.gold.key.txt``, ``a.key.gz``."""
    name = Path(path).name.lower().removesuffix(".gz")
    return name == "key" or name.endswith((".key", ".key.txt"))


def read_key(source: Source) -> Iterator[KeyLine]:
    text = decode(source.content, source.name, source.request.options.encoding)
    return key_lines(text.splitlines())


def read_key_file(path: StrPath, encoding: str | None = None) -> Iterator[KeyLine]:
    return key_lines(lines_of(read_blocks(path, encoding, KEY_BLOCK_BYTES), path))


def key_lines(lines: Iterable[str]) -> Iterator[KeyLine]:
    """The fields of each line that has any, without ``!!`` comments."""
    for number, line in enumerate(lines, 1):
        if fields := line.partition("!!")[0].split():
            yield KeyLine(number, fields)


class KeyWriter(Writer):
    """Each row has one cell, its ``line``."""

    def lines(self, rows: Iterable[Row], columns: list[str]) -> list[bytes]:
        return [f"{row['line']}\n".encode() for row in rows]


def key_field(value: str) -> str:
    """A word, id or sense as a key can hold it."""
    return "_".join(value.split())


def key_item(item: str, name: str) -> str:
    """The item of the instance `name`, as the official key has it.

    Senseval-2's keys repeat the id's first part: ``colorless`` for the item ``colourless.a``.
    """
    stem = SENSEVAL2_ID.fullmatch(name)
    lemma, pos = split_item(item)
    return stem[1] if stem and pos and stem[1][:3] == lemma[:3] else item


def finder(addresses: Iterable[tuple[str, str]]) -> Callable[[str, str], int | None]:
    """A function from an item and an id to their first position in `addresses`.

    Either side may leave out the item's part of speech.
    """
    fold = cache(lambda item: key_field(item).casefold())

    def spellings(item: str, name: str) -> list[tuple[str, str]]:
        lemma = split_item(key_item(item, name))[0]
        return [(fold(spelling), key_field(name)) for spelling in (item, lemma)]

    by_item: dict[tuple[str, str], int] = {}
    by_lemma: dict[tuple[str, str], int] = {}
    for position, address in enumerate(addresses):
        full, short = spellings(*address)
        by_item.setdefault(full, position)
        by_lemma.setdefault(short, position)

    def find(item: str, name: str) -> int | None:
        full, short = spellings(item, name)
        return by_item.get(full, by_item.get(short, by_lemma.get(full)))

    return find
