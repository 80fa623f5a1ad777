"""Key files: ``item id sense…`` for a lexical sample, ``id sense…`` for an all-words task."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fastwsd.corpora.instance import split_item
from fastwsd.files import StrPath


class KeyLine(NamedTuple):
    number: int
    fields: list[str]


def is_key(path: StrPath) -> bool:
    """Whether the name is a key's: ``key``, ``train.key``, ``ALL.gold.key.txt``, ``a.key.gz``."""
    name = Path(path).name.lower().removesuffix(".gz").removesuffix(".txt")
    return name.rpartition(".")[2] == "key"


def key_lines(text: str) -> Iterator[KeyLine]:
    """The fields of each line that has any, without ``!!`` comments."""
    for number, line in enumerate(text.splitlines(), 1):
        if fields := line.partition("!!")[0].split():
            yield KeyLine(number, fields)


def key_field(value: str) -> str:
    """A word, id or sense as a key can hold it."""
    return "_".join(value.split())


def finder(addresses: Iterable[tuple[str, str]]) -> Callable[[str, str], int | None]:
    """A function from an item and an id to their first position in `addresses`.

    Either side may leave out the part of speech: Senseval-2's keys have ``art`` for ``art.n``.
    """
    spellings = cache(lambda item: [key_field(s).casefold() for s in (item, split_item(item)[0])])
    by_item: dict[tuple[str, str], int] = {}
    by_lemma: dict[tuple[str, str], int] = {}
    for position, (item, name) in enumerate(addresses):
        full, lemma = spellings(item)
        by_item.setdefault((full, key_field(name)), position)
        by_lemma.setdefault((lemma, key_field(name)), position)

    def find(item: str, name: str) -> int | None:
        (full, lemma), name = spellings(item), key_field(name)
        return by_item.get((full, name), by_item.get((lemma, name), by_lemma.get((full, name))))

    return find
