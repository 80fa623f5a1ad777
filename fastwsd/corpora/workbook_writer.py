"""Writes cells straight into a worksheet's XML.

Loading and saving through openpyxl would drop a workbook's pictures and its formulas' results,
and take seconds for each answer of `fastwsd label`. Here, whatever is not changed is copied.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterable
from datetime import date
from itertools import chain, islice
from typing import Any, BinaryIO

import openpyxl
from lxml import etree
from openpyxl.styles import Alignment
from openpyxl.utils import column_index_from_string, get_column_letter

from fastwsd import limits
from fastwsd.corpora.jsonlines import plain
from fastwsd.corpora.sheets import COLUMNS_OF_NO_ROWS, Row, Sheet, all_columns, as_text
from fastwsd.errors import InputError

TITLE = "senses"
SAMPLE_ROWS = 1000  # that decide which columns hold dates
MAX_CELL_CHARACTERS = 32_767
MAX_EXACT_NUMBER = 10**15
NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
NS = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
RELATION_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"
XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


def write_workbook(file: BinaryIO, rows: Iterable[Row], columns: list[str], name: str) -> None:
    """Write a new workbook, set up for typing senses in, holding few rows at a time."""
    rows = iter(rows)
    top = list(islice(rows, SAMPLE_ROWS))
    editor = WorksheetEditor(
        empty_workbook(columns, top), Sheet({}, columns, worksheet=TITLE), name
    )
    editor.table.text = "ROWS"
    head, _, tail = etree.tostring(editor.root, encoding="UTF-8").partition(b"ROWS")
    file.write(editor.other_parts)
    with (
        zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(editor.part, "w") as part,
    ):
        size = part.write(head) + len(tail)
        for line, row in enumerate(chain([{column: column for column in columns}], top, rows), 1):
            check_height(line)
            editor.write_row(line, {n: row[n] for n in columns if as_text(row.get(n))})
            xml = etree.tostring(element := editor.elements.pop(line), encoding="UTF-8")
            if (size := size + len(xml)) > zipfile.ZIP64_LIMIT:
                raise InputError("A worksheet holds 2 GiB. Write .csv or .jsonl.")
            part.write(xml)
            editor.table.remove(element)
        part.write(tail)


def empty_workbook(columns: list[str], sample: list[Row]) -> bytes:
    workbook = openpyxl.Workbook()
    worksheet = workbook.active
    worksheet.title = TITLE
    worksheet.freeze_panes = "A2"
    for number, name in enumerate(columns, 1):
        column = worksheet.column_dimensions[get_column_letter(number)]
        column.width = 90 if name == "text" else 14
        column.alignment = Alignment(wrap_text=name == "text", vertical="top")
        values = [row[name] for row in sample if row.get(name) not in (None, "")]
        if name in ("id", "sense", "predicted"):
            column.number_format = "@"  # Excel then leaves 01 and 1.10 as they are typed.
        elif values and all(isinstance(value, date) for value in values):
            column.number_format = "yyyy-mm-dd"
    empty = io.BytesIO()
    workbook.save(empty)
    return empty.getvalue()


def check_height(lines: int) -> None:
    if lines > limits.SHEET_ROWS:
        raise InputError(f"A worksheet holds {limits.SHEET_ROWS:,} rows. Write .csv or .jsonl.")


class WorksheetEditor:
    """The table `sheet` in the workbook `data`."""

    def __init__(self, data: bytes, sheet: Sheet, file: str) -> None:
        self.file = file
        self.header_line = sheet.header_line
        self.rows = dict(sheet.rows)
        self.columns = {name: number for number, name in enumerate(sheet.columns, 1)}
        archive = zipfile.ZipFile(io.BytesIO(data))
        self.part = worksheet_part(archive, sheet.worksheet)
        self.other_parts = without_part(archive, self.part)
        self.root = parse(archive, self.part)
        etree.strip_elements(self.root, f"{NS}dimension")  # optional, and about to be wrong
        self.styles: dict[int, str] = {}
        for column in islice(self.root.iterfind(f"{NS}cols/{NS}col[@style]"), limits.COLUMNS):
            first, last = (min(abs(int(column.get(n))), limits.COLUMNS) for n in ("min", "max"))
            self.styles |= dict.fromkeys(range(first, last + 1), column.get("style"))
        self.table = self.root.find(f"{NS}sheetData")
        self.elements = {}
        line = 0
        for element in self.table:
            line = int(element.get("r", line + 1))
            element.set("r", str(line))
            self.elements[line] = element

    def update(self, rows: list[Row]) -> bytes:
        """The workbook with `rows` in the place of the table's rows."""
        added = [
            name for name in all_columns(rows) or COLUMNS_OF_NO_ROWS if name not in self.columns
        ]
        self.columns |= {name: n for n, name in enumerate(added, len(self.columns) + 1)}
        self.write_row(self.header_line, {name: name for name in added})
        last = max(self.rows, default=self.header_line)
        lines = [*self.rows, *range(last + 1, last + 1 + len(rows) - len(self.rows))]
        check_height(max(lines, default=0))
        for line, row in zip(lines, rows + [{}] * (len(lines) - len(rows)), strict=True):
            if row != (old := self.rows.get(line, {})):
                changed = [n for n in self.columns if as_text(row.get(n)) != as_text(old.get(n))]
                self.write_row(line, {name: row.get(name) for name in changed})
                self.rows[line] = row
        workbook = io.BytesIO(self.other_parts)
        with zipfile.ZipFile(workbook, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(self.part, etree.tostring(self.root, encoding="UTF-8"))
        return workbook.getvalue()

    def write_row(self, line: int, values: Row) -> None:
        if line not in self.elements:
            self.elements[line] = etree.SubElement(self.table, f"{NS}row", r=str(line))
            if len(self.elements) > 1 and int(self.table[-2].get("r")) > line:
                self.table[:] = [self.elements[number] for number in sorted(self.elements)]
        row = self.elements[line]
        row.attrib.pop("spans", None)
        cells = numbered_cells(row, line)
        had_cells = bool(cells)
        for name, value in values.items():
            number = self.columns[name]
            if number not in cells:
                cells[number] = etree.SubElement(
                    row, f"{NS}c", r=f"{get_column_letter(number)}{line}"
                )
                if number in self.styles:
                    cells[number].set("s", self.styles[number])
            self.write_cell(cells[number], plain(value))
        if had_cells:
            row[:] = [cells[number] for number in sorted(cells)]

    def write_cell(self, cell: Any, value: Any) -> None:
        if len(cell):
            if cell.find(f"{NS}f") is not None:
                raise InputError(
                    f"{self.file}: the formula in {cell.get('r')} would be lost. "
                    "Write to another file."
                )
            del cell[:]
        if value is None or value == "":
            cell.attrib.pop("t", None)
        elif isinstance(value, date):
            cell.set("t", "d")
            etree.SubElement(cell, f"{NS}v").text = value.isoformat()
        elif isinstance(value, int | float) and abs(value) < MAX_EXACT_NUMBER:
            cell.set("t", "b" if isinstance(value, bool) else "n")
            etree.SubElement(cell, f"{NS}v").text = repr(value + 0)
        else:  # An inline string is never taken for a formula.
            if len(text := str(value)) > MAX_CELL_CHARACTERS:
                raise InputError(
                    f"{self.file}: a cell holds {MAX_CELL_CHARACTERS:,} characters, and "
                    f"{cell.get('r')} needs {len(text):,}. Write .csv or .jsonl."
                )
            cell.set("t", "inlineStr")
            string = etree.SubElement(etree.SubElement(cell, f"{NS}is"), f"{NS}t")
            if text != text.strip() or "\n" in text:
                string.set(XML_SPACE, "preserve")
            string.text = NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def numbered_cells(row: Any, line: int) -> dict[int, Any]:
    """A row's cells by column. A cell without an address follows the one before it."""
    cells, number = {}, 0
    for cell in row.iterchildren(f"{NS}c"):
        letters = cell.get("r", "").rstrip("0123456789")
        number = column_index_from_string(letters) if letters else number + 1
        cell.set("r", f"{get_column_letter(number)}{line}")
        cells[number] = cell
    return cells


def parse(archive: zipfile.ZipFile, part: str) -> Any:
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True)
    return etree.fromstring(archive.read(part), parser)


def worksheet_part(archive: zipfile.ZipFile, title: str) -> str:
    sheets = parse(archive, "xl/workbook.xml").iter(f"{NS}sheet")
    relation = next(sheet.get(RELATION_ID) for sheet in sheets if sheet.get("name") == title)
    links = parse(archive, "xl/_rels/workbook.xml.rels")
    target = next(link.get("Target") for link in links if link.get("Id") == relation)
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def without_part(archive: zipfile.ZipFile, part: str) -> bytes:
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED) as others:
        for name in archive.namelist():
            if name != part:
                others.writestr(name, archive.read(name))
    return copy.getvalue()
