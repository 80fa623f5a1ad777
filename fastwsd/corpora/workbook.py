"""Reads Excel workbooks."""

import io
import logging
import re
import warnings
import zipfile
from collections.abc import Collection
from functools import lru_cache
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from fastwsd.corpora.decoding import check_unpacked_size
from fastwsd.corpora.sheets import (
    MAX_TITLE_ROWS,
    Sheet,
    as_text,
    build_sheet,
    is_header,
    missing_column,
)
from fastwsd.errors import InputError

logger = logging.getLogger(__name__)

FIXED_DIGITS = re.compile(r"0+(?:\.(0+))?")  # number formats that show 1 as 01, or 1.1 as 1.10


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


@lru_cache(maxsize=1)  # A command reads its output before its work, and again before writing.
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
    sheet.worksheet = title
    return sheet
