"""The finished partitions of a run, in a hidden file beside its output.

Each result is stored under a digest of the job and the partition's content. So a run can only
reuse what it would have computed itself, whatever has changed since. SQLite makes each entry
whole or absent after a kill, and its lock keeps a second run away from the same output.
"""

import hashlib
import logging
import os
import secrets
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fastwsd.errors import FastWSDError, InputError

logger = logging.getLogger(__name__)

VERSION = 1
SCHEMA = f"""
    BEGIN;
    CREATE TABLE results (digest BLOB PRIMARY KEY, checksum INTEGER, summary TEXT, rows BLOB);
    PRAGMA user_version = {VERSION};
    COMMIT;
"""
# The lock is then held until the end. Checksums catch what a power cut does without syncing.
LOCK = """
    PRAGMA synchronous = OFF;
    BEGIN EXCLUSIVE;
    PRAGMA locking_mode = EXCLUSIVE;
    COMMIT;
"""
LOCK_WAIT_SECONDS = 0.2


class Journal:
    """Made by `open_journal`. `draft` is where the output may be assembled."""

    def __init__(self, database: sqlite3.Connection, draft: Path) -> None:
        self._database, self.draft = database, draft

    def summary(self, digest: bytes) -> str | None:
        """What `add` was told of a partition, if its entry is there and intact."""
        query = """SELECT checksum, CAST(summary AS BLOB), CAST(rows AS BLOB) FROM results
                   WHERE digest = ? AND summary NOT NULL AND rows NOT NULL"""
        for checksum, summary, rows in self._database.execute(query, [digest]).fetchall():
            if checksum == zlib.crc32(summary + rows):
                return summary.decode()
        return None

    def rows(self, digest: bytes) -> str:
        query = "SELECT rows FROM results WHERE digest = ?"
        return zlib.decompress(self._database.execute(query, [digest]).fetchone()[0]).decode()

    def add(self, digest: bytes, summary: str, rows: str) -> None:
        packed = zlib.compress(rows.encode(), 1)
        entry = digest, zlib.crc32(summary.encode() + packed), summary, packed
        self._database.execute("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?)", entry)


@contextmanager
def open_journal(output: Path) -> Iterator[Journal]:
    """Lock and open the output's journal. It is kept only if running again could finish the job."""
    target = output.resolve()
    stem = f".fastwsd-{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:12]}"
    path = target.with_name(f"{stem}.progress")
    with _explained(output):
        database = _connect(path, output)
        is_useful = False
        try:
            for draft in target.parent.glob(f"{stem}.*.tmp"):  # A run was killed while writing.
                draft.unlink(missing_ok=True)
            yield Journal(database, target.with_name(f"{stem}.{secrets.token_hex(4)}.tmp"))
        except BaseException as error:
            with suppress(sqlite3.Error):
                has_work = database.execute("SELECT 1 FROM results").fetchone() is not None
                is_useful = has_work and not isinstance(error, InputError) and not _is_damage(error)
            raise
        finally:
            database.close()
            if is_useful:
                logger.info(f"The work on {output} is kept. Run the same command again to go on.")
            else:
                _delete(path)


def _connect(path: Path, output: Path) -> sqlite3.Connection:
    with suppress(FileExistsError):  # Opening and closing it here would drop this process's lock.
        path.touch(mode=0o600, exist_ok=False)  # It holds the user's text.
    database = sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS, isolation_level=None)
    try:
        database.executescript(LOCK)
        [version] = database.execute("PRAGMA user_version").fetchone()
        if version == 0:
            database.executescript(SCHEMA)
        if version in (0, VERSION):
            return database
    except sqlite3.Error as error:
        if not _is_damage(error) or not path.stat().st_size:
            database.close()
            raise
    database.close()
    logger.warning(f"The progress on {output} is damaged or of another version. Starting afresh.")
    _delete(path)
    return _connect(path, output)


def _delete(path: Path) -> None:
    for suffix in ("-journal", ""):  # The first is SQLite's own, if a kill left it.
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def _is_damage(error: BaseException) -> bool:
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def _code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


@contextmanager
def _explained(output: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        if _code(error) == sqlite3.SQLITE_BUSY:
            message = f"Another run is writing {output}. Wait for it, or name another file."
        else:
            message = f"Cannot keep the progress on {output}: {error}. Check the disk; run again."
        raise FastWSDError(message) from None
