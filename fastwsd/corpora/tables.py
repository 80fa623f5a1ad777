"""Turns the rows of a table into instances."""

import codecs
import io
import logging
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fastwsd import limits
from fastwsd.corpora.decoding import decode
from fastwsd.corpora.delimited import read_delimited
from fastwsd.corpora.forms import Span
from fastwsd.corpora.instance import SENSE_SEPARATOR, Instance, place, split_senses
from fastwsd.corpora.jsonlines import plain, read_jsonlines
from fastwsd.corpora.sheets import Row, Sheet, as_text
from fastwsd.corpora.targets import locate
from fastwsd.errors import InputError
from fastwsd.files import StrPath

logger = logging.getLogger(__name__)

REQUIRED_COLUMNS = ("word", "text")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", *JSON_SUFFIXES)
OTHER_NAMES_OF_SENSE = {"senses", "label", "labels", "meaning", "sense id", "sense_id", "senseid"}
SHOWN_IN_A_MESSAGE = 5


def suffix_of(path: StrPath) -> str:
    """The suffix of the file's content: ``.txt`` for ``news.TXT.gz``."""
    return Path(Path(path).name.lower().removesuffix(".gz").removesuffix(".bz2")).suffix


def read_sheet(data: bytes, file: str, required: Collection[str] = REQUIRED_COLUMNS) -> Sheet:
    """The rows of a table in any format."""
    suffix = suffix_of(file)
    if suffix in (".xls", ".ods", ".numbers", ".docx", ".pdf", ".parquet"):
        raise InputError(f"{file}: {suffix} files are not read as tables. Save it as XLSX or CSV.")
    if suffix == ".xlsx" or data.startswith(b"PK\x03\x04"):
        from fastwsd.corpora.workbook import read_workbook

        return read_workbook(data, file, required)
    text = decode(data, file)
    sheet = next(reader_for(text, suffix)(io.StringIO(text, newline=""), file, required))
    sheet.has_bom = data.startswith(codecs.BOM_UTF8)
    return sheet


def reader_for(head: str, suffix: str) -> Callable[..., Iterator[Sheet]]:
    """What reads the lines of a table that starts with `head`."""
    is_json = suffix in JSON_SUFFIXES or head.lstrip().startswith('{"')
    return read_jsonlines if is_json else read_delimited


def read_instances(sheet: Sheet, file: str, *, quiet: bool = False) -> list[Instance]:
    """An instance for each row. All faulty rows are reported together."""
    instances, faults = [], []
    doubts = defaultdict(list)
    for line, row in sheet.rows.items():
        try:
            word, text, pos = cell(row, "word"), as_text(row.get("text")), cell(row, "pos")
            check_row(word, text, row)
            word = unicodedata.normalize("NFC", word)
            span = offsets(row)
            text, start, end, doubt = locate(word, text, pos, span)
            senses = given_senses(row)
        except InputError as error:
            faults.append(f"{place(file, line)}: {error}")
            continue
        row |= {"start": span[0], "end": span[1]} if span else {}
        instances.append(
            Instance(word, text, start, end, cell(row, "id"), senses, pos, row, file, line)
        )
        if doubt:
            doubts[doubt].append(str(line))
    if faults:
        raise InputError(some(faults, "\n"))
    if quiet:
        return instances
    for doubt, lines in doubts.items():
        logger.warning(
            f"{place(file, some(lines))}: rows that {doubt}. Put [[…]] around the word to choose."
        )
    for name in sheet.columns:
        if "sense" not in sheet.columns and name.strip().lower() in OTHER_NAMES_OF_SENSE:
            logger.warning(f"{file}: if the column {name!r} holds the labels, rename it 'sense'.")
    return instances


def cell(row: Mapping[str, Any], column: str) -> str:
    return " ".join(as_text(row.get(column)).split())


def check_row(word: str, text: str, row: Row) -> None:
    if isinstance(row.get("text"), list | dict):
        raise InputError("the text must be one string. Join its tokens with spaces.")
    if not word or not text.strip():
        raise InputError(
            f"the {'text' if word else 'word'} is empty. Fill it in or remove the row."
        )
    if len(word) > limits.WORD_LENGTH:
        raise InputError(
            f"the word is longer than the limit of {limits.WORD_LENGTH} characters. "
            "Are the columns word and text swapped?"
        )
    try:
        (word + text).encode()
    except UnicodeEncodeError:
        raise InputError("the text holds half of a surrogate pair. Remove it.") from None


def offsets(row: Row) -> Span | None:
    start, end = cell(row, "start"), cell(row, "end")
    if {start, end} <= {"", "NA", "NaN", "nan"}:  # as R and NumPy write a missing number
        return None
    with suppress(ValueError):
        if float(start).is_integer() and float(end).is_integer():
            return int(float(start)), int(float(end))
    raise InputError(
        f"start and end must both be whole numbers, not {start!r} and {end!r}. "
        "Rename these columns if they do not give the word's place in the text."
    )


def given_senses(row: Row) -> tuple[str, ...]:
    """The row's label. A sense that an earlier run filled in is none."""
    value = plain(row.get("sense"))
    typed = SENSE_SEPARATOR.join(map(as_text, value if isinstance(value, list) else [value]))
    senses, source = split_senses(typed), cell(row, "source").lower()
    if not senses or source == "given":
        return senses
    if "predicted" not in row and source in ("propagated", "fallback"):
        raise InputError(
            "without the column 'predicted', this sense may be a prediction or a correction. "
            "Restore that column, or set source to 'given' where the sense is a label."
        )
    return () if fold(typed) == fold(cell(row, "predicted")) else senses


def fold(name: str) -> str:
    """Equal for two spellings of a word or sense that differ by case, spaces or Unicode form."""
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


def uncapitalise(word: str) -> str:
    """Equal for ``Bank`` and ``bank``, but not for ``US`` and ``us``."""
    return word[:1].lower() + word[1:]


def some(items: Sequence[Any], separator: str = ", ", show: Callable[[Any], str] = str) -> str:
    """The first few of `items`, and how many more there are."""
    shown = [show(item) for item in items[:SHOWN_IN_A_MESSAGE]]
    more = len(items) - len(shown)
    return separator.join([*shown, f"and {more:,} more"] if more else shown)
