"""JSON Lines: an object on each line. A JSON array of objects is read too."""

import io
import json
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from typing import Any, Self

from fastwsd import limits
from fastwsd.corpora.decoding import parse_json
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


def read_jsonlines(
    lines: Iterable[str], file: str, required: Collection[str], size: int | None = None
) -> Iterator[Sheet]:
    """The table whole, or in sheets of about `size` characters."""
    records: list[tuple[int, Any]] = []
    length = 0
    for number, record, characters in read_records(lines, file):
        if size and length >= size:
            yield sheet_of_records(records, file, required)
            records, length = [], 0
        records.append((number, record))
        length += characters
    yield sheet_of_records(records, file, required)


def read_records(lines: Iterable[str], file: str) -> Iterator[tuple[int, Any, int]]:
    """Each value with its line and its length. An array's are read at once, and go by position."""
    decoder = json.JSONDecoder(parse_float=TypedNumber, strict=False)
    lines, is_first = iter(lines), True
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        is_array = is_first and line.lstrip().startswith("[")
        is_first, text = False, joined(line, lines, file) if is_array else line.rstrip("\r\n")
        limits.check_line(0 if is_array else len(text), file)
        try:
            value = parse_json(text, decoder)
        except ValueError as error:
            raise InputError(
                f"{file}, line {number + getattr(error, 'lineno', 1) - 1}: not valid JSON, or cut "
                f"short ({getattr(error, 'msg', error)}). Each line must be one whole object."
            ) from None
        if is_array:
            yield from ((n, one, len(text) // len(value)) for n, one in enumerate(value, 1))
        else:
            yield number, value, len(text)


def joined(first: str, others: Iterable[str], file: str) -> str:
    text = io.StringIO(newline="")
    for line in chain([first], others):
        limits.check_size(text.tell() + text.write(line), file)
    return text.getvalue()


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
    limits.check_cells(len(columns), len(columns) * len(rows), sum(map(len, rows.values())), file)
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
