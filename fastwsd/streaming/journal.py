"""The finished partitions of a run, in a hidden file beside its output.

Each result is stored under a digest of the job and the partition's content. So a run can only
reuse what it would have computed itself, whatever has changed since. SQLite makes each entry
whole or absent after a kill.
"""

import logging
import os
import secrets
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from fastwsd._utils.files import hidden_beside, locked
from fastwsd.errors import FastWSDError, InputError, OverwriteError

logger = logging.getLogger(__name__)

VERSION = 2
SCHEMA = f"""
    BEGIN;
    CREATE TABLE results (digest BLOB PRIMARY KEY, checksum INTEGER, summary TEXT, rows BLOB);
    PRAGMA user_version = {VERSION};
    COMMIT;
"""


class PartitionJournal:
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
def open_journal(output: Path) -> Iterator[PartitionJournal]:
    """Lock and open the output's journal. It is kept only if running again could finish the job."""
    path = hidden_beside(output, ".progress")
    with locked(output), _explained(output):
        database = _connect(path, output)
        is_useful = False
        try:
            for draft in path.parent.glob(f"{path.stem}.*.tmp"):  # A run was killed while writing.
                draft.unlink(missing_ok=True)
            yield PartitionJournal(database, path.with_suffix(f".{secrets.token_hex(4)}.tmp"))
        except BaseException as error:
            with suppress(sqlite3.Error):
                has_work = database.execute("SELECT 1 FROM results").fetchone() is not None
                would_recur = isinstance(error, InputError) and not isinstance(
                    error, OverwriteError
                )
                is_useful = has_work and not would_recur and not _is_damage(error)
            raise
        finally:
            database.close()
            if is_useful:
                logger.info(f"The work on {output} is kept. Run the same command again to go on.")
            else:
                _delete(path)


def _connect(path: Path, output: Path) -> sqlite3.Connection:
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)  # It holds the user's text.
    # The run has its own lock, and many network shares refuse SQLite's.
    address = f"file:{quote(os.fsencode(path))}?nolock=1"
    database = sqlite3.connect(address, isolation_level=None, uri=True)
    try:
        database.execute("PRAGMA synchronous = OFF")  # Checksums catch what a power cut does.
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
        raise FastWSDError(
            f"Cannot keep the progress on {output}: {error}. Check the disk; run again."
        ) from None
