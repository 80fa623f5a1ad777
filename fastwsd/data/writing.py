"""Writes instances and predictions, in the format that the file's extension names."""

import errno
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastwsd._utils.files import StrPath
from fastwsd.data.formats.jsonl import json_lines
from fastwsd.data.formats.key import key_field, key_item
from fastwsd.data.instance import IN_MEMORY, Instance, Prediction, is_output
from fastwsd.data.labels import given_senses, without_predictions
from fastwsd.data.options import DEFAULTS, ReadOptions
from fastwsd.data.output import Content, Destination
from fastwsd.data.rows import read_instances
from fastwsd.data.sheets import Request, Row, Sheet, all_columns
from fastwsd.data.words.targets import locator
from fastwsd.errors import InputError

Columns = Mapping[str, Sequence[Any]]


def write(
    instances: Iterable[Instance],
    path: StrPath | None = None,
    predictions: Sequence[Prediction | str] | None = None,
    *,
    columns: Columns | None = None,
    force: bool = False,
) -> None:
    """Write a row for each instance, keeping the other columns that it was read with.

    The file is replaced whole or not at all, and never if a person's work in it would be lost.

    Parameters
    ----------
    instances : iterable of Instance
    path : path, optional
        A ``.csv``, ``.tsv``, ``.xlsx``, ``.jsonl`` or ``.key`` file. Without one, stdout gets a
        table on a terminal and JSON Lines in a pipe.
    predictions : sequence of Prediction or of str, optional
        One for each instance. They fill ``sense`` and add ``given_sense``, ``predicted``,
        ``score`` and ``source``. A key then holds the predicted instances only.
    columns : mapping, optional
        More columns by name, each with a value for each instance.
    force : bool
        Replace the file whatever it holds.

    Examples
    --------
    >>> import fastwsd
    >>> write(fastwsd.read([{"word": "bank", "text": "A bank."}]), "uses.csv", ["money"])
    >>> fastwsd.read("uses.csv")[0].row["predicted"]
    'money'
    """
    instances = list(instances)
    if not all(isinstance(instance, Instance) for instance in instances):
        raise InputError("write takes instances first, as fastwsd.read gives them, then a path.")
    content: Content = "instances" if predictions is None else "predictions"
    Output(path, instances, content, columns or (), force=force).write(
        instances, predictions, columns
    )


class Output:
    """A file for `instances`, checked before any slow work; or else stdout."""

    def __init__(
        self,
        path: StrPath | None,
        instances: Sequence[Instance],
        content: Content,
        columns: Collection[str] = (),
        *,
        options: ReadOptions = DEFAULTS,
        force: bool = False,
    ) -> None:
        sources = (Path(name) for name in {instance.file for instance in instances} if name)
        self.file = (
            None
            if path is None
            else Destination(
                path,
                instances,
                content,
                is_input=is_among(path, sources),
                columns=columns,
                options=options,
                force=force,
            )
        )

    def write(
        self,
        instances: Sequence[Instance],
        predictions: Sequence[Prediction | str] | None = None,
        columns: Columns | None = None,
    ) -> None:
        if self.file and self.file.suffix == ".key":
            rows = key_rows(instances, complete(predictions, instances))
        else:
            rows = to_rows(instances, predictions, columns)
        if self.file:
            self.file.write(rows, all_columns(rows), has_accents(rows))
        else:
            print_lines(shown_rows(rows, instances) if sys.stdout.isatty() else piped(rows))


def is_among(path: StrPath, files: Iterable[Path]) -> bool:
    return Path(path).exists() and any(file.exists() and file.samefile(path) for file in files)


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
    elif any("given_sense" in row for row in rows):  # Then that column alone will be read.
        for row, instance in zip(rows, instances, strict=True):
            row["given_sense"] = instance.given_sense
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
    if instance.senses != given_senses(row):  # The instance's label overrules its row's.
        row = instance.relabel(instance.given_sense).cells()
    elif instance.given_sense:
        row["given_sense" if "given_sense" in row else "sense"] = instance.given_sense
    if isinstance(row.get("id"), float):
        row["id"] = instance.id
    finder = locator(instance.word)
    if not instance.row and finder.stands_elsewhere(instance.text, instance.start, instance.end):
        # Marks alone would be taken for a slip.
        row |= {"text": instance.marked, "start": instance.start + 2, "end": instance.end + 2}
    return row


def with_prediction(row: Row, instance: Instance, prediction: Prediction) -> Row:
    sense, predicted, score, source = prediction
    if instance.senses:
        sense = instance.given_sense
        predicted, source = sense if source == "given" else predicted, "given"
    kept = without_predictions(row)
    kept.pop("given_sense", None)
    return kept | {
        "sense": str(sense),
        "given_sense": instance.given_sense,
        "predicted": str(predicted),
        "score": None if score is None or score != score else round(float(score), 4),
        "source": source,
    }


def withhold_guesses(rows: list[Row]) -> None:
    """Move the guess for a row that is left empty from ``predicted`` to ``best_guess``.

    Otherwise it would go unnoticed if someone typed that same guess into ``sense``.
    """
    if any(row["predicted"] and not row["sense"] for row in rows):
        for row in rows:
            guess = row["predicted"]
            row["predicted"], row["best_guess"] = (guess, "") if row["sense"] else ("", guess)


def for_labelling(instance: Instance) -> Instance:
    """The instance without an earlier prediction, so that ``sense`` is its only cell to fill."""
    if not is_output(instance.row):
        return instance
    row = without_predictions(instance.row) | {"sense": instance.given_sense}
    del row["given_sense"]
    return replace(instance, row=row)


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


def shown_rows(rows: list[Row], instances: Sequence[Instance] = ()) -> Iterator[str]:
    """A table for a terminal. Without the rows' `instances`, they are read back from the rows."""
    from fastwsd.data.terminal import concordance

    sheet = Sheet(dict(enumerate(rows)), all_columns(rows))
    instances = instances or read_instances(sheet, Request(IN_MEMORY), quiet=True)
    return concordance(instances, rows, sheet.columns)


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
