"""Opens users' files and archives, refusing damage and whatever unpacks past the limits."""

import bz2
import gzip
import io
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import IO, Any

from fastwsd._utils import limits
from fastwsd._utils.files import StrPath
from fastwsd.errors import InputError

STANDARD_INPUT = Path("-")
BLOCK_BYTES = 1 << 20
UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}
# zipfile would unpack the other methods without regard to the stated size.
ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
# What zipfile, gzip and bz2 raise for a damaged or locked file.
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


class _Unpacked(io.RawIOBase):
    """The content of a compressed stream, which may be a pipe."""

    def __init__(self, packed: IO[bytes], suffix: str, name: object) -> None:
        self.packed, self.name = _Counted(packed), name
        self.content, self.count = UNPACKERS[suffix](self.packed), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size = self.content.readinto(memoryview(buffer)[:BLOCK_BYTES])
        except DAMAGE as error:
            raise damaged(self.name, error) from None
        self.count += size
        limits.check_expansion(self.packed.count, self.count, self.name, limits.FREE_STREAM_BYTES)
        return size


class _Counted:
    def __init__(self, stream: IO[bytes]) -> None:
        self.stream, self.count = stream, 0

    def read(self, size: int) -> bytes:
        self.count += len(block := self.stream.read(size))
        return block


@contextmanager
def open_bytes(path: StrPath | Traversable) -> Iterator[IO[bytes]]:
    """A buffered stream of a file of any size, unpacked if its name ends in ``.gz`` or ``.bz2``.

    ``-`` is standard input.
    """
    file = Path(path) if isinstance(path, str | os.PathLike) else path
    if file == STANDARD_INPUT:
        yield sys.stdin.buffer
        return
    if file.is_dir():
        raise InputError(f"{path} is a folder. Name the files in it.")
    suffix = Path(file.name).suffix.lower()
    is_member = isinstance(file, zipfile.Path)
    with unzipping(path) if is_member else nullcontext(), file.open("rb") as stream:
        is_packed = suffix in UNPACKERS
        yield io.BufferedReader(_Unpacked(stream, suffix, path)) if is_packed else stream


def read_bytes(path: StrPath | Traversable) -> bytes:
    with open_bytes(path) as stream:
        return whole_content(iter(partial(stream.read, BLOCK_BYTES), b""), path)


def whole_content(blocks: Iterable[bytes], path: object) -> bytes:
    content = io.BytesIO()
    content.writelines(within_whole_limits(blocks, path))
    return content.getvalue()


def within_whole_limits(blocks: Iterable[bytes], path: object) -> Iterator[bytes]:
    """A file's blocks, within the limits for what is held at once."""
    is_on_disk = isinstance(path, str | os.PathLike) and Path(path).is_file()
    size = Path(str(path)).stat().st_size if is_on_disk else None
    limits.check_size(size or 0, path)
    unpacked = 0
    for block in blocks:
        limits.check_size(unpacked := unpacked + len(block), path)
        limits.check_expansion(size or unpacked, unpacked, path)
        yield block


def suffix_of(path: StrPath) -> str:
    """The suffix of the file's content: ``.txt`` for ``news.TXT.gz``."""
    return Path(Path(path).name.lower().removesuffix(".gz").removesuffix(".bz2")).suffix


def read_lines(stream: IO[bytes], path: object) -> Iterator[bytes]:
    return limits.bounded(iter(lambda: stream.readline(limits.LINE_LENGTH + 1), b""), path)


def open_zip(file: StrPath | IO[bytes], path: object) -> zipfile.ZipFile:
    """An archive whose members are in proportion to its size. Read them inside `unzipping`."""
    size = Path(file).stat().st_size if isinstance(file, str | os.PathLike) else file.seek(0, 2)
    with unzipping(path):
        archive = zipfile.ZipFile(file)
        members = archive.infolist()
        if any(member.compress_type not in ZIP_METHODS for member in members):
            raise ValueError("an unusual compression method")
        # zipfile.Path would take for ever over these.
        if any(name[:2] == "//" or name.count("/") > limits.NESTING for name in archive.namelist()):
            raise ValueError("an impossible name")
    limits.check_expansion(size, sum(member.file_size for member in members), path)
    return archive


def open_office_file(data: bytes, path: object) -> zipfile.ZipFile:
    """A workbook or Word document whose parts are whole and, as their standard asks, lack DTDs."""
    archive = open_zip(io.BytesIO(data), path)
    limits.check_size(sum(part.file_size for part in archive.infolist()), path)
    with unzipping(path):
        for part in archive.infolist():
            with archive.open(part) as stream:
                head = stream.read(BLOCK_BYTES)
                if part.filename.endswith((".xml", ".rels")) and b"<!ENTITY" in head:
                    raise entities_refused(path)
                while stream.read(BLOCK_BYTES):  # A false size fails the checksum at the end.
                    pass
    return archive


@contextmanager
def unzipping(path: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except DAMAGE as error:
        raise damaged(path, error) from error


def damaged(path: object, error: Exception) -> InputError:
    return InputError(f"{path} is damaged or cut short ({error}). Save or copy it again.")


def entities_refused(path: object) -> InputError:
    return InputError(
        f"{path} declares XML entities, which are never expanded or fetched. Write their text out."
    )


def broken_markup(path: object, error: Any, *, at_end: bool) -> InputError:
    """For one of lxml's syntax errors, which include its limits on depth and on a text's length."""
    if re.search("(?i)huge|excessive|too long|amplification", error.msg):
        cause = "the markup is past the limit of 256 levels, or of 10 MB for one text"
    else:
        cause = "the file is cut short" if at_end else f"broken markup ({error.msg})"
    return InputError(f"{path}, line {error.lineno}: {cause}. Mend or copy it again.")
