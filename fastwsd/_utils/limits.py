"""How large and how deep an input may be. docs/reference.md lists them for users."""

from collections.abc import Iterable, Iterator

from fastwsd.errors import InputError

WHOLE_BYTES = 2 << 30  # of a file that is read at once; a streamed one has no limit
DOWNLOAD_BYTES = 64 << 20
# Text shrinks 3 to 30 times. A small file may do better, as it cannot do harm.
EXPANSION = 200
FREE_WHOLE_BYTES, FREE_STREAM_BYTES = 16 << 20, 256 << 20
LINE_LENGTH = 50_000_000
WORD_LENGTH = 1_000
NESTING = 100
SHEET_ROWS, COLUMNS = 1_048_576, 16_384  # Excel's own
CELLS_PER_FILLED, FREE_CELLS = 100, 5_000_000
DIMENSIONS = 65_536
SENSES, EXAMPLES = 250_000, 500_000  # of a glossary; WordNet has 207,000 senses
HTML_NESTING = 10_000  # Old pages leave a tag open in each paragraph.
PDF_PAGES = 100_000
PDF_MEMORY = 1 << 30
PDF_SECONDS = 30  # of processor time, and as many again for each MB; ordinary files take about 1


def check_size(size: int, path: object) -> None:
    if size > WHOLE_BYTES:
        raise InputError(
            f"{path} holds more than {WHOLE_BYTES >> 30} GiB, the limit for a file that is read "
            "whole. Split it into several files."
        )


def check_expansion(packed: int, unpacked: int, path: object, free: int = FREE_WHOLE_BYTES) -> None:
    if unpacked > max(free, EXPANSION * packed):
        raise InputError(
            f"{path} unpacks to over {EXPANSION} times its size, which is past the limit. If you "
            "trust it, unpack it yourself, or save it in a plain format."
        )


def check_line(length: int, place: object) -> None:
    if length > LINE_LENGTH:
        raise InputError(
            f"{place}: a line or cell is longer than the limit of {LINE_LENGTH:,} characters. "
            "Put one record on each line."
        )


def bounded[Line: (str, bytes)](lines: Iterable[Line], path: object) -> Iterator[Line]:
    for number, line in enumerate(lines, 1):
        if len(line) > LINE_LENGTH:
            check_line(len(line), f"{path}, line {number}")
        yield line


def check_cells(columns: int, cells: int, filled: int, place: object) -> None:
    """Refuse a table that a few far-flung cells would blow up, once every row has every column."""
    if columns > COLUMNS:
        raise InputError(f"{place} has more than the limit of {COLUMNS:,} columns. Remove some.")
    if cells > max(FREE_CELLS, CELLS_PER_FILLED * filled):
        raise InputError(
            f"{place} spans {columns:,} columns, but fills fewer than the limit of 1 cell in "
            f"{CELLS_PER_FILLED}. Delete the stray columns."
        )


def check_glossary(senses: int, examples: int, path: object) -> None:
    for count, most, what in (senses, SENSES, "senses"), (examples, EXAMPLES, "examples"):
        if count > most:
            raise InputError(
                f"{path} has more than the limit of {most:,} {what}. Keep the words that you need."
            )


def check_markup(depth: int, held: int, place: object) -> None:
    """`held` counts the characters of HTML that the parser has yet to see the end of."""
    if depth > HTML_NESTING:
        raise InputError(
            f"{place}: the markup is nested deeper than the limit of {HTML_NESTING:,} levels. "
            "Close its tags, or save it as text."
        )
    if held > LINE_LENGTH:
        raise InputError(
            f"{place}: one tag, comment or text is longer than the limit of {LINE_LENGTH:,} "
            "characters. Remove it, or save the page as text."
        )


def check_pages(count: int, path: object) -> None:
    if count > PDF_PAGES:
        raise InputError(
            f"{path} has more than the limit of {PDF_PAGES:,} pages. Split it into several files."
        )
