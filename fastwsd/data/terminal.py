"""Shows rows on a terminal."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence

from rich.cells import cell_len, set_cell_size

from fastwsd.data.sheets import ENCODER_COLUMN, Row, all_columns, as_text

UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
ESSENTIAL_COLUMNS = ("word", "sense", "score", "source")
MIN_TEXT_WIDTH = 30
ROOMY_TEXT_WIDTH = 70
MAX_COLUMN_WIDTH = 28


def printable(text: str) -> str:
    """Users' text on one line, without the control codes that a terminal would obey."""
    return UNPRINTABLE.sub(" ", text)


def keyword_in_context(before: str, target: str, after: str, width: int) -> str:
    """The marked target with as much of its context as fits in `width` cells."""
    before, after = printable(before[-2 * width :]).lstrip(), printable(after[: 2 * width]).rstrip()
    target = f"[[{printable(target)}]]"
    room = width - cell_len(target)
    before = shorten(before[::-1], max(room // 2, room - cell_len(after)))[::-1]
    return shorten(before + target + after, width)


def shorten(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, max(0, width - 1)) + "…"


def concordance(rows: list[Row]) -> Iterator[str]:
    """A line for each of `rows_for`'s rows, with as many columns as leave room for the text."""
    cells = {
        name: [shorten(printable(show(row.get(name))), MAX_COLUMN_WIDTH) for row in rows]
        for name in all_columns(rows)
        if name not in ("text", "start", "end", "predicted", "given_sense", ENCODER_COLUMN)
    }
    widths = {name: max(map(cell_len, [name, *column])) for name, column in cells.items()}
    shown = [name for name in ESSENTIAL_COLUMNS if name in cells]
    room = shutil.get_terminal_size().columns - sum(widths[name] + 2 for name in shown)
    for name in sorted(cells, key=lambda name: name != "id"):
        if name not in shown and any(cells[name]) and room - widths[name] - 2 >= ROOMY_TEXT_WIDTH:
            shown.append(name)
            room -= widths[name] + 2
    shown = [name for name in cells if name in shown]

    def line(values: Sequence[str], text: str) -> str:
        padded = (set_cell_size(v, widths[name]) for name, v in zip(shown, values, strict=True))
        return "  ".join([*padded, text]) + "\n"

    yield line([printable(name) for name in shown], "text")
    for index, row in enumerate(rows):
        before, target, after = row["text"]
        text = keyword_in_context(before, target, after, max(room, MIN_TEXT_WIDTH))
        yield line([cells[name][index] for name in shown], text)


def show(cell: object) -> str:
    return f"{cell:.2f}" if type(cell) is float else as_text(cell)


def table_lines(rows: list[Row]) -> Iterator[str]:
    return (line.rstrip() + "\n" for line in aligned(rows, show))


def aligned(rows: list[Row], show: Callable[[object], str] = str) -> list[str]:
    """The lines of a small table: text to the left of its column, and numbers to the right."""
    columns = []
    for name, first in rows[0].items():
        cells = [name, *(printable(show(row[name])) for row in rows)]
        width = max(map(cell_len, cells))
        is_text = isinstance(first, str)
        columns.append([set_cell_size(c, width) if is_text else c.rjust(width) for c in cells])
    return ["  ".join(cells) for cells in zip(*columns, strict=True)]
