"""Running text, as a file gives it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

# Markup is overwritten, not removed, so that offsets still count the file's own characters.
MASK = "\x1f"  # To a regular expression it is a space, so a phrase may run across it.
PARAGRAPH_END = "\u2029"
LONE_RETURN = re.compile(r"\r(?!\n)")


class Document(NamedTuple):
    """A text in consecutive blocks: a whole file, the record on one `line`, or that page."""

    blocks: Iterable[str]
    line: int | None = None
    id: str = ""  # a record's own


def without_lone_returns(text: str) -> str:
    return LONE_RETURN.sub("\n", text) if "\r" in text else text
