"""Writes instances and predictions, in the format that the file's extension names."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fastwsd.corpora.delimited import format_delimited
from fastwsd.corpora.instance import SENSE_SEPARATOR, Instance, Prediction
from fastwsd.corpora.jsonlines import json_lines
from fastwsd.corpora.keys import key_field, key_item
from fastwsd.corpora.overwriting import Original, check_nothing_is_lost
from fastwsd.corpora.sheets import PREDICTION_COLUMNS, Row, Sheet, all_columns, as_text
from fastwsd.corpora.tables import given_senses
from fastwsd.errors import InputError
from fastwsd.files import StrPath, atomic_write, check_writable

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

    The file is replaced whole or not at all, and never if it holds labels that the output lacks.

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
    Destination(path, instances).write(predictions, columns)


class Destination:
    """Checks a path before slow work, and again when writing only if the file has changed."""

    def __init__(self, path: StrPath | None, instances: Sequence[Instance]) -> None:
        self.path, self.instances = path, instances
        self._seen, self._original = self._contents(), check_output(path, instances)

    def write(
        self, predictions: Sequence[Prediction | str] | None, columns: Columns | None = None
    ) -> None:
        path, instances = self.path, self.instances
        if path is None:
            print_rows(instances, to_rows(instances, predictions, columns))
            return
        original = self._original
        if self._contents() != self._seen:
            original = check_output(path, instances)
        if Path(path).suffix.lower() == ".key":
            content = format_key(instances, complete(predictions, instances))
        else:
            content = format_table(to_rows(instances, predictions, columns), path, original)
        with atomic_write(path) as file:
            file.write(content)

    def _contents(self) -> bytes:
        return Path(self.path).read_bytes() if self.path and Path(self.path).is_file() else b""


def check_output(path: StrPath | None, instances: Sequence[Instance]) -> Original | None:
    """Raise what `write` would, so that a bad path is refused before any slow work."""
    if path is None:
        return None
    check_format(path)
    check_writable(path)
    return check_nothing_is_lost(path, instances)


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


def format_table(rows: list[Row], path: StrPath, original: Original | None = None) -> bytes:
    """The bytes of a table file, laid out like the `original` that it replaces."""
    suffix = Path(path).suffix.lower()
    with encodable(path):
        if suffix == ".xlsx":
            from fastwsd.corpora.workbook_writer import format_workbook

            return original.editor.update(rows) if original else format_workbook(rows, str(path))
        if suffix == ".jsonl":
            return "".join(json_lines(rows)).encode()
        if original and original.sheet.separator:
            return format_delimited(rows, original.sheet)
        return format_delimited(rows, Sheet({}, separator="\t" if suffix == ".tsv" else ","))


@contextmanager
def encodable(path: StrPath) -> Iterator[None]:
    try:
        yield
    except UnicodeEncodeError as error:
        raise InputError(f"Cannot write {path}: a cell is not valid Unicode ({error}).") from None


def format_key(instances: Sequence[Instance], predictions: Sequence[Prediction] | None) -> bytes:
    """``item id sense``, or ``id sense`` for all words. A row without an id goes by its number."""
    distinct_ids = len({instance.id for instance in instances}) == len(instances)
    lines = []
    for index, instance in enumerate(instances):
        senses = instance.senses
        if predictions is not None:
            senses = () if senses or not predictions[index].sense else (predictions[index].sense,)
        if senses:
            item = key_item(instance.word, instance.id) if distinct_ids else instance.word
            fields = (item, instance.id or index + 1, *senses)[instance.all_words :]
            lines.append(" ".join(key_field(as_text(field)) for field in fields) + "\n")
    return "".join(lines).encode()


def print_rows(instances: Sequence[Instance], rows: list[Row]) -> None:
    if sys.stdout.isatty():
        from fastwsd.corpora.terminal import concordance

        sys.stdout.writelines(concordance(instances, rows, all_columns(rows)))
    else:
        is_utf8 = (getattr(sys.stdout, "encoding", None) or "utf-8").lower() == "utf-8"
        sys.stdout.writelines(json_lines(rows, ascii_only=not is_utf8))
    sys.stdout.flush()  # A closed pipe or a full disk must show here, not at exit.
