"""JSON Lines: an object on each line. A JSON array of objects is read too."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from typing import Any

from fastwsd._utils import limits
from fastwsd._utils.decoding import parse_json
from fastwsd.data.formats.base import Source, Writer
from fastwsd.data.sheets import Numbered, Request, Row, Sheet, TypedNumber, all_columns, plain
from fastwsd.errors import InputError


def read_jsonl(source: Source) -> Iterator[Sheet]:
    for records in source.request.batches(read_records(source.lines(), source.name)):
        yield sheet_of_records(records, source.request)


class JsonlWriter(Writer):
    def lines(self, rows: Iterable[Row], columns: list[str]) -> list[bytes]:
        return [line.encode() for line in json_lines(rows, self.layout.their_names)]


def read_records(lines: Iterable[str], file: str) -> Iterator[tuple[int, Any, int]]:
    """Each value with its line and its length. An array's are read at once, and go by position."""
    decoder = json.JSONDecoder(parse_float=TypedNumber, strict=False)
    lines, is_first = iter(lines), True
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        is_array = is_first and line.lstrip().startswith("[")
        is_first = False
        if is_array:
            text = whole_array(line, lines, file)
        else:
            limits.check_line(len(text := line.rstrip("\r\n")), file)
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


def whole_array(first: str, others: Iterable[str], file: str) -> str:
    text = io.StringIO(newline="")
    for line in chain([first], others):
        limits.check_size(text.tell() + text.write(line), file)
    return text.getvalue()


def sheet_of_records(records: Iterable[Numbered], request: Request) -> Sheet:
    name_columns, file = lru_cache(request.name_columns), request.file
    rows = {}
    their_names: dict[str, str] = {}
    for number, record in records:
        if not isinstance(record, Mapping):
            raise InputError(
                f"{file}, line {number}: {record!r:.60} is not an object with the keys "
                f"{' and '.join(request.required)}."
            )
        if any(value not in (None, "") for value in map(plain, record.values())):
            names, theirs = name_columns(tuple(record))
            rows[number] = dict(zip(names, record.values(), strict=True))
            their_names |= theirs
    columns = all_columns(rows.values())
    limits.check_cells(len(columns), len(columns) * len(rows), sum(map(len, rows.values())), file)
    if not {*request.required} <= {*columns}:
        raise request.missing_column([[their_names.get(name, name) for name in columns]])
    return Sheet(rows, columns, their_names)


def json_lines(
    rows: Iterable[Row], their_names: Mapping[str, str] | None = None, *, ascii_only: bool = False
) -> Iterator[str]:
    names = their_names or {}
    encoder = json.JSONEncoder(ensure_ascii=ascii_only, default=str)
    for row in rows:
        line = encoder.encode({names.get(name, name): plain(cell) for name, cell in row.items()})
        # Some readers split at these.
        for character in "\x85\u2028\u2029":
            line = line.replace(character, f"\\u{ord(character):04x}")
        yield line + "\n"
