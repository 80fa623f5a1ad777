"""Rows as JSON, from which dates and typed numbers come back as they were."""

import json
from collections.abc import Callable
from datetime import date, datetime
from typing import Any

from fastwsd.data.sheets import Row, TypedNumber

PARSERS: dict[type, Callable[[str], Any]] = {
    date: date.fromisoformat,
    datetime: datetime.fromisoformat,
    TypedNumber: TypedNumber,
}
PARSERS_BY_NAME = {kind.__name__: parser for kind, parser in PARSERS.items()}


def pack(rows: list[Row]) -> str:
    special = [
        (index, name, type(cell).__name__, str(cell))
        for index, row in enumerate(rows)
        for name, cell in row.items()
        if type(cell) in PARSERS
    ]
    return json.dumps([rows, special], default=str, separators=(",", ":"))


def unpack(text: str) -> list[Row]:
    rows, special = json.loads(text)
    for index, name, kind, cell in special:
        rows[index][name] = PARSERS_BY_NAME[kind](cell)
    return rows
