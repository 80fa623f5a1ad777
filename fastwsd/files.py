"""Writes files whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from fastwsd.errors import InputError

StrPath: TypeAlias = str | os.PathLike[str]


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
def atomic_write(path: StrPath, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` only if the block ends without an error.

    A link is followed and an existing file's permissions are kept. `durable` waits until the
    bytes are on disk; a cache can do without.
    """
    check_writable(path)
    target = Path(path).resolve()
    draft = target.with_name(f".fastwsd-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            error.filename = str(path)  # the name that the user knows
        raise
    finally:
        draft.unlink(missing_ok=True)
