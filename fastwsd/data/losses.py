"""What a table holds that a person put there, and whether a new output keeps it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from fastwsd.data.cells import cells_of
from fastwsd.data.formats.key import key_field, read_key_file
from fastwsd.data.instance import Instance, place
from fastwsd.data.labels import checksum, comparable, is_our_row, notes
from fastwsd.data.merging import describe, label, name_of
from fastwsd.data.rows import read_instances
from fastwsd.data.sheets import Request, Row, Sheet, cell


class OldTable:
    """The rows of an existing table of instances that a new output must hold too.

    A row with a true checksum is as fastwsd wrote it, and its label is a copy: the new output may
    change that label, but not drop it. In any other row, the label and the notes are a person's,
    and so is the row itself unless fastwsd found it or gave it a sense.

    Attributes
    ----------
    personal : set
        The `key_of` each new row that carries a person's cells. It must not pass for a copy.
    identities : list
        Those of the old rows in their order, if it `keeps_rows`.
    """

    def __init__(self, sheets: Iterable[Sheet], request: Request, *, keeps_rows: bool) -> None:
        self.personal: set[tuple[str, str]] = set()
        self._rows: defaultdict[object, list[tuple[Instance, bool]]] = defaultdict(list)
        self.identities: list[tuple[str, ...]] = []
        self._copies: dict[tuple[str, str], Instance] = {}  # labelled, by word and id
        for sheet in sheets:
            for old in read_instances(sheet, request, quiet=True):
                is_personal = is_a_persons(old)
                if keeps_rows:
                    self.identities.append(identity := old.identity)
                    self._rows[identity].append((old, is_personal))
                elif is_personal or (old.given_sense and not old.id):
                    self._rows[old.identity].append((old, is_personal))
                elif (
                    old.given_sense and self._copies.setdefault((old.word, old.id), old) is not old
                ):
                    self._rows[old.identity].append((old, False))

    def losses(self, instances: Iterable[Instance], columns: Collection[str]) -> list[str]:
        """The output has `columns` beside the instances' own. They are read only if need be."""
        causes = {}
        for new in instances if self._rows or self._copies else ():
            if new.given_sense:
                self._copies.pop((new.word, new.id), None)
            waiting = self._rows.get(new.identity, []) if self._rows else []
            for index, (old, is_personal) in enumerate(waiting):
                causes[id(old)] = cause = loss(old, new, columns, is_personal=is_personal)
                if not cause:
                    del waiting[index]
                    if is_personal:
                        self.personal.add(key_of(cells_of(new)))
                    break
        rows = [*(old for group in self._rows.values() for old, _ in group), *self._copies.values()]
        return [causes.get(id(old)) or absence(old) for old in sorted(rows, key=is_unlabelled)]


def is_unlabelled(instance: Instance) -> bool:
    return not instance.given_sense


def absence(old: Instance) -> str:
    return describe(old) if old.given_sense else f"{name_of(old)}, a row that the new output lacks"


def key_of(row: Row) -> tuple[str, str]:
    return cell(row, "word"), cell(row, "text")


def is_a_persons(instance: Instance) -> bool:
    row = instance.row
    if "checksum" in row:
        return cell(row, "checksum") != checksum(row)
    return bool(instance.given_sense or notes(row) or not is_our_row(row))


def loss(old: Instance, new: Instance, columns: Collection[str], *, is_personal: bool) -> str:
    is_dropped = (old.senses and not new.senses) or (old.unsure and not new.given_sense)
    if is_dropped or (is_personal and old.senses and label(old) != label(new)):
        return describe(old)
    own = notes(old.row) if is_personal else {}
    kept = notes(new.row) if own else {}
    for name, note in own.items():
        places = name, f"input_{name}"
        if name not in columns and all(comparable(kept.get(n)) != comparable(note) for n in places):
            return f"{name_of(old)} has {note!r:.60} in the column {name!r}"
    return ""


def derived_losses(
    sheets: Iterable[Sheet], file: str, columns: Collection[str], kind: str
) -> Iterator[str]:
    """Of a file that tags or a summary would replace, which have no place for a person's cells."""
    for sheet in sheets:
        if not {*sheet.columns} >= {*columns}:
            yield f"Its content, which is no {kind}."
            return
        for line, row in sheet.rows.items():
            if cell(row, "checksum") != checksum(row):
                yield f"{place(file, line, sheet.worksheet)}, which may have been edited"


def key_losses(path: Path, instances: Iterable[Instance], *, predicts: bool) -> Iterator[str]:
    """The lines of a key that no answers for `instances` could repeat."""
    ids = {
        key_field(instance.id or str(number))
        for number, instance in enumerate(instances, 1)
        if not (predicts and instance.senses)
    }
    for line, fields in read_key_file(path):
        if ids.isdisjoint(fields[:2]) or (predicts and len(fields) > 3):
            yield f"Line {line}, which the new output would lack: {' '.join(fields)!r:.100}"
