"""Writes a new Excel workbook, or writes rows back into the one that they came from."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable
from datetime import date, time, timedelta
from itertools import chain, islice, zip_longest
from typing import Any, BinaryIO

import openpyxl
from openpyxl.cell import Cell
from openpyxl.styles import Alignment
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.table import TableColumn

from fastwsd._utils import limits
from fastwsd._utils.unpacking import read_bytes
from fastwsd.data.formats.base import Writer
from fastwsd.data.formats.xlsx import blaming
from fastwsd.data.options import KNOWN_COLUMNS
from fastwsd.data.sheets import PREDICTION_COLUMNS, Row, Sheet, all_columns, as_text, plain
from fastwsd.errors import InputError

MAX_CELL_CHARACTERS = 32_767
MAX_EXACT_NUMBER = 10**15
NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
TEXT_COLUMNS = ("id", "sense", "given_sense", "predicted")  # Excel leaves 01 and 1.10 as typed.
FILLED_COLUMNS = {"sense", "given_sense", *PREDICTION_COLUMNS}
# openpyxl would drop or redraw any other part of a workbook: charts, pictures, pivot tables…
KEPT_PART = re.compile(
    r".*(\.rels|\.vml|/)|\[Content_Types\]\.xml|(docProps|customXml)/.*|xl/(workbook|styles|"
    r"sharedStrings|calcChain|comments|worksheets/|tables/|theme/|printerSettings/|persons/).*"
)


class XlsxWriter(Writer):
    def adopt(self, sheets: Iterable[Sheet], *, is_input: bool) -> list[Sheet]:
        sheets = list(sheets)
        self._editor = WorkbookEditor(read_bytes(self.name), sheets, self.name)
        self.is_edited = is_input or self._editor.has_more_than_rows()
        if self.is_edited:
            self.layout = sheets[0]
        return sheets

    def check_room(self, rows: int) -> None:
        check_height(1 + rows)

    def write(
        self, file: BinaryIO, rows: Iterable[Row], columns: list[str], is_ascii: bool
    ) -> None:
        if self.is_edited:
            file.write(self.rewrite(list(rows), columns))
        else:
            write_workbook(file, rows, columns, self.name)

    def rewrite(self, rows: list[Row], columns: list[str]) -> bytes:
        return self._editor.update(rows)


def write_workbook(file: BinaryIO, rows: Iterable[Row], columns: list[str], name: str) -> None:
    """Write a new workbook, set up for typing senses in, holding few rows at a time."""
    workbook = openpyxl.Workbook(write_only=True)
    worksheet = workbook.create_sheet("senses")
    worksheet.freeze_panes = "A2"
    styles = []
    for number, column in enumerate(columns, 1):
        dimension = worksheet.column_dimensions[get_column_letter(number)]
        dimension.width = 90 if column == "text" else 14
        dimension.alignment = Alignment(wrap_text=column == "text", vertical="top")
        dimension.number_format = "@" if column in TEXT_COLUMNS else "General"
        styles.append(dimension._style)
    try:
        for line, row in enumerate(chain([{column: column for column in columns}], rows), 1):
            check_height(line)
            cells = [Cell(worksheet, line, n, style_array=s) for n, s in enumerate(styles, 1)]
            for column, cell in zip(columns, cells, strict=True):
                put(cell, row.get(column), name)
            worksheet.append([None if cell.value is None else cell for cell in cells])
    finally:
        workbook.save(file)  # Nothing else removes its temporary file.


def check_height(lines: int) -> None:
    if lines > limits.SHEET_ROWS:
        raise InputError(f"A worksheet holds {limits.SHEET_ROWS:,} rows. Write .csv or .jsonl.")


def put(cell: Any, value: Any, file: str) -> None:
    value = plain(value)
    is_number = isinstance(value, int | float) and abs(value) < MAX_EXACT_NUMBER
    is_moment = isinstance(value, date | time | timedelta) and not getattr(value, "tzinfo", None)
    if not (text := as_text(value)):
        cell.value = None
    elif is_number or is_moment:
        cell.value = value
    else:
        text = NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
        if len(text) > MAX_CELL_CHARACTERS:
            raise InputError(
                f"{file}: a cell holds {MAX_CELL_CHARACTERS:,} characters, and "
                f"{cell.coordinate} needs {len(text):,}. Write .csv or .jsonl."
            )
        cell.value = text
        cell.data_type = "s"  # never a formula or an error


class WorkbookEditor:
    """The tables `sheets` in the workbook `data`. One that could not be kept right is refused."""

    def __init__(self, data: bytes, sheets: list[Sheet], file: str) -> None:
        self.file, self.sheets = file, sheets
        for part in zipfile.ZipFile(io.BytesIO(data)).namelist():
            if not KEPT_PART.fullmatch(part):
                raise self._cannot_keep(f"its charts, pictures or other objects ({part})")
        with blaming(file), warnings.catch_warnings(record=True, action="always") as losses:
            self.workbook = openpyxl.load_workbook(io.BytesIO(data), rich_text=True)
        for loss in losses:
            if "removed" in str(loss.message):
                raise self._cannot_keep(f"one of its features ({loss.message})")
        self.workbook.calculation.fullCalcOnLoad = True
        for sheet in sheets:
            worksheet = self.workbook[sheet.worksheet]
            if merged := FILLED_COLUMNS & {*sheet.merged_columns}:
                raise self._cannot_keep(f"the merged cells in its column {min(merged)!r}")
            for line in sheet.rows:
                for number, name in enumerate(sheet.columns, 1):
                    is_ours = name in KNOWN_COLUMNS or name in FILLED_COLUMNS
                    if is_ours and (cell := worksheet.cell(line, number)).data_type == "f":
                        raise self._cannot_keep(f"the formula in {cell.coordinate}")
            for table in worksheet.tables.values():
                area = CellRange(table.ref)
                is_the_rows = area.min_row == sheet.header_line and len(worksheet.tables) == 1
                if area.max_row > sheet.header_line and (table.totalsRowCount or not is_the_rows):
                    raise self._cannot_keep(f"its table {table.name!r}")

    def has_more_than_rows(self) -> bool:
        """Whether a person has added sheets, a title, tables, comments, formulas or highlights."""
        worksheet = self.workbook[self.sheets[0].worksheet]
        if len(self.workbook.sheetnames) > 1 or worksheet.tables or self.sheets[0].header_line > 1:
            return True
        cells = [cell for row in worksheet.iter_rows() for cell in row]
        styled = {cell.style_id: cell for cell in cells if cell.row > 1}.values()
        looks = {repr((cell.fill, cell.font)) for cell in styled}
        return len(looks) > 1 or any(c.comment or c.hyperlink or c.data_type == "f" for c in cells)

    def update(self, rows: list[Row]) -> bytes:
        """The workbook with `rows` in the place of its own. Any more go below the last."""
        remaining = iter(rows)
        with blaming(self.file):
            for sheet in self.sheets:
                count = None if sheet is self.sheets[-1] else len(sheet.rows)
                self._update_sheet(sheet, list(islice(remaining, count)))
            self.workbook.save(content := io.BytesIO())
        return content.getvalue()

    def _update_sheet(self, sheet: Sheet, rows: list[Row]) -> None:
        worksheet = self.workbook[sheet.worksheet]
        self._add_columns(sheet, all_columns(rows))
        last = max(sheet.rows, default=sheet.header_line)
        lines = [*sheet.rows, *range(last + 1, last + 1 + len(rows) - len(sheet.rows))]
        check_height(last := max(lines, default=last))
        for line, row in zip(lines, rows, strict=True):
            if row != (old := sheet.rows.get(line, {})):
                for number, name in enumerate(sheet.columns, 1):
                    if as_text(row.get(name)) != as_text(old.get(name)):
                        put(worksheet.cell(line, number), row.get(name), self.file)
                    if name in TEXT_COLUMNS and name not in old:
                        worksheet.cell(line, number).number_format = "@"
                sheet.rows[line] = row
        # A sort moves only what lies within a table or a filter, so they must cover every column.
        tables = [
            t for t in worksheet.tables.values() if CellRange(t.ref).max_row > sheet.header_line
        ]
        for area in filter(None, [worksheet.auto_filter, *tables, *(t.autoFilter for t in tables)]):
            cells = CellRange(area.ref)
            cells.max_col = max(cells.max_col, len(sheet.columns))
            cells.max_row = max(cells.max_row, last)
            area.ref = cells.coord
        for table in tables:
            self._name_table_columns(table, sheet)

    def _add_columns(self, sheet: Sheet, names: list[str]) -> None:
        """A user's column that is now input_NAME stays where it is, for their formulas' sake."""
        before = list(sheet.columns)
        for index, old in enumerate(before):
            new = f"input_{old}"
            if old.strip().lower() in PREDICTION_COLUMNS and new in names and new not in before:
                sheet.columns[index] = new
                for row in sheet.rows.values():
                    row[new] = row.pop(old, None)
        sheet.columns += [name for name in names if name not in sheet.columns]
        for number, (name, old) in enumerate(zip_longest(sheet.columns, before), 1):
            if name != old:
                put(self.workbook[sheet.worksheet].cell(sheet.header_line, number), name, self.file)

    def _name_table_columns(self, table: Any, sheet: Sheet) -> None:
        area, columns = CellRange(table.ref), table.tableColumns
        for index, number in enumerate(range(area.min_col, area.max_col + 1)):
            header = self.workbook[sheet.worksheet].cell(sheet.header_line, number)
            put(header, as_text(header.value) or f"column {number}", self.file)
            if index == len(columns):
                columns.append(TableColumn(max(column.id for column in columns) + 1, name=""))
            columns[index].name = header.value

    def _cannot_keep(self, what: str) -> InputError:
        return InputError(f"writing into {self.file} cannot keep {what}. Write to a new file.")
