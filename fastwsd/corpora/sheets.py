"""What the table formats share: a header somewhere near the top, and rows of named cells."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from fastwsd import limits
from fastwsd.errors import InputError

Row = dict[str, Any]

KNOWN_COLUMNS = {"id", "word", "pos", "text", "start", "end", "sense"}
PREDICTION_COLUMNS = ("predicted", "score", "source")
COLUMNS_OF_NO_ROWS = ["word", "text", "sense"]
MAX_TITLE_ROWS = 50


class MissingColumnError(InputError):
    """No header names the columns that are needed."""


@dataclass
class Sheet:
    """The rows of a table by line number, and what is needed to save it as it was."""

    rows: dict[int, Row]
    columns: list[str] = field(default_factory=list)
    header_line: int = 1
    worksheet: str = ""
    title: str = ""  # the text above a delimited file's header
    separator: str = ""
    newline: str = "\n"
    has_bom: bool = False


def as_text(cell: Any) -> str:
    """A cell as its author typed it: empty for None and NaN, and 1 rather than 1.0."""
    if isinstance(cell, str):
        return cell
    if cell is None or str(cell) in ("nan", "<NA>", "NaT"):  # NumPy's and pandas' missing values
        return ""
    return str(int(cell) if type(cell) is float and cell.is_integer() else cell)


def column_name(cell: Any) -> str:
    """The library's own columns in lower case, and the user's as they are typed."""
    name = as_text(cell)
    known = name.strip().strip("\ufeff").lower()
    return known if known in KNOWN_COLUMNS or known == "predicted" else name


def name_columns(header: Iterable[Any], place: str) -> list[str]:
    """A distinct name for each column."""
    names = [column_name(cell) for cell in header]
    if "predicted" in names:  # Otherwise a Score or Source column is the user's own.
        names = [n.strip().lower() if n.strip().lower() in PREDICTION_COLUMNS else n for n in names]
    distinct: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        if name in distinct and name in KNOWN_COLUMNS:
            raise InputError(f"{place}: two columns are named {name!r}. Rename or remove one.")
        if name in distinct or not name.strip():
            name = f"{name.strip() or 'column'} {number}"
        distinct[name] = None
    return list(distinct)


def is_header(cells: Iterable[Any], required: Collection[str]) -> bool:
    return set(required) <= {column_name(cell) for cell in cells}


def missing_column(
    file: str, candidates: Iterable[Iterable[Any]], required: Collection[str]
) -> MissingColumnError:
    """The error for a table in which none of `candidates` is a header."""
    headers = [[name for cell in row if (name := column_name(cell))] for row in candidates]
    best = max(
        headers, key=lambda names: (len(KNOWN_COLUMNS & {*names}), len(names) > 1), default=[]
    )
    missing = " or ".join(repr(name) for name in required if name not in best)
    found = f"its columns are {', '.join(best)!r:.200}" if best else "it is empty"
    return MissingColumnError(
        f"{file} has no column {missing}: {found}. "
        f"Give it a header row that names the columns {' and '.join(required)}."
    )


def build_sheet(
    header: Sequence[Any], header_line: int, body: Iterable[tuple[int, Sequence[Any]]], file: str
) -> Sheet:
    """Name the cells of numbered rows, leaving out empty rows and empty nameless columns."""
    filled = {
        line: cells
        for line, cells in body
        if any(as_text(cell).strip() for cell in cells) and not repeats(header, cells)
    }
    width = max(map(len, [header, *filled.values()]))
    limits.check_cells(width, width * len(filled), sum(map(len, filled.values())), file)
    header = [*header, *[""] * (width - len(header))]
    columns = name_columns(header, f"{file}, header")
    used = {index for index, cell in enumerate(header) if as_text(cell).strip()}
    if len(used) < width:
        used |= {i for row in filled.values() for i, c in enumerate(row) if as_text(c).strip()}
    kept = [(index, columns[index]) for index in sorted(used)]
    rows = {
        line: {name: cells[index] if index < len(cells) else "" for index, name in kept}
        for line, cells in filled.items()
    }
    return Sheet(rows, columns, header_line)


def repeats(header: Sequence[Any], cells: Sequence[Any]) -> bool:
    """Whether a row is the header again, as where files were joined end to end."""
    return all(as_text(a) == as_text(b) for a, b in zip_longest(header, cells))


def all_columns(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))
