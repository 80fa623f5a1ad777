"""Joins the rows that several files share, as `fastwsd.read` does, but on disk."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import fields
from itertools import groupby
from operator import attrgetter, itemgetter

from fastwsd.corpora.instance import Instance
from fastwsd.corpora.merging import merge
from fastwsd.streaming.packing import pack, unpack
from fastwsd.streaming.scratch import scratch_database

FIELDS = [field.name for field in fields(Instance) if field.name != "row"]
# The nth of one file's equal rows goes with the nth of another's.
IN_GROUPS = """
    WITH counted AS (
        SELECT rowid AS place, identity,
               ROW_NUMBER() OVER (PARTITION BY identity, file ORDER BY rowid) AS nth
        FROM rows
    ), grouped AS (
        SELECT place, MIN(place) OVER (PARTITION BY identity, nth) AS first FROM counted
    )
    SELECT first, place FROM grouped ORDER BY first, place
"""


def merged(instances: Iterable[Instance]) -> Iterator[Instance]:
    with scratch_database("CREATE TABLE rows (identity, file, instance)") as database:
        for number, (_, file) in enumerate(groupby(instances, attrgetter("file"))):
            entries = ((_digest(one), number, _pack(one)) for one in file)
            database.executemany("INSERT INTO rows VALUES (?, ?, ?)", entries)
        fetch = "SELECT instance FROM rows WHERE rowid = ?"
        for _, group in groupby(database.execute(IN_GROUPS), itemgetter(0)):
            packed = (database.execute(fetch, [place]).fetchone()[0] for _, place in group)
            yield from merge([[_unpack(one)] for one in packed])


def _digest(instance: Instance) -> bytes:
    return hashlib.blake2b(ascii(instance.identity).encode(), digest_size=16).digest()


def _pack(instance: Instance) -> str:
    return pack([{name: getattr(instance, name) for name in FIELDS}, {**instance.row}])


def _unpack(text: str) -> Instance:
    own, row = unpack(text)
    own["tags"] = tuple(map(tuple, own["tags"]))
    return Instance(**own, row=row)
