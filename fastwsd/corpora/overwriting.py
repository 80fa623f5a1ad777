"""Keeps an output from destroying a person's work or an input.

The rule is the same for every command. An unedited file of fastwsd's own answers is replaced.
Any other is replaced only if the new output keeps its labels and notes, and in a file that does
not tell labels from predictions, such as a key, every sense counts as a label.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from fastwsd.corpora.documents import read_sheets
from fastwsd.corpora.instance import Instance
from fastwsd.corpora.merging import describe, label
from fastwsd.corpora.sheets import (
    KNOWN_COLUMNS,
    PREDICTION_COLUMNS,
    MissingColumnError,
    Row,
    Sheet,
    as_text,
)
from fastwsd.corpora.tables import REQUIRED_COLUMNS, read_instances, read_sheet, some
from fastwsd.corpora.unpacking import read_bytes
from fastwsd.errors import InputError
from fastwsd.files import is_sealed

if TYPE_CHECKING:
    from fastwsd.corpora.workbook_writer import WorksheetEditor

INSTEAD = "Choose another output, or delete this file first."
# What fastwsd itself fills in. Any other column holds the user's notes.
OWN_COLUMNS = {
    *KNOWN_COLUMNS,
    *PREDICTION_COLUMNS,
    *("best_guess", "sense_flag", "file", "line", "file_start", "file_end", "document"),
}
exact = attrgetter("id", "word", "text", "start", "end", "senses")


@dataclass
class Original:
    """A file that is about to be replaced, and whose layout is to be kept."""

    data: bytes
    sheet: Sheet
    file: str

    def workbook_with(self, rows: list[Row]) -> bytes:
        from fastwsd.corpora.workbook import blaming

        with blaming(self.file):
            return self._editor.update(rows)

    @cached_property
    def _editor(self) -> "WorksheetEditor":
        from fastwsd.corpora.workbook_writer import WorksheetEditor

        return WorksheetEditor(self.data, self.sheet, self.file)


def check_nothing_is_lost(
    path: Path, instances: Iterable[Instance], columns: Iterable[str], *, is_input: bool
) -> Original | None:
    """Refuse to replace `path` by `instances`, which are read only if something is at stake.

    The output has `columns` beside the instances' own.
    """
    if not path.exists() or is_blank(path) or (not is_input and is_sealed(path)):
        return None
    if path.suffix.lower() == ".key":
        raise not_as_written(path)
    try:
        stake = Stake(path, is_input)
    except InputError as error:
        if is_input:
            raise InputError(f"{path} is one of the inputs. Write to another file.") from None
        if not isinstance(error, MissingColumnError):
            raise InputError(
                f"{path} may hold labels, and was not overwritten. {INSTEAD}\n{error}"
            ) from None
        if may_hold_labels(path):
            raise not_as_written(path) from None
        return None
    stake.check(instances, set(columns))
    if is_input or has_more_sheets(path):
        data = read_bytes(path)
        return Original(data, read_sheet(data, str(path)), str(path))
    return None


class Stake:
    """What a table of instances holds that a new output must hold too."""

    def __init__(self, path: Path, is_input: bool) -> None:
        self.path = path
        self.labelled: dict[tuple[object, ...], Instance] = {}
        self.notes: set[str] = set()
        self.rows: Counter[tuple[str, ...]] = Counter()
        for sheet in read_sheets(path, REQUIRED_COLUMNS):
            existing = read_instances(sheet, str(path), quiet=True)
            self.labelled |= {exact(one): one for one in existing if one.senses}
            self.rows.update(one.identity for one in existing if is_input)
            self.notes.update(
                name
                for name in {*sheet.columns} - OWN_COLUMNS - self.notes
                if any(as_text(row.get(name)).strip() for row in sheet.rows.values())
            )

    def check(self, instances: Iterable[Instance], columns: set[str]) -> None:
        if not (self.labelled or self.notes or self.rows):
            return
        others, merge = [], ""
        for one in instances:
            # Nearly all labels come back exactly, which is quicker to see than their identity.
            if one.senses and self.labelled.pop(exact(one), None) is None:
                others.append(one)
            if self.rows:
                self.rows[one.identity] -= 1
            columns.update(one.row)
            merge = "To keep them, name it as an input too. " if one.line else merge
        kept = {(one.identity, label(one)) for one in others} if self.labelled else set()
        lost = [describe(i) for i in self.labelled.values() if (i.identity, label(i)) not in kept]
        notes = sorted(n for n in self.notes if not {n, n.removeprefix("input_")} & columns)
        if lost or notes:
            raise InputError(
                f"{self.path} holds {'labels' if lost else 'columns'} that the new output lacks, "
                f"and was not overwritten. {merge}{INSTEAD}\n" + some(lost or notes, "\n")
            )
        if +self.rows:
            raise InputError(f"{self.path} is an input, and would lose rows. {INSTEAD}")


def not_as_written(path: Path) -> InputError:
    return InputError(
        f"{path} may hold labels, and was not overwritten: it is not fastwsd's own output, or was "
        f"edited or copied since. {INSTEAD}"
    )


def is_blank(path: Path) -> bool:
    return path.stat().st_size < 100 and not path.read_bytes().strip()


def may_hold_labels(path: Path) -> bool:
    """Whether a file that is no table of instances has senses, or is a workbook of any kind."""
    try:
        rows = (row for sheet in read_sheets(path, ("sense",)) for row in sheet.rows.values())
        return any(as_text(row.get("sense")).strip() for row in rows)
    except MissingColumnError:
        return path.suffix.lower() == ".xlsx"


def has_more_sheets(path: Path) -> bool:
    if path.suffix.lower() != ".xlsx":
        return False
    from fastwsd.corpora.workbook import opened

    with opened(read_bytes(path), str(path)) as workbook:
        return len(workbook.sheetnames) > 1
