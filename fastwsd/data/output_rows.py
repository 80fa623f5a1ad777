"""The rows of an output: instances with their predictions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fastwsd.data.cells import cells_of
from fastwsd.data.formats.key import key_field, key_item
from fastwsd.data.instance import Instance, Prediction, is_output
from fastwsd.data.labels import without_predictions
from fastwsd.data.sheets import Row
from fastwsd.errors import InputError

Columns = Mapping[str, Sequence[Any]]


TERMINAL = "terminal"


def rows_for(
    form: str,
    instances: Sequence[Instance],
    predictions: Sequence[Prediction | str] | None = None,
    columns: Columns | None = None,
) -> list[Row]:
    """The rows that an `Output` of this `form` takes."""
    if form == "key":
        return key_rows(instances, complete(predictions, instances))
    rows = to_rows(instances, predictions, columns)
    if form == TERMINAL:
        for row, one in zip(rows, instances, strict=True):
            row["text"] = one.text[: one.start], one.target, one.text[one.end :]
    return rows


def to_rows(
    instances: Sequence[Instance],
    predictions: Sequence[Prediction | str] | None = None,
    columns: Columns | None = None,
) -> list[Row]:
    """The rows that `write` writes, as dicts. ``pandas.DataFrame`` takes them as they are."""
    rows = [cells_of(instance) for instance in instances]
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
    row = {**instance.row}
    if is_output(row):
        row = without_predictions(row)
        del row["given_sense"]
    return replace(instance, row=row | {"sense": instance.given_sense})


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
            name = instance.id or index + 1
            fields = (name, *senses) if instance.all_words else (item, name, *senses)
            rows.append({"line": " ".join(key_field(str(field)) for field in fields)})
    return rows


def is_ascii(rows: Iterable[Row]) -> bool:
    return all("".join(map(str, row.values())).isascii() for row in rows)
