"""A bounded store on disk for vectors, prepared models and the forms of words.

An entry is a row of one SQLite file, whose transactions make it safe under concurrent processes
and kills. A model's arrays have a file of their own, to be mapped. The cache only ever saves time:
whatever goes wrong with it is reported, and the work is done again.
"""

import functools
import hashlib
import json
import logging
import math
import os
import secrets
import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import platformdirs

from fastwsd._utils.array_checks import Arrays
from fastwsd._utils.array_file import map_arrays, write_arrays
from fastwsd._utils.files import atomic_write
from fastwsd.errors import InputError

logger = logging.getLogger(__name__)

CacheKind = Literal["vectors", "models"]

DEFAULT_GIGABYTES = 4
DAY = 86_400  # seconds
LOCK_WAIT_SECONDS = 30
KEYS_PER_QUERY = 500
SCHEMA = """
    PRAGMA page_size = 16384;
    PRAGMA auto_vacuum = FULL;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS entries (
        key BLOB PRIMARY KEY, kind TEXT, day_used INTEGER, checksum INTEGER, value BLOB
    );
    CREATE INDEX IF NOT EXISTS by_age ON entries (day_used);
    COMMIT;
"""


def cache_folder() -> Path:
    """The folder that FASTWSD_CACHE names, or else the platform's usual one."""
    named = os.environ.get("FASTWSD_CACHE")
    return Path(named).expanduser() if named else platformdirs.user_cache_path("fastwsd", False)


def size_limit() -> int:
    """The most bytes the cache may hold, from FASTWSD_CACHE_GB."""
    setting = os.environ.get("FASTWSD_CACHE_GB") or DEFAULT_GIGABYTES
    with suppress(ValueError):
        if 0 <= float(setting) < math.inf:
            return int(float(setting) * 1e9)
    raise InputError(
        f"FASTWSD_CACHE_GB is {setting!r}. Set it to a number of gigabytes, or 0 for no cache."
    )


def usage() -> dict[str, int]:
    """The bytes held, by kind."""
    cache = Cache()
    sizes = {"vectors": 0, "models": sum(size for _, size, _ in cache.array_files())}
    if cache.path.exists():
        with cache.surviving_errors(), cache.transaction() as database:
            # GROUP BY would read every value, to sort them.
            for kind, size in database.execute("SELECT kind, LENGTH(value) FROM entries"):
                sizes[kind] = sizes.get(kind, 0) + (size or 0)
    return sizes


def clear() -> None:
    """Delete every stored vector and prepared model."""
    cache = Cache()
    cache.delete()
    for *_, path in cache.array_files():
        path.unlink(missing_ok=True)


def make_key(*parts: object) -> bytes:
    """A key for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts).encode()).digest()[:16]


class Cache:
    """Bytes by key. When full, it drops the entries that have gone unused for longest."""

    def __init__(self, *, enabled: bool = True) -> None:
        self.path = cache_folder() / "encoders-1.sqlite"
        self.limit = size_limit()
        self.enabled = enabled and self.limit > 0

    def get(self, key: bytes) -> bytes | None:
        return dict(self.get_many([key])).get(key)

    def get_many(self, keys: Sequence[bytes]) -> Iterator[tuple[bytes, bytes]]:
        """Yield the key and value of each entry that is present and intact."""
        damaged = 0
        for first in range(0, len(keys), KEYS_PER_QUERY):
            for key, checksum, value in self._read(keys[first : first + KEYS_PER_QUERY]):
                if checksum == _checksum(key, value):
                    yield key, value
                else:
                    damaged += 1
        if damaged:
            logger.warning("Recomputing %d damaged entries of %s.", damaged, self.path)

    def put(self, kind: CacheKind, entries: Mapping[bytes, bytes]) -> None:
        """Store all of `entries` or none."""
        if not self.enabled or not entries or sum(map(len, entries.values())) >= self.limit:
            return
        rows = [
            (key, kind, _today(), _checksum(key, value), value) for key, value in entries.items()
        ]
        with self.surviving_errors(), self.transaction() as database:
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?)", rows)
            self._trim(database)

    def get_arrays(self, key: bytes) -> tuple[dict[str, Any], Arrays] | None:
        """What `put_arrays` stored, if it is intact. The arrays are mapped, and read-only."""
        path = self._array_file(key)
        if not self.enabled:
            return None
        try:
            found = map_arrays(path)
        except OSError:
            return None
        except ValueError:
            logger.warning("Recomputing %s, which is damaged.", path)
            return None
        with suppress(OSError):  # A read-only cache still serves.
            os.utime(path)
        return found

    def put_arrays(self, key: bytes, about: Mapping[str, Any], arrays: Arrays) -> None:
        """Store a model's arrays, and anything `about` them that JSON can hold."""
        if not self.enabled or sum(array.nbytes for array in arrays.values()) >= self.limit:
            return
        path = self._array_file(key)
        # Under this name, what a killed run leaves is counted, evicted and cleared like the rest.
        draft = path.with_stem(f"{path.stem}-{secrets.token_hex(6)}")
        with self.surviving_errors():
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(path, durable=False, draft=draft) as file:
                with suppress(OSError):
                    draft.chmod(0o600)  # The model may be private.
                write_arrays(file, about, arrays)
            with self.transaction() as database:
                self._trim(database)

    def array_files(self) -> list[tuple[float, int, Path]]:
        """When each was last used, in days, its size and its path. The oldest comes first."""
        files = []
        for path in self.path.parent.glob("prepared-*.arrays"):
            with suppress(OSError):  # Another process has just removed it.
                status = path.stat()
                files.append((status.st_mtime / DAY, status.st_size, path))
        return sorted(files)

    def delete(self) -> None:
        for suffix in ("", "-journal"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        # A connection per transaction: nothing is held across a fork, or while the model runs.
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(mode=0o600)  # Vectors say much about the text they came from.
        with closing(sqlite3.connect(self.path, timeout=LOCK_WAIT_SECONDS)) as database, database:
            database.execute("PRAGMA synchronous = OFF")  # Checksums catch what a power cut does.
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                database.executescript(SCHEMA)
            yield database

    @contextmanager
    def surviving_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, InputError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            # A plain SQLITE_ERROR means that the table is not as it was made.
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                logger.warning("The cache %s is damaged; starting a new one.", self.path)
                with suppress(OSError):
                    self.delete()
                    return
            self.enabled = False
            _report_unusable(self.path, str(error))

    def _array_file(self, key: bytes) -> Path:
        return self.path.with_name(f"prepared-1-{key.hex()}.arrays")

    def _read(self, keys: Sequence[bytes]) -> list[tuple[bytes, int, bytes]]:
        rows = []
        if self.enabled and self.path.exists():
            wanted = f"key IN ({','.join('?' * len(keys))})"
            with self.surviving_errors(), self.transaction() as database:
                query = (
                    "SELECT key, checksum, CAST(IFNULL(value, '') AS BLOB), day_used FROM entries"
                )
                rows = database.execute(f"{query} WHERE {wanted}", keys).fetchall()
                # Marking an entry rewrites it, so that is done once a day at most.
                if any(row[3] != _today() for row in rows):
                    update = f"UPDATE entries SET day_used = ? WHERE {wanted}"
                    with suppress(sqlite3.OperationalError):  # A read-only cache still serves.
                        database.execute(update, (_today(), *keys))
        return [row[:3] for row in rows]

    def _trim(self, database: sqlite3.Connection) -> None:
        size = """SELECT (page_count - freelist_count) * page_size
                  FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        drop_oldest = """DELETE FROM entries WHERE rowid IN
                         (SELECT rowid FROM entries ORDER BY day_used, rowid LIMIT 16)"""
        files = self.array_files()
        while database.execute(size).fetchone()[0] + sum(file[1] for file in files) > self.limit:
            [oldest] = database.execute("SELECT MIN(day_used) FROM entries").fetchone()
            if files and (oldest is None or int(files[0][0]) < oldest):
                with suppress(OSError):  # Windows keeps a file that is mapped.
                    files.pop(0)[2].unlink()
            elif not database.execute(drop_oldest).rowcount:
                break


@functools.cache  # Once is enough.
def _report_unusable(path: Path, cause: str) -> None:
    advice = "Free some space, or set FASTWSD_CACHE to another folder."
    logger.warning("Going on without the cache %s: %s. %s", path, cause, advice)


def _checksum(key: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key))


def _today() -> int:
    return int(time.time() // DAY)
