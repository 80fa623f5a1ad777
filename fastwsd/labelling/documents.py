"""Streams the text of users' files and folders."""

import codecs
import gzip
import io
import json
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from fastwsd.corpora.decoding import decode
from fastwsd.corpora.sheets import as_text
from fastwsd.errors import InputError
from fastwsd.labelling.markup import docx_text, mask_markdown

STANDARD_INPUT = Path("-")
BLOCK_BYTES = 1 << 20
MARKDOWN = (".md", ".markdown")
JSON_LINES = (".jsonl", ".ndjson")
# What is read in a folder, beside numbered files (wsj.0001). A file that is named is always read.
TEXT_SUFFIXES = {"", ".txt", ".text", ".log", ".rst", ".docx", *MARKDOWN, *JSON_LINES}
OTHER_DOCUMENTS = {".doc", ".epub", ".odt", ".pages", ".pdf", ".rtf", ".xls", ".xlsx"}
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
UNFINISHED = re.compile(rb"[\x80-\xbf]{1,3}")  # the rest of a UTF-8 character
CONTROL_CODE = re.compile(rb"[\x00-\x08\x0e-\x19]")  # A text may have a stray one, but not many.
LONE_RETURN = re.compile(r"\r(?!\n)")


class NotTextError(InputError):
    """A file is whole, but holds no running text. In a folder it is merely skipped."""


class Document(NamedTuple):
    """A text in consecutive blocks: a whole file, or the record on one `line` of it."""

    blocks: Iterable[str]
    line: int | None = None
    id: str = ""  # a record's own


def files_in(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """The files at any depth, by name, without hidden ones and Word's lock files."""
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = sorted(
            name for name in folders if name[0] != "." and Path(parent, name).resolve() not in seen
        )
        yield from (Path(parent, n) for n in sorted(names) if not n.startswith((".", "~$")))


def suffix_of(path: Path) -> str:
    """The suffix of the file's content: ``.txt`` for ``news.TXT.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def looks_like_text(path: Path) -> bool:
    suffix = suffix_of(path)
    is_special = path.exists() and not path.is_file()  # Opening a pipe would wait for ever.
    return (suffix in TEXT_SUFFIXES or suffix[1:].isdigit()) and not is_special


def read_documents(path: Path) -> Iterator[Document]:
    """The text of a file. Use up each document's blocks before asking for the next."""
    suffix = suffix_of(path)
    if suffix in OTHER_DOCUMENTS:
        raise NotTextError(f"{path}: {suffix} files are not read. Save it as text or DOCX.")
    if suffix == ".docx":
        yield Document([docx_text(b"".join(read_blocks(path)), path)])
        return
    blocks = decode_blocks(read_blocks(path), path)
    first = next(blocks, "")
    blocks = chain([first], blocks)
    if suffix in MARKDOWN:
        yield Document([mask_markdown("".join(blocks))])
    elif suffix in JSON_LINES or (not suffix and first.lstrip().startswith('{"')):
        yield from read_records(blocks, path)
    else:
        yield Document(blocks)


def read_blocks(path: Path) -> Iterator[bytes]:
    """Blocks that end between characters, so that each can be decoded alone."""
    open_file: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open_file(path, "rb") as file:
        try:
            block = file.read(BLOCK_BYTES)
            while block:
                following = file.read(BLOCK_BYTES)
                cut = rest.end() if (rest := UNFINISHED.match(following)) else 0
                yield block + following[:cut]
                block = following[cut:]
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{path} is damaged or cut short ({error}). Copy it again.") from None


def decode_blocks(blocks: Iterator[bytes], path: Path) -> Iterator[str]:
    first = next(blocks, b"")
    blocks = chain([first], blocks)
    if first.startswith(UTF16_MARKS):
        texts = codecs.iterdecode(blocks, "utf-16")
    elif len(CONTROL_CODE.findall(first, 0, 4096)) > 1 + len(first[:4096]) // 50:
        raise NotTextError(f"{path} is not text. If it should be, save it as UTF-8.")
    else:
        texts = (decode(block, path) for block in blocks if block)
    try:
        for text, following in pairwise(chain(texts, [""])):
            yield LONE_RETURN.sub("\n", text + following[:1])[: len(text)]
    except UnicodeDecodeError:
        raise InputError(f"{path} is damaged or cut short. Save it again as UTF-8.") from None


def read_records(blocks: Iterable[str], path: Path) -> Iterator[Document]:
    """The ``text`` of each object in JSON Lines."""
    for number, line in enumerate(lines_of(blocks), 1):
        if line.isspace():
            continue
        try:
            record = {key.strip().lower(): v for key, v in json.loads(line, strict=False).items()}
        except (ValueError, AttributeError, RecursionError):
            raise InputError(
                f"{path}, line {number}: not a whole JSON object. Put one on each line."
            ) from None
        if "word" in record and "file_start" in record:
            raise NotTextError(f"{path} is a table that `find` wrote. Name the texts themselves.")
        if not isinstance(record.get("text", 0), str | None):
            raise InputError(f'{path}, line {number}: no "text" string. Give each object one.')
        yield Document([record["text"] or ""], number, as_text(record.get("id")))


def lines_of(blocks: Iterable[str]) -> Iterator[str]:
    unfinished: list[str] = []
    for block in blocks:
        for part in io.StringIO(block, newline="\n"):
            unfinished.append(part)
            if part.endswith("\n"):
                yield "".join(unfinished)
                unfinished.clear()
    if unfinished:
        yield "".join(unfinished)
