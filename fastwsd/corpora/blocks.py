"""The text of a file of any size, in blocks or in lines."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from fastwsd import limits
from fastwsd.corpora.decoding import UTF16_MARKS, decode
from fastwsd.corpora.unpacking import open_bytes
from fastwsd.errors import InputError

BLOCK_BYTES = 1 << 18
UNFINISHED = re.compile(rb"[\x80-\xbf]{1,3}")  # the rest of a UTF-8 character
CONTROL_CODE = re.compile(rb"[\x00-\x08\x0e-\x19]")  # A text may have a stray one, but not many.


class NotTextError(InputError):
    """A file is whole, but holds no running text. In a folder it is merely skipped."""


def read_blocks(path: Path) -> Iterator[str]:
    """The text with its line ends as they are. No block ends between a CR and its LF."""
    held = ""
    for block in _decode(_read_bytes(path), path):
        block, held = held + block, "\r" * block.endswith("\r")
        yield block.removesuffix(held)
    if held:
        yield held


def _read_bytes(path: Path) -> Iterator[bytes]:
    """Blocks that end between characters, so that each can be decoded alone."""
    with open_bytes(path) as file:
        block = file.read(BLOCK_BYTES)
        while block:
            following = file.read(BLOCK_BYTES)
            cut = rest.end() if (rest := UNFINISHED.match(following)) else 0
            yield block + following[:cut]
            block = following[cut:]


def _decode(blocks: Iterator[bytes], path: Path) -> Iterator[str]:
    first = next(blocks, b"")
    blocks = chain([first], blocks)
    if first.startswith(UTF16_MARKS):
        try:
            yield from codecs.iterdecode(blocks, "utf-16")
        except UnicodeDecodeError:
            raise InputError(f"{path} is damaged or cut short. Save it again as UTF-8.") from None
    elif len(CONTROL_CODE.findall(first, 0, 4096)) > 1 + len(first[:4096]) // 50:
        raise NotTextError(f"{path} is binary, or UTF-16 without its mark. Save it as UTF-8.")
    else:
        yield from (decode(block, path) for block in blocks)


def lines_of(blocks: Iterable[str], path: Path) -> Iterator[str]:
    """The lines with their ends."""
    unfinished: list[str] = []
    for block in blocks:
        for part in io.StringIO(block, newline=""):
            unfinished.append(part)
            if part.endswith(("\n", "\r")):
                yield "".join(unfinished)
                unfinished.clear()
        limits.check_line(sum(map(len, unfinished)), path)
    if unfinished:
        yield "".join(unfinished)
