"""Reads Excel workbooks."""

import io
import logging
import re
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._read_only import ReadOnlyWorksheet
from openpyxl.worksheet._reader import INLINE_STRING, WorkSheetParser

from fastwsd._utils import limits
from fastwsd._utils.unpacking import open_office_file
from fastwsd.data.formats.base import Source
from fastwsd.data.sheets import MAX_TITLE_ROWS, Formula, Sheet, as_text, build_sheet
from fastwsd.errors import InputError, some

logger = logging.getLogger(__name__)

CellRows = dict[int, list[Any]]

# Number formats that show 1 as 01, or 1.1 as 1.10.
FIXED_DIGITS = re.compile(r"0{1,30}(?:\.(0{1,30}))?")


class UnmeasuredSheet(ReadOnlyWorksheet):
    def _get_size(self) -> None:
        """openpyxl would parse the whole of a sheet that does not state its size, as ours."""


class WorkbookReader(ExcelReader):
    def read_worksheets(self) -> None:
        for sheet, part in self.parser.find_sheets():
            if "chartsheet" not in part.Type:
                worksheet = UnmeasuredSheet(self.wb, sheet.name, part.target, self.shared_strings)
                worksheet.sheet_state = sheet.state
                self.wb._sheets.append(worksheet)


class CellParser(WorkSheetParser):
    def parse_cell(self, element: Any) -> dict[str, Any]:
        """Plain text skips openpyxl's classes for rich text, which take a third of the time."""
        if len(element) == 1 == len(element[0]) and element[0].tag == INLINE_STRING:
            is_plain = element[0][0].tag.endswith("}t")
            if is_plain and (text := element[0][0].text):
                del element[0]
                return super().parse_cell(element) | {"value": text, "data_type": "s"}
        return super().parse_cell(element)


def open_workbook(data: bytes) -> Any:
    reader = WorkbookReader(io.BytesIO(data), read_only=True, keep_links=False)
    reader.read()
    return reader.wb


@contextmanager
def blaming(file: str) -> Iterator[None]:
    """A workbook can be wrong in many ways, and openpyxl has no error class for them."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        raise InputError(
            f"{file} is damaged or no Excel workbook ({error!r:.200}). Save it again as XLSX."
        ) from None


def read_xlsx(source: Source) -> list[Sheet]:
    """Every visible worksheet that has the required columns."""
    data, request, file = source.content, source.request, source.name
    sheets, left_out = [], []
    tops: list[list[Any]] = []
    open_office_file(data, file)
    with (
        blaming(file),
        warnings.catch_warnings(action="ignore"),  # about styles and extensions
        closing(open_workbook(data)) as workbook,
    ):
        for worksheet in workbook.worksheets:
            grid, merged = read_grid(worksheet, file)
            top = {line: grid[line] for line in sorted(grid) if line <= MAX_TITLE_ROWS}
            line = next((line for line in top if request.is_header(top[line])), 0)
            if worksheet.sheet_state != "visible":
                left_out.append(f"{worksheet.title!r} (hidden)")
            elif line:
                body = sorted((number, row) for number, row in grid.items() if number > line)
                sheets.append(sheet := build_sheet(grid[line], line, body, request))
                sheet.worksheet = worksheet.title
                numbers = {
                    n for r in merged if r.max_row > line for n in range(r.min_col, r.max_col + 1)
                }
                sheet.merged_columns = [c for n, c in enumerate(sheet.columns, 1) if n in numbers]
            elif grid:
                left_out.append(f"{worksheet.title!r} (no {' and '.join(request.required)})")
                tops += top.values()
    if not sheets:
        raise request.missing_column(tops)
    if left_out:
        logger.warning(f"{file}: left out the sheets {some(left_out)}.")
    return sheets


def read_grid(worksheet: Any, file: str) -> tuple[CellRows, list[Any]]:
    """The filled rows by number, and the merged ranges. Each row of a range gets its value."""
    grid: CellRows = {}
    formulas, cells, filled, characters = set(), 0, 0, 0
    with parsing(worksheet, results=False) as parser:
        for line, row in parser.parse():
            if line > limits.SHEET_ROWS:
                raise InputError(
                    f"{file} has more than Excel's {limits.SHEET_ROWS:,} rows. Save it as CSV."
                )
            width = max((cell["column"] for cell in row), default=0)
            values = {c["column"]: shown_value(worksheet, c) for c in row if c["value"] is not None}
            cells, filled = cells + width, filled + len(values)
            characters += sum(len(value) for value in values.values() if isinstance(value, str))
            limits.check_cells(width, cells, filled, file)
            limits.check_size(characters, file)
            if values:
                grid[line] = [values.get(number, "") for number in range(1, max(values) + 1)]
                formulas |= {(line, n) for n, value in values.items() if type(value) is Formula}
        merged = list(parser.merged_cells.mergeCell if parser.merged_cells else ())
    if formulas:
        with parsing(worksheet, results=True) as parser:
            for cell in (cell for _, row in parser.parse() for cell in row):
                has_result = cell["value"] is not None or cell["data_type"] in ("s", "str")
                if has_result and (cell["row"], cell["column"]) in formulas:
                    grid[cell["row"]][cell["column"] - 1] = shown_value(worksheet, cell)
    limits.check_cells(0, sum(r.size["rows"] * r.size["columns"] for r in merged), filled, file)
    lines = sorted(grid)
    for cell_range in merged:
        index, top = cell_range.min_col - 1, cell_range.min_row
        value = grid.get(top, [])[index : index + 1]
        for line in lines[bisect_left(lines, top) : bisect_right(lines, cell_range.max_row)]:
            grid[line] += [""] * (index - len(grid[line]))
            grid[line][index : index + 1] = value or [""]
    return grid, merged


@contextmanager
def parsing(worksheet: Any, *, results: bool) -> Iterator[Any]:
    """openpyxl's own parser. Its public streaming interface leaves out the merged ranges."""
    book = worksheet.parent
    formats = book._date_formats, book._timedelta_formats
    with worksheet._get_source() as source:
        yield CellParser(source, worksheet._shared_strings, results, book.epoch, *formats)


def shown_value(worksheet: Any, cell: dict[str, Any]) -> Any:
    value = cell["value"]
    if cell["data_type"] == "f":
        return Formula(getattr(value, "text", value))
    if isinstance(value, str):
        return unescape(value)
    if type(value) in (int, float) and cell["style_id"]:
        digits = FIXED_DIGITS.fullmatch(ReadOnlyCell(worksheet, **cell).number_format)
        padded = f"{value:0{len(digits[0])}.{len(digits[1] or '')}f}" if digits else as_text(value)
        if float(padded) == value and padded != as_text(value):
            return padded
    return "" if value is None else value
