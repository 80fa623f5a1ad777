"""Writes files whole or not at all."""

import os
import secrets
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from fastwsd.errors import InputError

StrPath: TypeAlias = str | os.PathLike[str]

SEAL_NANOSECONDS = 100_000_000


def check_writable(path: StrPath) -> None:
    """Refuse a path that `atomic_write` could not write, so that no slow work is wasted."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        kind = "a folder" if target.is_dir() else "not a regular file"
        raise InputError(f"Cannot write {path}: it is {kind}. Name a file.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}. Create it.")
    if not os.access(target.parent, os.W_OK) or (
        target.exists() and not os.access(target, os.W_OK)
    ):
        raise InputError(f"Cannot write {path}: permission denied. Choose another place.")


@contextmanager
def atomic_write(
    path: StrPath, *, durable: bool = True, sealed: bool = False, draft: Path | None = None
) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` only if the block ends without an error.

    A link is followed and an existing file's permissions are kept. `durable` waits until the
    bytes are on disk; a cache can do without. For `sealed`, see `is_sealed`. A caller that
    clears up after killed runs names the `draft`.
    """
    check_writable(path)
    target = Path(path).resolve()
    draft = draft or target.with_name(f".fastwsd-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("x+b") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if sealed:
            now = time.time_ns()
            with suppress(OSError):  # Then the file merely counts as edited.
                os.utime(draft, ns=(now, now - (now - _seal(draft)) % SEAL_NANOSECONDS))
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            error.filename = str(path)  # the name that the user knows
        raise
    finally:
        draft.unlink(missing_ok=True)


def is_sealed(path: Path) -> bool:
    """Whether `atomic_write` sealed the file, and nothing has saved it since.

    A key has no room for a mark, and a second file would be in the user's way. So the seal is a
    checksum in the last digits of the modification time, which moves by under a tenth of a second.
    """
    return path.stat().st_mtime_ns % SEAL_NANOSECONDS == _seal(path)


def _seal(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    # NTFS counts in steps of 100 ns. Zero is what a coarser clock would give every file.
    return 100 * (1 + checksum % (SEAL_NANOSECONDS // 100 - 1))
