"""Key files: ``item id sense…`` for a lexical sample, ``id sense…`` for an all-words task."""

from collections.abc import Iterator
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


def key_address(item: str, name: str) -> tuple[str, str]:
    """What identifies an instance in a key. Senseval-2's has ``art`` for the item ``art.n``."""
    return split_item(key_field(item))[0], key_field(name)
