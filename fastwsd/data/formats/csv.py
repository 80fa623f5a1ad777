"""CSV with any usual separator, and TSV."""

import codecs
import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from types import SimpleNamespace
from typing import Any

from fastwsd._utils import limits
from fastwsd._utils.unpacking import suffix_of
from fastwsd.data.formats.base import Source, Writer
from fastwsd.data.labels import AMBIGUOUS
from fastwsd.data.offsets import shifted
from fastwsd.data.sheets import (
    MAX_TITLE_ROWS,
    MissingColumnError,
    Quoted,
    Request,
    Row,
    Sheet,
    as_text,
    build_sheet,
)
from fastwsd.errors import InputError

SEPARATORS = ",\t;|"
# A spreadsheet would run these as formulas. They are written after an apostrophe, which reading
# takes off again. Numbers and a lone sign are harmless.
FORMULA = re.compile(r"'*[\t\r\n ]*(?:=|[-+@](?![\d.,]*(?:e[-+]?\d+)?\Z))")
QUOTATION = re.compile(r'"((?:[^"]|"")*+)("?)')
QUOTED_AMBIGUITY = re.compile(f'"({AMBIGUOUS.pattern})"')
MAX_HEADER_LINES = 10  # A column's name may hold line breaks.


def read_csv(source: Source) -> Iterator[Sheet]:
    lines, request = source.lines(), source.request
    top = list(islice(lines, MAX_TITLE_ROWS + MAX_HEADER_LINES))
    number, separator, header = find_header(top, request)
    records = Records(chain(top[number - 1 :], lines), number, separator, header, request.file)
    for body in request.batches(islice(records, 1, None)):
        sheet = build_sheet(header, number, body, request)
        sheet.title, sheet.separator = "".join(top[: number - 1]), separator
        sheet.newline = "\r\n" if top[number - 1].endswith("\r\n") else "\n"
        sheet.quotes_all_text = is_all_quoted(top[number - 1], separator, len(header))
        sheet.has_bom = source.head.startswith(codecs.BOM_UTF8)
        yield sheet


def find_header(lines: list[str], request: Request) -> tuple[int, str, list[str]]:
    """The header's line number, its separator and its cells."""
    # `Records` has the limit, and the better message.
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.LINE_LENGTH))
    candidates = []
    for number in range(1, min(len(lines), MAX_TITLE_ROWS) + 1):
        for separator in SEPARATORS:
            top = lines[number - 1 : number + MAX_HEADER_LINES]
            try:
                header = next(csv.reader(top, delimiter=separator, skipinitialspace=True))
            except csv.Error:  # a cell that no header has
                continue
            candidates.append(header[: limits.COLUMNS])
            if request.is_header(candidates[-1]) and (header[1:] or separator == SEPARATORS[-1]):
                return number, separator, header
    raise request.missing_column(candidates)


def has_header(head: str, request: Request) -> bool:
    """Prose may say "a word, text, or phrase", but not above a line of as many cells."""
    lines = list(islice(io.StringIO(head, newline=""), 2 * MAX_TITLE_ROWS))
    with suppress(MissingColumnError, csv.Error):
        number, separator, header = find_header(lines, request)
        below = next(filter(any, csv.reader(lines[number:], delimiter=separator)), header)
        return number == 1 or len(below) == len(header)
    return False


def is_all_quoted(text: str, separator: str, width: int) -> bool:
    return text.startswith('"') and text.count(f'"{separator}"') >= width - 1


class Records:
    """Each row's line number, cells and length, from the header on. No row depends on another."""

    def __init__(
        self, lines: Iterator[str], first: int, separator: str, header: list[str], file: str
    ) -> None:
        self.lines, self.number, self.file = lines, first, file
        self.separator, self.width = separator, len(header)
        self.taken: list[str] = []  # the lines of the current row
        self.length = 0
        self.unread = deque([top := next(lines)])
        self.is_spaced = top.count(separator + " ") == top.count(separator)  # word, text, sense
        # Whatever wrote such a header quotes its cells properly.
        self.is_quoting = "predicted" in header or is_all_quoted(top, separator, self.width)

    def __iter__(self) -> Iterator[tuple[int, list[str], int]]:
        reader, has_short_rows = self._reader(self._take()), False
        for count, cells in enumerate(iter(lambda: self._next(reader), None)):
            if len(cells) > self.width and any(cell.strip() for cell in cells[self.width :]):
                raise self._fault(
                    f"{len(cells)} cells under a header of {self.width}. Put double quotes around "
                    f"a text that holds {self.separator!r}, or name the column."
                )
            text = "".join(self.taken)
            if 0 < len(cells) < self.width:
                if count > 1 and not has_short_rows and not text.endswith(("\n", "\r")):
                    raise self._fault(
                        "the file ends in the middle of a row. Copy it again, or complete the row."
                    )
                has_short_rows = True
            if '"' in text and (stated := QUOTED_AMBIGUITY.findall(text)):
                cells = [Quoted(cell) if cell in stated else cell for cell in cells]
            if "'" in text:
                cells = [Quoted(c[1:]) if c[:1] == "'" and FORMULA.match(c) else c for c in cells]
            yield self.number, cells, len(text)
            self.number, self.taken, self.length = self.number + len(self.taken), [], 0

    def _take(self) -> Iterator[str]:
        while line := self.unread.popleft() if self.unread else next(self.lines, ""):
            self.taken.append(line)
            self.length += len(line)
            if self.length > limits.LINE_LENGTH:
                limits.check_line(self.length, f"{self.file}, line {self.number}")
            yield line

    def _reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.is_spaced, strict=True
        )

    def _next(self, reader: Iterator[list[str]]) -> list[str] | None:
        if self.separator == "\t":
            return self._split_at_tabs(line) if (line := next(self._take(), "")) else None
        try:
            return next(reader, None)
        except csv.Error as error:
            raise self._fault(
                f"a quotation mark is unmatched, or the file is cut short ({error}). "
                'Enclose the cell in "…" and double each " inside it.'
            ) from None

    def _split_at_tabs(self, line: str) -> list[str]:
        """Most programs write TSV without quoting. Then a quotation mark is part of the text."""
        cells = line.rstrip("\r\n").split("\t")
        quotations = [QUOTATION.fullmatch(cell) for cell in cells] if '"' in line else []
        if any(one and not one[2] for one in quotations):  # It may close on another line.
            if quoted := self._follow_quotation(line):
                return quoted
            self.unread.extendleft(reversed(self.taken[1:]))
            del self.taken[1:]
        for index, quotation in enumerate(quotations):
            if quotation and quotation[2]:
                cells[index] = Quoted(quotation[1].replace('""', '"'))
        return cells if cells != [""] else []

    def _follow_quotation(self, line: str) -> list[str] | None:
        try:
            cells = next(self._reader(chain([line], self._take())))
        except csv.Error:
            return None
        if self.is_quoting or is_all_quoted("".join(self.taken), "\t", self.width):
            return cells
        if all(one.count("\t") == self.width - 1 for one in self.taken if one.strip()):
            return None
        if any("\t" in cell and ("\n" in cell or "\r" in cell) for cell in cells):
            raise self._fault(
                f"the {len(self.taken)} lines from here may be rows, or one quoted cell. Give "
                "every row all its tabs, or save the table as CSV or XLSX."
            )
        return cells

    def _fault(self, cause: str) -> InputError:
        return InputError(f"{self.file}, line {self.number}: {cause}")


class CsvWriter(Writer):
    def header(self, columns: list[str], is_ascii: bool) -> bytes:
        names = {name: self.layout.their_names.get(name, name) for name in columns}
        top = self.layout.title.encode() + self.lines([names], columns)[0]
        # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
        needs_bom = self.layout.has_bom or not is_ascii or not top.isascii()
        return codecs.BOM_UTF8 + top if needs_bom else top

    def lines(self, rows: Iterable[Row], columns: list[str]) -> list[bytes]:
        separator = self.layout.separator or ("\t" if suffix_of(self.name) == ".tsv" else ",")
        lines: list[str] = []
        # With its default line end, the writer quotes both kinds of line break.
        sparing, quoting = (
            csv.writer(SimpleNamespace(write=lines.append), delimiter=separator, quoting=style)
            for style in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
        )
        for row in rows:
            if "word" in row and FORMULA.match(as_text(row.get("text"))):
                row = shifted(row, 1)  # To other programs, the apostrophe is part of the text.
            cells = [inert(row.get(name)) for name in columns]
            is_ambiguous = AMBIGUOUS.fullmatch(as_text(row.get("sense"))) or (
                separator == "\t" and "\t" in "".join(cells)
            )
            (quoting if is_ambiguous else sparing).writerow(cells)
        return [(line.removesuffix("\r\n") + self.layout.newline).encode() for line in lines]


def inert(cell: Any) -> str:
    text = as_text(cell)
    return f"'{text}" if FORMULA.match(text) else text
