"""An instance as a table row. Its fields decide; its own row only says how they were typed."""

from dataclasses import replace

from fastwsd.data.instance import SENSE_SEPARATOR, UNSURE, Instance, fold, is_output, split_senses
from fastwsd.data.labels import LABELLER_SENSE, checksum, given_label, is_our_row, typed_cell
from fastwsd.data.options import OFFSET_COLUMNS
from fastwsd.data.sheets import Row, cell
from fastwsd.data.words.targets import locator


def cells_of(instance: Instance) -> Row:
    if not instance.row_target:
        names = {"id": instance.id, "word": instance.word, "pos": instance.pos}
        cells = {column: name for column, name in names.items() if name}
        cells |= _target_cells(instance) | {"sense": instance.given_sense}
        return cells | {name: value for name, value in instance.row.items() if name not in cells}
    cells = dict(instance.row)
    for column, name in ("word", instance.word), ("id", instance.id), ("pos", instance.pos):
        if cells.get(column, "") != name and fold(cell(cells, column)) != fold(name):
            cells[column] = name
    if isinstance(cells.get("id"), float):
        cells["id"] = instance.id
    if instance.row_target != (instance.text, instance.start, instance.end):
        cells = {name: value for name, value in cells.items() if name not in OFFSET_COLUMNS}
        cells |= _target_cells(instance)
    return _with_label(cells, instance)


def _target_cells(instance: Instance) -> Row:
    text, start, end = instance.text, instance.start, instance.end
    if "[[" in text or "]]" in text:
        return {"text": text, "start": start, "end": end}
    if not is_our_row(instance.row) and locator(instance.word).stands_elsewhere(text, start, end):
        return {"text": instance.marked, "start": start + 2, "end": end + 2}  # or it is a slip
    return {"text": instance.marked}


def _with_label(cells: Row, instance: Instance) -> Row:
    """Another label than the row's also drops its prediction."""
    label, old = instance.given_sense, given_label(cells)
    if label or old:
        cells["given_sense" if "given_sense" in cells else "sense"] = label
    if (split_senses(old), old == UNSURE) == (instance.senses, instance.unsure):
        return cells
    if "given_sense" in cells:
        cells["sense"] = label if instance.senses else ""
    if is_output(cells):
        source = "given" if instance.senses else ""
        cells |= {"predicted": cells["sense"], "score": "", "source": source}
        cells |= {"checksum": ""} if "checksum" in cells else {}
    return cells


def with_sense_renamed(instance: Instance, old: str, new: str) -> Instance:
    """In its label, and in what was predicted for it. The same object if neither has that sense."""

    def renamed(text: str) -> str:
        senses = split_senses(text)
        if fold(old) not in map(fold, senses):
            return text
        return SENSE_SEPARATOR.join(
            dict.fromkeys(new if fold(s) == fold(old) else s for s in senses)
        )

    row = instance.row
    columns = [LABELLER_SENSE, *(("sense", "predicted", "best_guess") if is_output(row) else ())]
    cells = {name: renamed(text) for name in columns if (text := typed_cell(row, name))}
    if cells := {name: text for name, text in cells.items() if text != typed_cell(row, name)}:
        if cell(row, "checksum") == checksum(row):  # The row is still ours.
            cells["checksum"] = checksum({**row, **cells})
        instance = replace(instance, row={**row, **cells})
    label = renamed(instance.given_sense)
    return instance if label == instance.given_sense else instance.relabel(label)
