"""Joins the rows that several files share, as `fastwsd.read` does, but on disk."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import fields
from itertools import groupby
from operator import attrgetter, itemgetter

from fastwsd._utils.scratch import scratch_database
from fastwsd.data.instance import Instance, fold
from fastwsd.data.merging import Merger, name_of
from fastwsd.errors import SHOWN_IN_A_MESSAGE
from fastwsd.streaming.packing import pack, unpack

FIELDS = [field.name for field in fields(Instance) if field.name != "row"]
# Rows with one text come together, at the place of the first.
IN_GROUPS = "SELECT MIN(rowid) OVER (PARTITION BY text) AS first, rowid FROM rows ORDER BY 1, 2"
SAME_IDS = """
    SELECT MIN(place), MAX(place) FROM merged WHERE name NOT NULL
    GROUP BY name HAVING MIN(file) < MAX(file)
"""


def merged(instances: Iterable[Instance]) -> Iterator[Instance]:
    with scratch_database("CREATE TABLE rows (text, file, instance)") as database:
        database.execute("CREATE TABLE merged (place INTEGER PRIMARY KEY, name, file, instance)")

        def fetch(place: int) -> tuple[int, Instance]:
            query = "SELECT file, instance FROM rows WHERE rowid = ?"
            file, packed = database.execute(query, [place]).fetchone()
            return file, _unpack(packed)

        for number, (_, own) in enumerate(groupby(instances, attrgetter("file"))):
            entries = ((_digest(one), number, _pack(one)) for one in own)
            database.executemany("INSERT INTO rows VALUES (?, ?, ?)", entries)
        merger = Merger()
        for _, group in groupby(database.execute(IN_GROUPS), itemgetter(0)):
            rows = {place: fetch(place) for _, place in group}
            for (place, (file, old)), new in zip(
                rows.items(), merger.merge([*rows.values()]), strict=True
            ):
                if new:
                    name = ascii((new.id, fold(new.word))) if new.id and new is old else None
                    database.execute(
                        "INSERT INTO merged VALUES (?, ?, ?, ?)", (place, name, file, _pack(new))
                    )
        pairs = database.execute(SAME_IDS).fetchmany(SHOWN_IN_A_MESSAGE)
        merger.report([f"{name_of(fetch(b)[1])} and {fetch(a)[1].place}" for a, b in pairs])
        for [packed] in database.execute("SELECT instance FROM merged ORDER BY place"):
            yield _unpack(packed)


def _digest(instance: Instance) -> bytes:
    return hashlib.blake2b(ascii(instance.identity[1:]).encode(), digest_size=16).digest()


def _pack(instance: Instance) -> str:
    return pack([{name: getattr(instance, name) for name in FIELDS}, {**instance.row}])


def _unpack(text: str) -> Instance:
    own, row = unpack(text)
    own["tags"] = tuple(map(tuple, own["tags"]))
    own["row_target"] = own["row_target"] and tuple(own["row_target"])
    return Instance(**own, row=row)
