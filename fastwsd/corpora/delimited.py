"""CSV with any usual separator, and TSV."""

import codecs
import csv
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from types import SimpleNamespace
from typing import Any

from fastwsd import limits
from fastwsd.corpora.sheets import (
    MAX_TITLE_ROWS,
    Row,
    Sheet,
    as_text,
    build_sheet,
    is_header,
    missing_column,
)
from fastwsd.errors import InputError

Line = tuple[int, list[str]]

SEPARATORS = ",\t;|"
# A spreadsheet would run these as formulas. They are written after an apostrophe, which reading
# takes off again. Numbers and a lone sign are harmless.
FORMULA = re.compile(r"'*[\t\r\n ]*(?:=|[-+@](?![\d.,]*(?:e[-+]?\d+)?\Z))")
MAX_HEADER_LINES = 10  # A column's name may hold line breaks.


def read_delimited(
    lines: Iterator[str], file: str, required: Collection[str], size: int | None = None
) -> Iterator[Sheet]:
    """The table whole, or in sheets of about `size` characters."""
    # `bounded` has the limit, and the better message.
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.LINE_LENGTH))
    lines = limits.bounded(lines, file)
    top = list(islice(lines, MAX_TITLE_ROWS + MAX_HEADER_LINES))
    number, separator, header = find_header(top, file, required)
    lines = chain(top[number - 1 :], lines)
    head = take_rows(lines, 1, separator, file)
    first, piece = number, take_rows(lines, size, separator, file)
    while piece or first == number:
        sheet = build_sheet(header, number, read_body(head + piece, first, separator, file), file)
        sheet.title, sheet.separator = "".join(top[: number - 1]), separator
        sheet.newline = "\r\n" if head[0].endswith("\r\n") else "\n"
        yield sheet
        first, piece = first + (len(piece) or 1), take_rows(lines, size, separator, file)


def find_header(
    lines: list[str], file: str, required: Collection[str]
) -> tuple[int, str, list[str]]:
    """The header's line number, its separator and its cells."""
    candidates = []
    for number in range(1, min(len(lines), MAX_TITLE_ROWS) + 1):
        for separator in SEPARATORS:
            top = lines[number - 1 : number + MAX_HEADER_LINES]
            try:
                header = next(csv.reader(top, delimiter=separator, skipinitialspace=True))
            except csv.Error:  # a cell that no header has
                continue
            candidates.append(header[: limits.COLUMNS])
            if is_header(candidates[-1], required) and (header[1:] or separator == SEPARATORS[-1]):
                return number, separator, header
    raise missing_column(file, candidates, required)


def take_rows(lines: Iterator[str], size: int | None, separator: str, file: str) -> list[str]:
    """The lines of whole rows, up to the row that reaches `size` characters."""
    if size is None:
        return list(lines)
    taken, room = [], size

    def take() -> Iterator[str]:
        nonlocal room
        for line in lines:
            taken.append(line)
            room -= len(line)
            limits.check_line(-room, file)
            yield line

    with suppress(csv.Error):  # `read_body` reports it, with its line.
        for _ in csv.reader(take(), delimiter=separator, skipinitialspace=separator != "\t"):
            if room <= 0:
                break
    return taken


def read_body(lines: list[str], header_line: int, separator: str, file: str) -> list[Line]:
    """The numbered rows under the header, which is ``lines[0]``."""
    spaced = lines[0].count(separator + " ") == lines[0].count(separator)  # word, text, sense
    parsed = parse(lines, header_line, file, delimiter=separator, skipinitialspace=spaced)
    (_, header), *body = (
        quoted_or_plain(parsed, lines, header_line) if separator == "\t" else parsed
    )
    for line, cells in body:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{file}, line {line}: {len(cells)} cells under a header of {len(header)}. "
                f"Put double quotes around a text that holds {separator!r}, or name the column."
            )
        if "'" in "".join(cell[:1] for cell in cells):
            cells[:] = [c[1:] if c.startswith("'") and FORMULA.match(c) else c for c in cells]
    short = [line for line, cells in body if 0 < len(cells) < len(header)]
    if len(body) > 1 and short == [body[-1][0]] and not lines[-1].endswith(("\n", "\r")):
        raise InputError(
            f"{file}, line {short[0]}: the file ends in the middle of a row. "
            "Copy it again, or complete the row."
        )
    return body


def quoted_or_plain(parsed: Iterator[Line], lines: list[str], first: int) -> list[Line]:
    """Most programs write TSV without quoting. Then a quotation mark is part of the text."""
    plain = [(number, line.rstrip("\r\n").split("\t")) for number, line in enumerate(lines, first)]
    if len({len(cells) for _, cells in plain if cells != [""]}) > 1:
        return list(parsed)
    with suppress(InputError):
        if len(quoted := list(parsed)) == len(plain):
            return quoted
    return plain


def parse(lines: list[str], first: int, file: str, **dialect: Any) -> Iterator[Line]:
    reader = csv.reader(lines, strict=True, **dialect)
    line = first
    try:
        for cells in reader:
            yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{file}, line {line}: a quotation mark is unmatched, or the file is cut short "
            f'({error}). Enclose the cell in "…" and double each " inside it.'
        ) from None


def delimited_lines(rows: Iterable[Row], columns: list[str], layout: Sheet) -> list[bytes]:
    lines: list[str] = []
    # With its default line end, the writer quotes both kinds of line break.
    writer = csv.writer(SimpleNamespace(write=lines.append), delimiter=layout.separator)
    writer.writerows([inert(row.get(name)) for name in columns] for row in rows)
    return [(line.removesuffix("\r\n") + layout.newline).encode() for line in lines]


def with_header(lines: list[bytes], columns: list[str], layout: Sheet) -> bytes:
    header = delimited_lines([{name: name for name in columns}], columns, layout)
    parts = [layout.title.encode(), *header, *lines]
    # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
    needs_bom = layout.has_bom or not all(map(bytes.isascii, parts))
    return b"".join([codecs.BOM_UTF8 * needs_bom, *parts])


def inert(cell: Any) -> str:
    text = as_text(cell)
    return f"'{text}" if FORMULA.match(text) else text
