"""Room on disk for what would otherwise grow in memory with the input."""

import sqlite3
from collections.abc import Iterator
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
