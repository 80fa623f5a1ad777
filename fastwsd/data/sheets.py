"""What the table formats share: a header somewhere near the top, and rows of named cells."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import zip_longest
from typing import Any, NamedTuple, Self

from fastwsd._utils import limits
from fastwsd.data.options import DEFAULTS, KNOWN_COLUMNS, ReadOptions
from fastwsd.errors import InputError

Row = dict[str, Any]
Numbered = tuple[int, Any]  # a line's number, and its cells

ENCODER_COLUMN = "sense_encoder"
PREDICTION_COLUMNS = (
    *("predicted", "score", "source", "best_guess", "sense_flag"),
    *(ENCODER_COLUMN, "checksum"),
)
COLUMNS_OF_NO_ROWS = ["word", "text", "sense"]
MAX_TITLE_ROWS = 50
SHEET_CHARACTERS = 1 << 17  # of a table that is streamed


class Kind(Enum):
    """What a format holds, by the type of its parts."""

    TABLE = "Sheet"
    TEXT = "Document"
    LEXICAL_SAMPLE = "Instance"
    ALL_WORDS = "Sentence"
    KEY = "KeyLine"


class MissingColumnError(InputError):
    """No header names the columns that are needed."""


class Quoted(str):
    """A cell of a delimited file that stood behind a quotation mark or an apostrophe."""


class Formula(str):
    """A workbook's formula that has no result."""


class TypedNumber(float):
    """A number that prints as it was typed, so that the sense 1.10 does not become 1.1."""

    typed: str

    def __new__(cls, typed: str) -> Self:
        number = super().__new__(cls, typed)
        number.typed = typed
        return number

    def __str__(self) -> str:
        return self.typed


class Request(NamedTuple):
    """What to look for in a file.

    Attributes
    ----------
    required : collection of str
        The columns that a table must have.
    size : int or None
        A table comes in sheets of about so many characters, or else whole.
    kinds : collection of Kind
        What the file may be.
    may_lack_columns : bool
        Whether a CSV or JSON file without those columns is read as text.
    """

    file: str
    required: Collection[str] = ("word", "text")
    options: ReadOptions = DEFAULTS
    size: int | None = None
    kinds: Collection[Kind] = (Kind.TABLE,)
    may_lack_columns: bool = False

    def column_name(self, cell: Any) -> str:
        """The library's own columns in lower case, and the user's as they are typed."""
        known = as_text(cell).strip().strip("\ufeff").lower()
        is_ours = known in KNOWN_COLUMNS or known == "predicted"
        return self.options.our_names.get(known, known if is_ours else as_text(cell))

    def is_header(self, cells: Iterable[Any]) -> bool:
        return set(self.required) <= set(map(self.column_name, cells))

    def missing_column(self, candidates: Iterable[Iterable[Any]]) -> MissingColumnError:
        """The error for a table in which none of `candidates` is a header."""
        headers = [[text for cell in row if (text := as_text(cell).strip())] for row in candidates]
        best = max(headers, key=self._likeness_to_a_header, default=[])
        missing = [name for name in self.required if name not in map(self.column_name, best)]
        found = f"its columns are {', '.join(best)!r:.500}" if best else "it is empty"
        option = " ".join(f"--column {name}=NAME" for name in missing)
        return MissingColumnError(
            f"{self.file} has no column {' or '.join(map(repr, missing))}: {found}. Name yours "
            f"with {option} (columns=), or add a header row."
        )

    def _likeness_to_a_header(self, cells: list[str]) -> tuple[int, bool]:
        return len({*KNOWN_COLUMNS} & {*map(self.column_name, cells)}), len(cells) > 1

    def name_columns(self, header: Sequence[Any]) -> tuple[list[str], dict[str, str]]:
        """A distinct name for each column, and the file's own for those that the user mapped."""
        names = list(map(self.column_name, header))
        is_mapped = [as_text(cell).strip().lower() in self.options.our_names for cell in header]
        taken = {name for name, mapped in zip(names, is_mapped, strict=True) if mapped}
        has_predictions = "predicted" in names  # Otherwise a Score column is the user's own.
        distinct: dict[str, None] = {}
        theirs = {}
        for number, (cell, name, mapped) in enumerate(
            zip(header, names, is_mapped, strict=True), 1
        ):
            if name in taken:
                name = name if mapped else f"input_{name}"
                theirs[name] = as_text(cell)
            elif has_predictions and name.strip().lower() in PREDICTION_COLUMNS:
                name = name.strip().lower()
            if name in distinct and name in KNOWN_COLUMNS:
                raise InputError(f"{self.file}: two columns are named {name!r}. Rename one.")
            if name in distinct or not name.strip():
                name = f"{name.strip() or 'column'} {number}"
            distinct[name] = None
        return list(distinct), theirs

    def batches(self, records: Iterable[tuple[int, Any, int]]) -> Iterator[list[Numbered]]:
        """At least one batch of the records, which are numbered and end with their length."""
        batch: list[Numbered] = []
        characters = 0
        for number, record, length in records:
            if self.size and characters >= self.size:
                yield batch
                batch, characters = [], 0
            batch.append((number, record))
            characters += length
        yield batch


@dataclass
class Sheet:
    """The rows of a table by line number, and what is needed to save it as it was."""

    rows: dict[int, Row]
    columns: list[str] = field(default_factory=list)
    their_names: dict[str, str] = field(default_factory=dict)
    header_line: int = 1
    worksheet: str = ""
    merged_columns: Collection[str] = ()
    title: str = ""  # the text above a delimited file's header
    separator: str = ""
    newline: str = "\n"
    has_bom: bool = False
    quotes_all_text: bool = False  # as R does


def as_text(cell: Any) -> str:
    """A cell as its author typed it: empty for None and NaN, and 1 rather than 1.0."""
    if isinstance(cell, str):
        return cell
    if cell is None or str(cell) in ("nan", "<NA>", "NaT"):  # NumPy's and pandas' missing values
        return ""
    return str(int(cell) if type(cell) is float and cell.is_integer() else cell)


def plain(cell: Any) -> Any:
    """A cell without NumPy's types, and without NaN, which JSON lacks."""
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


def cell(row: Mapping[str, Any], column: str) -> str:
    value = row.get(column)
    return "" if value is None else " ".join(as_text(value).split())


def build_sheet(
    header: Sequence[Any], header_line: int, body: Iterable[Numbered], request: Request
) -> Sheet:
    """Name the cells of numbered rows, leaving out empty rows and empty nameless columns."""
    filled = {
        line: cells
        for line, cells in body
        if any(as_text(cell).strip() for cell in cells) and not repeats(header, cells)
    }
    width = max(map(len, [header, *filled.values()]))
    limits.check_cells(width, width * len(filled), sum(map(len, filled.values())), request.file)
    header = [*header, *[""] * (width - len(header))]
    columns, their_names = request.name_columns(header)
    used = {index for index, cell in enumerate(header) if as_text(cell).strip()}
    if len(used) < width:
        used |= {i for row in filled.values() for i, c in enumerate(row) if as_text(c).strip()}
    kept = [(index, columns[index]) for index in sorted(used)]
    rows = {
        line: {name: cells[index] if index < len(cells) else "" for index, name in kept}
        for line, cells in filled.items()
    }
    return Sheet(rows, columns, their_names, header_line)


def repeats(header: Sequence[Any], cells: Sequence[Any]) -> bool:
    """Whether a row is the header again, as where files were joined end to end."""
    return all(as_text(a) == as_text(b) for a, b in zip_longest(header, cells))


def all_columns(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))
