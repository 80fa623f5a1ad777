"""Room on disk for what would otherwise grow in memory with the input."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from fastwsd.errors import FastWSDError


@contextmanager
def scratch_database(schema: str) -> Iterator[sqlite3.Connection]:
    """SQLite keeps it in memory while it is small, and leaves no file behind after a kill."""
    try:
        with closing(sqlite3.connect("")) as database:
            database.execute(schema)
            yield database
    except sqlite3.Error as error:
        raise FastWSDError(
            f"Cannot write a temporary file: {error}. Free some space, or set TMPDIR to a folder "
            "that has some."
        ) from None


@contextmanager
def counting() -> Iterator[Callable[[str | bytes], int]]:
    """Yield a function that says how often it has been given a key, this time included."""
    with scratch_database("CREATE TABLE keys (key PRIMARY KEY, count) WITHOUT ROWID") as database:

        def count(key: str | bytes) -> int:
            if database.execute("INSERT OR IGNORE INTO keys VALUES (?, 1)", [key]).rowcount:
                return 1
            database.execute("UPDATE keys SET count = count + 1 WHERE key = ?", [key])
            return database.execute("SELECT count FROM keys WHERE key = ?", [key]).fetchone()[0]

        yield count
