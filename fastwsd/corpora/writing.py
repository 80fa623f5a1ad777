"""Writes instances and predictions, in the format that the file's extension names."""

import errno
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from fastwsd.corpora.delimited import delimited_lines, with_header
from fastwsd.corpora.instance import IN_MEMORY, SENSE_SEPARATOR, Instance, Prediction
from fastwsd.corpora.jsonlines import json_lines
from fastwsd.corpora.keys import key_field, key_item
from fastwsd.corpora.overwriting import Original, check_nothing_is_lost
from fastwsd.corpora.sheets import COLUMNS_OF_NO_ROWS, PREDICTION_COLUMNS, Row, Sheet, all_columns
from fastwsd.corpora.tables import given_senses, read_instances
from fastwsd.errors import InputError
from fastwsd.files import StrPath, atomic_write, check_writable

ROWS_AT_ONCE = 1000
FORMATS = (".csv", ".tsv", ".xlsx", ".jsonl", ".key")
Columns = Mapping[str, Sequence[Any]]


def write(
    instances: Iterable[Instance],
    path: StrPath | None = None,
    predictions: Sequence[Prediction | str] | None = None,
    *,
    columns: Columns | None = None,
) -> None:
    """Write a row for each instance, keeping the other columns that it was read with.

    The file is replaced whole or not at all, and never if it holds labels or notes that the output
    lacks.

    Parameters
    ----------
    path : path, optional
        A ``.csv``, ``.tsv``, ``.xlsx``, ``.jsonl`` or ``.key`` file. Without one, stdout gets a
        table on a terminal and JSON Lines in a pipe.
    predictions : sequence of Prediction or of str, optional
        One for each instance. They fill ``sense`` and add ``predicted``, ``score`` and ``source``.
        A key then holds the predicted instances only.
    columns : mapping, optional
        More columns by name, each with a value for each instance.
    """
    instances = list(instances)
    if not all(isinstance(instance, Instance) for instance in instances):
        raise InputError("write takes instances first, as fastwsd.read gives them, then a path.")
    Destination(path, instances, columns or ()).write(predictions, columns)


class Destination:
    """Checks a path before slow work, and again when writing only if the file has changed."""

    def __init__(
        self, path: StrPath | None, instances: Sequence[Instance], columns: Iterable[str] = ()
    ) -> None:
        self.path, self.instances = None if path is None else Path(path), instances
        self._seen, self._original = version_of(self.path), check_output(path, instances, columns)

    def write(
        self, predictions: Sequence[Prediction | str] | None, columns: Columns | None = None
    ) -> None:
        path, instances = self.path, self.instances
        if path is None:
            rows = to_rows(instances, predictions, columns)
            print_lines(shown_rows(rows, instances) if sys.stdout.isatty() else piped(rows))
            return
        original = self._original
        if version_of(path) != self._seen:
            original = check_output(path, instances, columns or ())
        has_labels = any(instance.senses for instance in instances)
        if path.suffix.lower() == ".key":
            rows = key_rows(instances, complete(predictions, instances))
            has_labels &= predictions is None
        else:
            rows = to_rows(instances, predictions, columns)
        with atomic_write(path, sealed=not has_labels and not original) as file:
            write_rows(file, path, rows, all_columns(rows), original, has_accents(rows))


def version_of(path: Path | None) -> tuple[int, ...]:
    """Changes whenever the file is saved."""
    if not path or not path.is_file():
        return ()
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def check_output(
    path: StrPath | None,
    instances: Iterable[Instance],
    columns: Iterable[str] = (),
    *,
    is_input: bool | None = None,
) -> Original | None:
    """Raise what `write` would, so that a bad path is refused before any slow work.

    With `is_input` given, `instances` may be a stream.
    """
    if path is None:
        return None
    check_format(path)
    check_writable(path)
    if is_input is None:
        sources = (Path(name) for name in {instance.file for instance in instances} if name)
        is_input = Path(path).exists() and any(s.exists() and s.samefile(path) for s in sources)
    return check_nothing_is_lost(Path(path), instances, columns, is_input=is_input)


def check_format(path: StrPath, formats: Sequence[str] = FORMATS) -> None:
    if Path(path).suffix.lower() not in formats:
        raise InputError(f"Cannot write {path}: end its name with one of {', '.join(formats)}.")


def to_rows(
    instances: Sequence[Instance],
    predictions: Sequence[Prediction | str] | None = None,
    columns: Columns | None = None,
) -> list[Row]:
    """The rows that `write` writes, as dicts. ``pandas.DataFrame`` takes them as they are."""
    rows = [current_cells(instance) for instance in instances]
    if (full := complete(predictions, instances)) is not None:
        rows = [with_prediction(*each) for each in zip(rows, instances, full, strict=True)]
        withhold_guesses(rows)
    for name, values in (columns or {}).items():
        for row, value in zip(rows, values, strict=True):
            row[name] = value
    return rows


def complete(
    predictions: Sequence[Prediction | str] | None, instances: Sequence[Instance]
) -> list[Prediction] | None:
    """A `Prediction` for each instance, also where only a sense is given."""
    if predictions is None:
        return None
    if len(predictions) != len(instances):
        raise InputError(f"Got {len(predictions)} predictions for {len(instances)} instances.")
    return [
        Prediction(p, p, None, "propagated" if p else "none") if isinstance(p, str) else p
        for p in predictions
    ]


def current_cells(instance: Instance) -> Row:
    row = instance.cells()
    if instance.senses or given_senses(row):  # The instance's label overrules its row's.
        row["sense"] = SENSE_SEPARATOR.join(instance.senses)
    if instance.senses and "predicted" in row:
        row["source"] = "given"
    if isinstance(row.get("id"), float):
        row["id"] = instance.id
    return row


def with_prediction(row: Row, instance: Instance, prediction: Prediction) -> Row:
    if "predicted" not in row:  # Then a score or source column is the user's own: keep it.
        taken = {name for name in row if name.strip().lower() in PREDICTION_COLUMNS}
        row = {f"input_{name}" if name in taken else name: cell for name, cell in row.items()}
    sense, predicted, score, source = prediction
    if instance.senses:
        sense, source = row["sense"], "given"
    score = None if score is None or score != score else round(float(score), 4)
    return row | {
        "sense": str(sense),
        "predicted": str(predicted),
        "score": score,
        "source": source,
    }


def withhold_guesses(rows: list[Row]) -> None:
    """Move the guess for a row that is left empty from ``predicted`` to ``best_guess``.

    Otherwise someone who types in that same sense would not have made a label.
    """
    if any("best_guess" in row or (row["predicted"] and not row["sense"]) for row in rows):
        for row in rows:
            guess = row["predicted"]
            row["predicted"], row["best_guess"] = (guess, "") if row["sense"] else ("", guess)


def key_rows(
    instances: Sequence[Instance], predictions: Sequence[Prediction] | None = None
) -> list[Row]:
    """``item id sense``, or ``id sense`` for all words. A row without an id goes by its number."""
    distinct_ids = len({instance.id for instance in instances}) == len(instances)
    rows = []
    for index, instance in enumerate(instances):
        senses = instance.senses
        if predictions is not None:
            senses = () if senses or not predictions[index].sense else (predictions[index].sense,)
        if senses:
            item = key_item(instance.word, instance.id) if distinct_ids else instance.word
            fields = (item, instance.id or index + 1, *senses)[instance.all_words :]
            rows.append({"line": " ".join(key_field(str(field)) for field in fields)})
    return rows


def has_accents(rows: Iterable[Row]) -> bool:
    return not all("".join(map(str, row.values())).isascii() for row in rows)


def write_rows(
    file: BinaryIO,
    path: Path,
    rows: Iterable[Row],
    columns: list[str],
    original: Original | None,
    needs_bom: bool,
) -> None:
    """Write rows as they come, laid out like the `original` that they replace."""
    suffix, columns = path.suffix.lower(), columns or COLUMNS_OF_NO_ROWS
    with encodable(path):
        if suffix == ".key":
            file.writelines(f"{row['line']}\n".encode() for row in rows)
        elif suffix == ".jsonl":
            file.writelines(map(str.encode, json_lines(rows)))
        elif suffix == ".xlsx" and original:
            file.write(original.workbook_with(list(rows)))
        elif suffix == ".xlsx":
            from fastwsd.corpora.workbook_writer import write_workbook

            write_workbook(file, rows, columns, str(path))
        else:
            layout = Sheet({}, separator="\t" if suffix == ".tsv" else ",")
            layout = original.sheet if original and original.sheet.separator else layout
            layout = replace(layout, has_bom=layout.has_bom or needs_bom)
            file.write(with_header([], columns, layout))
            rows = iter(rows)
            while lines := delimited_lines(islice(rows, ROWS_AT_ONCE), columns, layout):
                file.writelines(lines)


@contextmanager
def encodable(path: StrPath) -> Iterator[None]:
    try:
        yield
    except UnicodeEncodeError as error:
        raise InputError(f"Cannot write {path}: a cell is not valid Unicode ({error}).") from None


def shown_rows(rows: list[Row], instances: Sequence[Instance] = ()) -> Iterator[str]:
    """A table for a terminal. Without the rows' `instances`, they are read back from the rows."""
    from fastwsd.corpora.terminal import concordance

    instances = instances or read_instances(Sheet(dict(enumerate(rows))), IN_MEMORY, quiet=True)
    return concordance(instances, rows, all_columns(rows))


def piped(rows: Iterable[Row]) -> Iterator[str]:
    is_utf8 = (getattr(sys.stdout, "encoding", None) or "utf-8").lower() == "utf-8"
    return json_lines(rows, ascii_only=not is_utf8)


def print_lines(lines: Iterable[str]) -> None:
    try:
        sys.stdout.writelines(lines)
        sys.stdout.flush()  # A closed pipe or a full disk must show here, not at exit.
    except OSError as error:
        if error.errno == errno.EINVAL:  # Windows' word for a closed pipe
            raise BrokenPipeError from None
        raise
