"""Reads Excel workbooks."""

import io
import logging
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.formula import ArrayFormula

from fastwsd import limits
from fastwsd.corpora.sheets import (
    MAX_TITLE_ROWS,
    Sheet,
    as_text,
    build_sheet,
    is_header,
    missing_column,
)
from fastwsd.corpora.unpacking import open_office_file
from fastwsd.errors import InputError

logger = logging.getLogger(__name__)

Grid = list[list[Any]]

# Number formats that show 1 as 01, or 1.1 as 1.10.
FIXED_DIGITS = re.compile(r"0{1,30}(?:\.(0{1,30}))?")


@contextmanager
def opened(data: bytes, file: str, *, results: bool = False) -> Iterator[Any]:
    """A workbook whose sheets are parsed as they are read, with formulas or their `results`."""
    open_office_file(data, file)
    options = {"read_only": True, "keep_links": False, "data_only": results}
    with (
        blaming(file),
        warnings.catch_warnings(action="ignore"),  # about styles and extensions
        closing(openpyxl.load_workbook(io.BytesIO(data), **options)) as workbook,
    ):
        for worksheet in workbook.worksheets:
            worksheet.reset_dimensions()  # Some programs state them wrongly.
        yield workbook


@contextmanager
def blaming(file: str) -> Iterator[None]:
    """A workbook can be wrong in many ways, and openpyxl has no error class for them."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{file} is damaged or no Excel workbook ({error!r:.200}). Save it again as XLSX."
        ) from None


def read_workbook(data: bytes, file: str, required: Collection[str]) -> Sheet:
    """The first worksheet that has the `required` columns."""
    (title, *others), line, grid = read_table(data, file, tuple(required))
    if others and len(required) > 1:
        names = ", ".join(map(repr, others))
        logger.warning(f"{file}: read the sheet {title!r} only. Save {names} as separate files.")
    sheet = build_sheet(grid[line - 1], line, enumerate(grid[line:], line + 1), file)
    sheet.worksheet = title
    return sheet


@lru_cache(maxsize=1)  # A command reads its output before its work, and again before writing.
def read_table(data: bytes, file: str, required: tuple[str, ...]) -> tuple[list[str], int, Grid]:
    """The worksheets that have a header, and the first one's header line and cells."""
    with opened(data, file) as workbook:
        tops = {
            worksheet.title: [list(filter(None, row)) for row in top_rows(worksheet)]
            for worksheet in workbook.worksheets
        }
        headers = {
            title: lines[0]
            for title, top in tops.items()
            if (lines := [line for line, row in enumerate(top, 1) if is_header(row, required)])
        }
        if not headers:
            raise missing_column(file, (row for top in tops.values() for row in top), required)
        title = next(iter(headers))
        grid, formulas = read_grid(workbook[title], file)
    if formulas:  # A formula gives its result or, if it has none, its text.
        with opened(data, file, results=True) as workbook:
            for line, row in enumerate(checked_rows(workbook[title], file)):
                for index in formulas.get(line, ()):
                    if row[index].value is not None or row[index].data_type in ("s", "str"):
                        grid[line][index] = shown(row[index])
    return list(headers), headers[title], grid


def top_rows(worksheet: Any) -> Iterator[tuple[Any, ...]]:
    return islice(worksheet.iter_rows(values_only=True), MAX_TITLE_ROWS)


def read_grid(worksheet: Any, file: str) -> tuple[Grid, dict[int, list[int]]]:
    """The cells, and the places of formulas by row."""
    grid, formulas = [], {}
    for line, row in enumerate(checked_rows(worksheet, file)):
        grid.append([shown(cell) for cell in row])
        if places := [index for index, cell in enumerate(row) if cell.data_type == "f"]:
            formulas[line] = places
    return grid, formulas


def checked_rows(worksheet: Any, file: str) -> Iterator[tuple[Any, ...]]:
    """openpyxl fills in the rows and cells that a sheet skips, and cells may share one text."""
    cells = filled = characters = 0
    for line, row in enumerate(worksheet.iter_rows(), 1):
        if line > limits.SHEET_ROWS:
            raise InputError(
                f"{file} has more than Excel's limit of {limits.SHEET_ROWS:,} rows. Save it as CSV."
            )
        values = [value for cell in row if (value := cell.value) is not None]
        cells, filled = cells + len(row), filled + len(values)
        characters += sum(len(value) for value in values if isinstance(value, str))
        limits.check_cells(len(row), cells, filled, file)
        limits.check_size(characters, file)
        yield row


def shown(cell: Any) -> Any:
    value = cell.value.text if isinstance(cell.value, ArrayFormula) else cell.value
    if isinstance(value, str):
        return unescape(value)
    if type(value) in (int, float) and (digits := FIXED_DIGITS.fullmatch(cell.number_format)):
        padded = f"{value:0{len(digits[0])}.{len(digits[1] or '')}f}"
        if float(padded) == value and padded != as_text(value):
            return padded
    return "" if value is None else value
