"""The cells of a row that give its target's place: ``start`` and ``end``, or a whole span."""

import re
from contextlib import suppress

from fastwsd.data.options import OFFSET_COLUMNS
from fastwsd.data.sheets import Row, as_text, cell
from fastwsd.data.words.matcher import Offsets
from fastwsd.data.words.targets import from_bytes
from fastwsd.errors import InputError

SPAN = re.compile(r"[(\[]*(\d{1,12}) ?[-:–,] ?(\d{1,12})(?![\d.])")  # the first, if it lists more
NUMBER = re.compile(r"(?<![.\d])\d{1,12}")


def offsets(row: Row, text: str) -> Offsets | None:
    """In characters of `text`; None if the row gives none."""
    in_bytes = "byte_start" in row
    if not (in_bytes or "start" in row or "end" in row):
        return None
    names = ("byte_start", "byte_end") if in_bytes else ("start", "end")
    start, end = (cell(row, name) for name in names)
    if {start, end} <= {"", "NA", "NaN", "nan"}:  # as R and NumPy write a missing number
        return None
    if not end and (span := SPAN.match(start)):
        start, end = span.groups()
    with suppress(ValueError):
        if float(start).is_integer() and float(end).is_integer():
            first, last = int(float(start)), int(float(end))
            return from_bytes(text, first, last) if in_bytes else (first, last)
    raise InputError(
        f"{' and '.join(names)} must both be whole numbers, or the first a span such as 26:31, not "
        f"{start!r} and {end!r}. Rename these columns if they do not give the word's place."
    )


def shifted(row: Row, shift: int) -> Row:
    """The row with its offsets moved, in whatever notation they have."""
    return row | {
        name: NUMBER.sub(lambda number: str(int(number[0]) + shift), as_text(row[name]))
        for name in OFFSET_COLUMNS
        if name in row
    }
