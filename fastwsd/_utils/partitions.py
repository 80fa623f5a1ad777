"""Cuts a stream into units of work."""

from collections.abc import Iterable, Iterator
from typing import Protocol

ITEM_CHARACTERS = 40  # what an item costs beside its text


class HasText(Protocol):
    @property
    def text(self) -> str: ...


def partitions[Item: HasText](items: Iterable[Item], characters: int) -> Iterator[list[Item]]:
    """Consecutive items, up to the one that brings their texts to this length."""
    partition, room = [], characters
    for item in items:
        partition.append(item)
        if (room := room - len(item.text) - ITEM_CHARACTERS) <= 0:
            yield partition
            partition, room = [], characters
    if partition:
        yield partition
