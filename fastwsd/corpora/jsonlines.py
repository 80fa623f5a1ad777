"""JSON Lines: an object on each line. A JSON array of objects is read too."""

import json
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, Self

from fastwsd.corpora.sheets import Row, Sheet, all_columns, is_header, missing_column, name_columns
from fastwsd.errors import InputError


class TypedNumber(float):
    """A number that prints as it was typed, so that the sense 1.10 does not become 1.1."""

    typed: str

    def __new__(cls, typed: str) -> Self:
        number = super().__new__(cls, typed)
        number.typed = typed
        return number

    def __str__(self) -> str:
        return self.typed


def read_jsonlines(text: str, file: str, required: Collection[str]) -> Sheet:
    decoder = json.JSONDecoder(parse_float=TypedNumber, strict=False)
    is_array = text.lstrip().startswith("[")
    records = {}
    for number, line in enumerate([text] if is_array else re.split(r"\r\n?|\n", text), 1):
        try:
            if line.strip():
                records[number] = decoder.decode(line)
        except (ValueError, RecursionError) as error:
            line_number = number + getattr(error, "lineno", 1) - 1
            raise InputError(
                f"{file}, line {line_number}: not valid JSON, or cut short "
                f"({getattr(error, 'msg', error)}). Each line must be one whole object."
            ) from None
    numbered = enumerate(records[1], 1) if is_array else records.items()
    return sheet_of_records(numbered, file, required)


def sheet_of_records(
    records: Iterable[tuple[int, Any]], file: str, required: Collection[str]
) -> Sheet:
    names = lru_cache(lambda keys: name_columns(keys, file))
    rows = {}
    for number, record in records:
        if not isinstance(record, Mapping):
            raise InputError(
                f"{file}, line {number}: {record!r:.60} is not an object with the keys "
                f"{' and '.join(required)}."
            )
        if any(value not in (None, "") for value in map(plain, record.values())):
            rows[number] = dict(zip(names(tuple(record)), record.values(), strict=True))
    columns = all_columns(rows.values())
    if not is_header(columns, required):
        raise missing_column(file, [columns], required)
    return Sheet(rows, columns)


def json_lines(rows: Iterable[Row], *, ascii_only: bool = False) -> Iterator[str]:
    encoder = json.JSONEncoder(ensure_ascii=ascii_only, default=str)
    for row in rows:
        line = encoder.encode({name: plain(cell) for name, cell in row.items()})
        # Some readers split at these.
        for character in "\x85\u2028\u2029":
            line = line.replace(character, f"\\u{ord(character):04x}")
        yield line + "\n"


def plain(cell: Any) -> Any:
    """A cell without NumPy's types, and without NaN, which JSON lacks."""
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell
