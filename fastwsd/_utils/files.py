"""Writes files whole or not at all, and never over a person's work."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from fastwsd.errors import InputError, OverwriteError, some

type StrPath = str | os.PathLike[str]
# Says, from a file's content, what would be lost if it were replaced.
type Losses = Callable[[Path], Iterable[str]]


def check_overwrite(path: StrPath, losses: Losses, *, force: bool = False) -> None:
    """The overwrite rule, which every writer applies before its slow work.

    An existing file is replaced only if its content shows it to be fastwsd's own output of the
    same kind, and the new output keeps whatever a person put in it. Otherwise the error names
    what would be lost. With `force` it is replaced regardless.
    """
    check_writable(path)
    file = Path(path)
    if force or not file.exists() or (file.stat().st_size < 100 and not file.read_bytes().strip()):
        return
    try:
        lost = list(losses(file))
    except InputError as error:
        lost = [f"What it holds, since: {error}"]
    if lost:
        raise OverwriteError(
            f"{path} was not overwritten. Write to a new file, or add --force (force=True) to "
            "replace it and lose this:\n" + some(lost, "\n")
        )


def unless_it_is(kind: str, is_that_kind: Callable[[Path], bool]) -> Losses:
    """For files that nobody edits, such as models."""
    return lambda path: [] if is_that_kind(path) else [f"Its content, which is no {kind}."]


def unless_it_repeats(lines: Iterable[str]) -> Losses:
    """For text in which a person's line looks like one of ours, such as a key."""

    def losses(path: Path) -> Iterator[str]:
        kept = {(), *(tuple(line.split()) for line in lines)}
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(file, 1):
                if tuple(line.split()) not in kept:
                    yield f"Line {number}, which the new output lacks: {line.strip()!r:.100}"

    return losses


def check_writable(path: StrPath) -> None:
    """Refuse a path that `atomic_write` could not write, so that no slow work is wasted."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        kind = "a folder" if target.is_dir() else "not a regular file"
        raise InputError(f"Cannot write {path}: it is {kind}. Name a file.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}. Create it.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: permission denied. Choose another place.")
    for name in f"~${target.name}", f".~lock.{target.name}#":  # Excel's and LibreOffice's
        if target.exists() and os.path.lexists(target.parent / name):
            raise InputError(
                f"Cannot write {path}: it is open in a spreadsheet program. Close it there or, if "
                f"it is closed, delete {name} beside it."
            )
    try:
        target.open("r+b").close()
    except FileNotFoundError:
        pass
    except PermissionError:
        raise InputError(
            f"Cannot write {path}: permission denied. It is read-only, or open in another program."
        ) from None


@contextmanager
def atomic_write(
    path: StrPath, *, durable: bool = True, draft: Path | None = None
) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` only if the block ends without an error.

    A link is followed and an existing file's permissions are kept. `durable` waits until the
    bytes are on disk; a cache can do without. A caller that clears up after killed runs names
    the `draft`.
    """
    check_writable(path)
    target = Path(path).resolve()
    draft = draft or target.with_name(f".fastwsd-{secrets.token_hex(6)}.tmp")
    mode = target.stat().st_mode & 0o777 if target.exists() else 0o666
    try:
        with open(draft, "x+b", opener=partial(os.open, mode=mode)) as file:
            with suppress(OSError):  # There is no file yet, or its disk has no permissions.
                shutil.copymode(target, draft)
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, draft, str(draft)):
            error.filename = str(path)  # the name that the user knows
        raise
    finally:
        draft.unlink(missing_ok=True)


def digest_of(path: Path) -> bytes | None:
    """Changes with the file's content; None if there is no file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def hidden_beside(path: StrPath, suffix: str) -> Path:
    """A hidden file that belongs to `path`."""
    target = Path(path).resolve()
    name = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:12]
    return target.with_name(f".fastwsd-{name}{suffix}")


@contextmanager
def locked(path: StrPath) -> Iterator[None]:
    """Keep other runs from writing `path`. The lock ends with its process, even in a kill."""
    from filelock import FileLock, Timeout

    name = hidden_beside(path, ".lock")
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(name, timeout=0.2, thread_local=False))
        except Timeout:
            raise InputError(
                f"Another run is writing {path}. Let it finish or leave it, or name another file."
            ) from None
        except OSError, NotImplementedError:
            pass  # This disk has no locks. Writers still see that the file changed under them.
        try:
            yield
        finally:
            with suppress(OSError):  # Windows deletes it as the lock ends.
                name.unlink()


def files_in(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """The files at any depth, by name, without hidden ones and Word's lock files."""
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = sorted(
            name for name in folders if name[0] != "." and Path(parent, name).resolve() not in seen
        )
        yield from (Path(parent, n) for n in sorted(names) if not n.startswith((".", "~$")))


def shown(path: StrPath) -> str:
    """A file's name as valid Unicode, which not every name on disk is."""
    return os.fsencode(path).decode(errors="replace")


def is_among(path: StrPath, files: Iterable[Path]) -> bool:
    return Path(path).exists() and any(file.exists() and file.samefile(path) for file in files)
