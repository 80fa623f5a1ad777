"""The text of users' files, and the JSON and TOML in it."""

import codecs
import io
import json
import logging
import re
import tomllib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO, Any

from fastwsd._utils import limits
from fastwsd._utils.files import StrPath
from fastwsd._utils.unpacking import open_bytes, read_bytes
from fastwsd.errors import InputError

logger = logging.getLogger(__name__)

BLOCK_BYTES = 1 << 18
MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF8: "utf-8-sig"}
MARKS |= {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
NOT_ASCII = re.compile(rb"[\x80-\xff]")
CONTROL_CODE = re.compile(rb"[\x00-\x08\x0e-\x19]")  # A text may have a stray one, but not many.
SAMPLE_BYTES = 8_000  # on each side of the first byte that is not ASCII
NEAR_TIE = 0.7  # of the best confidence
ADVICE = "Save it as UTF-8, or name its encoding with --encoding (encoding=)."
LONG_DOTTED_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:\\.|[^"\n])*+"|'[^'\n]*+')[ \t]*+){{{limits.NESTING}}}"""
)
TOO_DEEP = f"nested deeper than the limit of {limits.NESTING} levels"


class NotTextError(InputError):
    """A file is whole, but holds no running text. In a folder it is merely skipped."""


def read_text(path: StrPath, encoding: str | None = None) -> str:
    return decode(read_bytes(path), path, encoding)


def decode(data: bytes, path: object, encoding: str | None = None) -> str:
    return "".join(decode_blocks([data], path, encoding))


def read_blocks(
    path: StrPath, encoding: str | None = None, most: int | None = None
) -> Iterator[str]:
    """The text of a file of any size, with its line ends as they are."""
    with open_bytes(path) as file:
        yield from text_blocks(byte_blocks(file, most), path, encoding)


def byte_blocks(file: IO[bytes], most: int | None = None) -> Iterator[bytes]:
    return iter(partial(file.read, min(most or BLOCK_BYTES, BLOCK_BYTES)), b"")


def text_blocks(blocks: Iterator[bytes], path: object, encoding: str | None) -> Iterator[str]:
    """`decode_blocks`, for a file that may not be text at all."""
    head = (first := next(blocks, b""))[:4096]
    is_stated = encoding or head.startswith(tuple(MARKS))
    if not is_stated and len(CONTROL_CODE.findall(head)) > 1 + len(head) // 50:
        raise binary(path)
    yield from decode_blocks(chain([first] if first else [], blocks), path, encoding)


def decode_blocks(blocks: Iterable[bytes], path: object, stated: str | None) -> Iterator[str]:
    """No block of the text ends between a CR and its LF."""
    blocks = iter(blocks)
    encoding, decoder, held, line = "ascii", None, "", 1
    for block in chain(blocks, [b""]):
        # Until then, the text is the same in any usual encoding.
        if not decoder and (not block.isascii() or (stated and re.search(b"[\0\x1b]", block))):
            block += next(blocks, b"")  # The telling bytes may be the block's last.
            encoding = choose_encoding(block, path, stated)
            decoder = codecs.getincrementaldecoder(encoding)()
        try:
            text = held + (decoder.decode(block, not block) if decoder else block.decode())
        except UnicodeError as error:
            line += block.count(b"\n", 0, getattr(error, "start", 0))
            raise InputError(
                f"{path}, line {line}: not {encoding}, or damaged or cut short. {ADVICE}"
            ) from None
        if line == 1 and text[:40].count("\0") > 10:
            raise binary(path)
        line, held = line + text.count("\n"), "\r" if block and text.endswith("\r") else ""
        if text := text.removesuffix(held):
            yield text


def choose_encoding(data: bytes, path: object, stated: str | None) -> str:
    """That of a byte-order mark, else UTF-8, else the `stated` one, else chardet's choice."""
    for mark, encoding in MARKS.items():
        if data.startswith(mark):
            return encoding
    if not (first := NOT_ASCII.search(data)):
        return stated or "utf-8"
    sample = data[max(first.start() - SAMPLE_BYTES, 0) : first.start() + SAMPLE_BYTES]
    try:
        codecs.utf_8_decode(sample, "strict", len(data) < first.start() + SAMPLE_BYTES)
        return "utf-8"
    except UnicodeDecodeError as error:
        if stated or not sample[: error.start].isascii():  # What began as UTF-8 is damaged.
            return stated or "utf-8"
    import chardet

    found = chardet.detect_all(sample, ignore_threshold=True, prefer_superset=True)
    best = [
        one["encoding"] for one in found if one["confidence"] >= NEAR_TIE * found[0]["confidence"]
    ]
    # A few letters fit many code pages alike, and this one is by far the commonest.
    if not (name := "Windows-1252" if "Windows-1252" in best else best[0]):
        raise binary(path)
    logger.warning(f"Read {path} as {name}. If its letters look wrong, add --encoding NAME.")
    return name


def binary(path: object) -> NotTextError:
    return NotTextError(f"{path} is binary, or UTF-16 without its mark. {ADVICE}")


def lines_of(blocks: Iterable[str], path: object) -> Iterator[str]:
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


def parse_json(text: str, decoder: json.JSONDecoder | None = None) -> Any:
    """Like `json.loads`, whose ValueError it also raises for nesting past the limit."""
    try:
        value = decoder.decode(text) if decoder else json.loads(text, strict=False)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    return _shallow(value) if text.count("[") + text.count("{") > limits.NESTING else value


def parse_toml(text: str) -> dict[str, Any]:
    """Like `tomllib.loads`, whose ValueError it also raises for nesting past the limit."""
    if LONG_DOTTED_KEY.search(text):  # tomllib takes quadratic memory over one.
        raise ValueError(TOO_DEEP)
    try:
        return _shallow(tomllib.loads(text))
    except RecursionError:
        raise ValueError(TOO_DEEP) from None


def _shallow(value: Any) -> Any:
    level = [value]
    for _ in range(limits.NESTING + 1):
        nested = [one for one in level if isinstance(one, dict | list)]
        if not nested:
            return value
        level = [part for one in nested for part in (one.values() if type(one) is dict else one)]
    raise ValueError(TOO_DEEP)
