"""Excel workbooks."""

import io
import logging
import re
import warnings
import zipfile
from collections.abc import Collection
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment
from openpyxl.utils import get_column_letter
from openpyxl.utils.escape import unescape

from fastwsd.corpora.decoding import check_unpacked_size
from fastwsd.corpora.jsonlines import plain
from fastwsd.corpora.sheets import (
    MAX_TITLE_ROWS,
    Row,
    Sheet,
    all_columns,
    as_text,
    build_sheet,
    is_header,
    missing_column,
)
from fastwsd.errors import InputError

logger = logging.getLogger(__name__)

MAX_ROWS = 1_048_575
MAX_CELL_CHARACTERS = 32_767
FIXED_DIGITS = re.compile(r"0+(?:\.(0+))?")  # number formats that show 1 as 01, or 1.1 as 1.10
NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
PARTS_LOST_ON_SAVING = ("xl/charts/", "xl/media/", "xl/drawings/drawing", "xl/embeddings/")
WRAPPED = Alignment(wrap_text=True)


def load(data: bytes, file: str, **options: bool) -> Any:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        check_unpacked_size(sum(part.file_size for part in archive.infolist()), file)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            return openpyxl.load_workbook(io.BytesIO(data), **options)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no error class of its own for a damaged file.
        raise damaged(file, error) from None


def damaged(file: str, error: Exception) -> InputError:
    return InputError(f"{file} is damaged or no Excel workbook ({error}). Save it again as XLSX.")


def read_grids(data: bytes, file: str) -> dict[str, list[list[Any]]]:
    """The cells of each worksheet. A formula gives its result or, if it has none, its text."""
    grids: dict[str, list[list[Any]]] = {}
    formulas = []
    try:
        for worksheet in load(data, file, read_only=True).worksheets:
            worksheet.reset_dimensions()  # Some programs state them wrongly.
            rows = list(worksheet.iter_rows())
            grids[worksheet.title] = [[shown(cell) for cell in row] for row in rows]
            if any(cell.data_type == "f" for row in rows for cell in row):
                formulas.append(worksheet.title)
        for title in formulas:
            worksheet = load(data, file, read_only=True, data_only=True)[title]
            worksheet.reset_dimensions()
            for cells, results in zip(grids[title], worksheet.iter_rows(), strict=True):
                for index, result in enumerate(results):
                    if result.value is not None or result.data_type in ("s", "str"):
                        cells[index] = shown(result)
    except (SyntaxError, ValueError, LookupError, zipfile.BadZipFile) as error:
        raise error if isinstance(error, InputError) else damaged(file, error) from None
    return grids


def shown(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return unescape(value)
    if type(value) in (int, float) and (digits := FIXED_DIGITS.fullmatch(cell.number_format)):
        padded = f"{value:0{len(digits[0])}.{len(digits[1] or '')}f}"
        if float(padded) == value and padded != as_text(value):
            return padded
    return "" if value is None else value


def read_workbook(data: bytes, file: str, required: Collection[str]) -> Sheet:
    """The first worksheet that has the `required` columns."""
    grids = read_grids(data, file)
    headers = {
        title: numbers[0]
        for title, grid in grids.items()
        if (
            numbers := [n for n, r in enumerate(grid[:MAX_TITLE_ROWS], 1) if is_header(r, required)]
        )
    }
    if not headers:
        tops = [row for grid in grids.values() for row in grid[:MAX_TITLE_ROWS]]
        raise missing_column(file, tops, required)
    (title, line), *others = headers.items()
    if others and len(required) > 1:
        names = ", ".join(repr(name) for name, _ in others)
        logger.warning(f"{file}: read the sheet {title!r} only. Save {names} as separate files.")
    grid = grids[title]
    sheet = build_sheet(grid[line - 1], line, enumerate(grid[line:], line + 1), file)
    sheet.title = title
    return sheet


def format_workbook(rows: list[Row]) -> bytes:
    """A new workbook, set up for typing senses in."""
    check_size(rows)
    columns = all_columns(rows) or ["word", "text", "sense"]
    workbook = openpyxl.Workbook(write_only=True)
    worksheet = workbook.create_sheet("senses")
    worksheet.freeze_panes = "A2"
    for number, name in enumerate(columns, 1):
        worksheet.column_dimensions[get_column_letter(number)].width = 90 if name == "text" else 14
    for row in [{name: name for name in columns}, *rows]:
        cells = [fill(WriteOnlyCell(worksheet), name, row.get(name)) for name in columns]
        if "text" in columns:
            cells[columns.index("text")].alignment = WRAPPED
        worksheet.append(cells)
    return saved(workbook)


def update_workbook(data: bytes, file: str, sheet: Sheet, rows: list[Row]) -> bytes:
    """The workbook with `rows` in the place of `sheet`. Only cells that differ are touched."""
    check_size(rows)
    workbook = load(data, file, rich_text=True)
    worksheet = workbook[sheet.title]
    parts = zipfile.ZipFile(io.BytesIO(data)).namelist()
    computed = any(
        cell.data_type == "f" and sheet.rows.get(cell.row, {}).get(name, cell.value) != cell.value
        for cells in worksheet.iter_rows(min_row=sheet.header_line + 1)
        for name, cell in zip(sheet.columns, cells, strict=False)
    )
    if computed or any(part.startswith(PARTS_LOST_ON_SAVING) for part in parts):
        raise InputError(
            f"{file} holds pictures, charts or computed cells that saving would damage. "
            "Write to another file."
        )
    names = all_columns(rows)
    added = [name for name in names if name not in sheet.columns]
    last = max(sheet.rows, default=sheet.header_line)
    lines = [*sheet.rows, *range(last + 1, last + 1 + len(rows) - len(sheet.rows))]
    for number, name in enumerate(sheet.columns + added, 1):
        if name in added or name not in names:
            fill(worksheet.cell(sheet.header_line, number), "", name if name in added else None)
        for index, line in enumerate(lines):
            value = rows[index].get(name) if index < len(rows) else None
            if as_text(value) != as_text(sheet.rows.get(line, {}).get(name)):
                fill(worksheet.cell(line, number), name, value)
    return saved(workbook)


def fill(cell: Any, column: str, value: Any) -> Any:
    value = plain(value)
    if column in ("id", "sense", "predicted"):
        cell.number_format = "@"  # Excel then leaves 01 and 1.10 as they are typed.
    try:
        cell.value = escape(value) or None if isinstance(value, str) else value
    except ValueError:  # a list, say
        cell.value = escape(str(value))
    if isinstance(cell.value, str):
        cell.data_type = "s"  # never a formula
    return cell


def escape(text: str) -> str:
    return NEEDS_ESCAPE.sub(lambda character: f"_x{ord(character[0]):04X}_", text)


def check_size(rows: list[Row]) -> None:
    texts = (cell for row in rows for cell in row.values() if isinstance(cell, str))
    if len(rows) > MAX_ROWS or any(len(escape(text)) > MAX_CELL_CHARACTERS for text in texts):
        raise InputError(
            f"A worksheet holds {MAX_ROWS:,} rows, and a cell {MAX_CELL_CHARACTERS:,} characters. "
            "This table needs more: write it as .csv or .jsonl."
        )


def saved(workbook: Any) -> bytes:
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()
