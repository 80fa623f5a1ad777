"""Turns the rows of a table into instances."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice

from fastwsd._utils import limits
from fastwsd.data.formats.registry import Part
from fastwsd.data.instance import UNSURE, Instance, place, split_senses
from fastwsd.data.labels import given_label, is_our_row, with_stated_labels
from fastwsd.data.offsets import offsets, shifted
from fastwsd.data.options import GLOSSARY_COLUMNS
from fastwsd.data.sentences import Sentence
from fastwsd.data.sheets import Quoted, Request, Row, Sheet, as_text, cell
from fastwsd.data.words.languages import language_of, script_of
from fastwsd.data.words.targets import Locator, Target, locator
from fastwsd.errors import InputError, some

logger = logging.getLogger(__name__)

SAMPLE_ROWS = 50  # that tell a table's language


def instances_in_parts(parts: Iterable[Part], request: Request) -> Iterator[Instance]:
    for part in parts:
        if isinstance(part, Sheet):
            yield from read_instances(part, request)
        elif isinstance(part, Sentence):
            yield from part.instances()
        elif isinstance(part, Instance):
            yield part


def read_instances(sheet: Sheet, request: Request, *, quiet: bool = False) -> list[Instance]:
    """An instance for each row. All faulty rows are reported together."""
    file, worksheet = request.file, sheet.worksheet
    instances, faults = [], []
    doubts = defaultdict(list)

    @cache
    def language(script: str) -> str:
        rows = islice(sheet.rows.values(), 0, None, len(sheet.rows) // SAMPLE_ROWS + 1)
        texts = " ".join(as_text(row.get("text"))[:300] for row in rows)
        return request.options.language or language_of(texts, script)

    for line, row in with_stated_labels(sheet, file, quiet=quiet).items():
        try:
            word, text, pos = cell(row, "word"), str(as_text(row.get("text"))), cell(row, "pos")
            check_row(word, text, row)
            word = unicodedata.normalize("NFC", word)
            finder = locator(word, pos, language(script_of(word)))
            if span := offsets(row, text):
                row = with_true_offsets(row, finder, text, span)
            text, start, end, doubt = target_of(row, finder, text)
        except InputError as error:
            faults.append(f"{place(file, line, worksheet)}: {error}")
            continue
        label = given_label(row)
        instances.append(
            Instance(
                *(
                    word,
                    text,
                    start,
                    end,
                    cell(row, "id"),
                    split_senses(label),
                    pos,
                    row,
                    file,
                    line,
                ),
                worksheet=worksheet,
                unsure=label == UNSURE,
                row_target=(text, start, end),
            )
        )
        if doubt:
            doubts[doubt].append(line)
    if faults:
        raise InputError(some(faults, "\n"))
    if quiet:
        return instances
    for doubt, lines in doubts.items():
        where = place(file, some(lines), worksheet)
        logger.warning(f"{where}: rows that {doubt}. Put [[…]] around the word to choose.")
    for theirs, ours in request.options.our_names.items():
        if ours not in (*sheet.columns, *GLOSSARY_COLUMNS):
            logger.warning(f"{file} has no column {theirs!r} to read as {ours}.")
    return instances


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


def target_of(row: Row, finder: Locator, text: str) -> Target:
    span = offsets(row, text)
    # 26-31 does not say whether 31 is in the span, and the data sets that write it so differ.
    is_range = not cell(row, "end") and "-" in cell(row, "start")
    target = finder.nearly_at(text, *span) if span and is_range else None
    return target or finder.locate(text, span, is_trusted=is_our_row(row))


def with_true_offsets(row: Row, finder: Locator, text: str, span: tuple[int, int]) -> Row:
    """Offsets may count what stood before the cell's text, or its line breaks as one character."""
    shifts = [0, -1] if isinstance(row["text"], Quoted) else [0]
    if "\r\n" in text:  # Saving on Windows turns each into two.
        shifts += [shift + text.replace("\r\n", "\n").count("\n", 0, span[0]) for shift in shifts]
    if len(shifts) > 1:
        rows = [shifted(row, shift) if shift else row for shift in shifts if shift >= -span[0]]
        row = max(rows, key=lambda row: finder.fit_of(text, *offsets(row, text) or span))
        span = offsets(row, text) or span
    is_pair = cell(row, "end") and "byte_start" not in row
    return row | {"start": span[0], "end": span[1]} if is_pair else row
