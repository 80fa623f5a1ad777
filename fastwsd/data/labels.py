"""Which cells of a table a person gave, and which fastwsd filled in."""

import logging
import re
import zlib
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from fastwsd.data.instance import (
    PREDICTED_SOURCES,
    SENSE_SEPARATOR,
    SOURCES,
    UNSURE,
    WHOLE_FLOAT,
    Instance,
    fold,
    is_output,
    place,
    split_senses,
)
from fastwsd.data.options import KNOWN_COLUMNS
from fastwsd.data.sheets import (
    ENCODER_COLUMN,
    PREDICTION_COLUMNS,
    Formula,
    Quoted,
    Row,
    Sheet,
    TypedNumber,
    as_text,
    cell,
    plain,
)
from fastwsd.errors import InputError, some

logger = logging.getLogger(__name__)

FAR_FLAG, ONE_SENSE_FLAG, DOUBTED_FLAG = "far from labels", "one sense labelled", "check label"
OUR_VALUES = {
    "source": re.compile("|".join(SOURCES)),
    "sense_flag": re.compile(f"{FAR_FLAG}|{ONE_SENSE_FLAG}|{DOUBTED_FLAG}"),
    "checksum": re.compile("c[0-9a-f]{12}"),
}
# A program's name and its answer, which never stands in given_sense.
LABELLER, LABELLER_SENSE = "labeller", "labeller_sense"
CLUSTER = "cluster"  # of `discover`
CLUSTER_NAME = re.compile(r"(.+)#([1-9]\d{0,2})")
PLACE_COLUMNS = ("file", "line", "file_start", "file_end", "document")  # of `find`
OTHER_NAMES_OF_SENSE = {"senses", "label", "labels", "meaning", "sense id", "sense_id", "senseid"}
MISSING = ("NA", "NaN", "nan", "<NA>")  # as R, NumPy and pandas write an empty cell
AMBIGUOUS = re.compile("|".join([*MISSING, WHOLE_FLOAT.pattern]))  # unless it is quoted
# Excel's, also as it spells them in other languages, and LibreOffice's.
ERROR_VALUE = re.compile(r"#(?:N/[AB]|N/?[DV]|Н/Д|[¡¿]?[A-ZА-Я][A-ZА-Я/0_]+[!?])|Err:5\d\d")
SUSPECT = re.compile(rf"[#=]|Err:|(?:{AMBIGUOUS.pattern})\Z")
DECIMAL = re.compile(r"-?\d+\.\d+")

EMPTIED = "{!r} is an error or a missing value, and was read as no label"
KEPT = "{!r} was read as a sense. Clear these cells if it means that there is no label"
SHORTENED = "senses such as 1.0 were read as 1, since pandas adds the .0"
CHANGED = (
    "source is 'given', but given_sense is empty or not what was written, and it alone counts. If "
    "you did not mean that, check that no program took it for a number, a date or a missing value"
)


def with_stated_labels(sheet: Sheet, file: str, *, quiet: bool = False) -> dict[int, Row]:
    """The rows, with nothing but labels in ``given_sense`` or, if they lack it, in ``sense``."""
    has_given, is_first_format = "given_sense" in sheet.columns, is_of_first_format(sheet)
    if ENCODER_COLUMN in sheet.columns and not has_given and "sense" in sheet.columns:
        raise InputError(
            f"{file} is an output that has lost its column given_sense, so its labels cannot be "
            f"told from its predictions. Restore that column, or delete {ENCODER_COLUMN} too."
        )
    column = "given_sense" if has_given else "sense"
    rows, doubts = without_artefacts(sheet, column)
    edited, predicted = [], []
    for line, row in rows.items():
        if is_first_format:
            rows[line] = row | {"given_sense": label_of_first_format(row)}
        elif has_given:
            row.setdefault(column, "")
            if "sense" in row and senses_in(row, "sense") not in (
                senses_in(row, column),
                senses_in(row, "predicted"),
            ):
                edited.append(line)
            elif cell(row, "source") == "given" and not is_label_as_written(row):
                doubts[CHANGED].append(line)
        elif cell(row, "source").lower() in PREDICTED_SOURCES and senses_in(row, column):
            predicted.append(line)
    if edited:
        raise InputError(
            f"{place(file, some(edited), sheet.worksheet)}: sense is neither the row's given_sense "
            "nor its predicted, and only given_sense is read. Type your label there, and make "
            "sense the same or delete that column."
        )
    if predicted:
        raise InputError(
            f"{place(file, some(predicted), sheet.worksheet)}: without the column 'predicted' or "
            "'given_sense', sense may be a prediction or a label. Restore given_sense."
        )
    if not quiet:
        for doubt, lines in doubts.items():
            logger.warning(f"{place(file, some(lines), sheet.worksheet)}: {doubt}.")
        if not has_given:
            explain_labels(sheet, file, is_first_format)
    return rows


def explain_labels(sheet: Sheet, file: str, is_first_format: bool) -> None:
    if is_first_format:
        logger.warning(
            f"{file} has no given_sense, so it is read as an output of fastwsd 0.1: a sense is a "
            "label if its source is 'given' or it differs from predicted."
        )
    elif "sense" not in sheet.columns:
        for name in OTHER_NAMES_OF_SENSE & {name.strip().lower() for name in sheet.columns}:
            logger.warning(f"{file}: if {name!r} holds the labels, add --column sense={name}.")
    elif {"predicted", "sense_flag", "checksum"} & {*sheet.columns}:
        logger.warning(f"{file} has no given_sense, so every sense in it is read as a label.")


def without_artefacts(sheet: Sheet, column: str) -> tuple[dict[int, Row], dict[str, list[int]]]:
    """The rows without what other programs make of labels, and the lines to tell the user of."""
    rows, doubts = dict(sheet.rows), defaultdict(list)
    labels = {typed_cell(row, column) for row in rows.values()}
    # R leaves no cell empty. And beside 1.1, someone may well have typed 1.0.
    is_from_r = sheet.quotes_all_text or "" not in labels
    is_from_pandas = all(WHOLE_FLOAT.fullmatch(one) for one in labels if DECIMAL.fullmatch(one))
    for name in sorted(
        {column, "sense", "predicted", "best_guess", LABELLER_SENSE} & {*sheet.columns}
    ):
        for line, row in sheet.rows.items():
            value, doubt = row.get(name), ""
            if not SUSPECT.match(text := as_text(value).strip()):
                continue
            is_bare = isinstance(value, TypedNumber) or (
                bool(sheet.separator) and not isinstance(value, Quoted)
            )
            if isinstance(value, Formula) or ERROR_VALUE.fullmatch(text):
                doubt, value = EMPTIED.format(text), ""
            elif is_bare and text in MISSING:
                is_sense = cell(row, "source") == "given" and cell(row, "sense") == text
                if is_sense or not (is_from_r or is_output(row)):
                    doubt = KEPT.format(text)
                else:
                    doubt, value = EMPTIED.format(text), ""
            elif is_bare and is_from_pandas and WHOLE_FLOAT.fullmatch(text):
                doubt, value = SHORTENED, text.removesuffix(".0")
            if doubt:
                rows[line] = rows[line] | {name: value}
                if name == column:
                    doubts[doubt].append(line)
    return rows, doubts


def is_of_first_format(sheet: Sheet) -> bool:
    """Whether it is an output from before ``given_sense``, rather than a table with like names."""
    if "given_sense" in sheet.columns or not {"predicted", "source"} <= {*sheet.columns}:
        return False
    sources = {cell(row, "source").lower() for row in sheet.rows.values()} - {""}
    return bool(sources & {*SOURCES}) or (not sources and "sense_flag" in sheet.columns)


def label_of_first_format(row: Row) -> str:
    is_prediction = senses_in(row, "sense") == senses_in(row, "predicted")
    return (
        "" if is_prediction and cell(row, "source").lower() != "given" else typed_cell(row, "sense")
    )


def typed_cell(row: Mapping[str, Any], column: str) -> str:
    if isinstance(value := row.get(column, ""), str):
        return value.strip()
    value = plain(value)
    return SENSE_SEPARATOR.join(map(as_text, value if isinstance(value, list) else [value])).strip()


def senses_in(row: Mapping[str, Any], column: str) -> frozenset[str]:
    """For comparing cells. ``?`` counts too."""
    return folded_senses(typed_cell(row, column))


@lru_cache(maxsize=4096)
def folded_senses(text: str) -> frozenset[str]:
    return frozenset([text] if text == UNSURE else map(fold, split_senses(text)))


def given_label(row: Mapping[str, Any]) -> str:
    return typed_cell(row, "given_sense" if "given_sense" in row else "sense")


def given_senses(row: Mapping[str, Any]) -> tuple[str, ...]:
    return split_senses(given_label(row))


def with_labellers_answer(instance: Instance) -> Instance:
    """The instance to learn from: where no person answered, a labeller's answer counts."""
    if (
        LABELLER not in instance.row
        or instance.given_sense
        or not comparable(instance.row[LABELLER])
    ):
        return instance
    return instance.relabel(typed_cell(instance.row, LABELLER_SENSE))


def is_our_row(row: Mapping[str, Any]) -> bool:
    """Whether fastwsd found this row, or has read it before and given it a sense."""
    return bool(cell(row, "file_start")) or (is_output(row) and cell(row, "source") in SOURCES)


def without_predictions(row: Mapping[str, Any]) -> Row:
    """A row's other cells. Whatever a person put under one of our names moves to input_NAME."""
    kept, has_ours, reserved = {}, is_output(row), reserved_among(tuple(row))
    if not reserved:
        return dict(row)
    for name, value in row.items():
        if name in reserved:
            ours, text = OUR_VALUES.get(name), comparable(value)
            if has_ours and (not ours or not text or ours.fullmatch(text)):
                continue
            name = f"input_{name}"
            while comparable(row.get(name)):
                name = f"input_{name}"
        if name not in kept or comparable(value):
            kept[name] = value
    return kept


@lru_cache(maxsize=16)
def reserved_among(names: tuple[str, ...]) -> set[str]:
    return {name for name in names if name.strip().lower() in PREDICTION_COLUMNS}


def cluster_number(row: Mapping[str, Any]) -> int:
    """Of the cluster that `discover` put the row in, from 0; or -1."""
    name = CLUSTER in row and CLUSTER_NAME.fullmatch(cell(row, CLUSTER))
    return int(name[2]) - 1 if name and fold(name[1]) == fold(cell(row, "word") or name[1]) else -1


def notes(row: Mapping[str, Any]) -> Row:
    """The filled cells in a user's own columns."""
    ours = {*KNOWN_COLUMNS, *(PLACE_COLUMNS if "file_start" in row else ())}
    if cluster_number(row) >= 0:
        ours.add(CLUSTER)
    cells = without_predictions(row).items()
    return {name: value for name, value in cells if name not in ours and comparable(value)}


def comparable(value: Any) -> str:
    """A cell, whichever of Excel, R and pandas saved it last."""
    return comparable_text(value if isinstance(value, str) else as_text(plain(value)))


@lru_cache(maxsize=256)  # Most cells repeat.
def comparable_text(text: str) -> str:
    return "" if text in MISSING else fold(text)


def checksum(row: Mapping[str, Any]) -> str:
    """Of the label, and then of the whole row. The letter keeps it from passing for a number."""
    names = sorted(row.keys() - {"score", "checksum", CLUSTER if cluster_number(row) >= 0 else ""})
    cells = "\n".join(f"{name}={text}" for name in names if (text := comparable(row[name])))
    return f"c{label_checksum(row)}{zlib.crc32(cells.encode(errors='replace')):08x}"


def label_checksum(row: Mapping[str, Any]) -> str:
    return f"{zlib.crc32(fold(typed_cell(row, 'given_sense')).encode(errors='replace')) >> 16:04x}"


def is_label_as_written(row: Row) -> bool:
    if not typed_cell(row, "given_sense"):
        return False
    # A label that no longer agrees with `sense` was plainly retyped.
    is_retyped = senses_in(row, "given_sense") != senses_in(row, "sense")
    return is_retyped or cell(row, "checksum")[1:5] in ("", label_checksum(row))
