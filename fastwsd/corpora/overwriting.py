"""Keeps an output from destroying labels or an input."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from fastwsd.corpora.decoding import decode
from fastwsd.corpora.instance import Instance
from fastwsd.corpora.keys import finder, key_lines
from fastwsd.corpora.merging import describe, label
from fastwsd.corpora.sheets import MissingColumnError, Sheet, as_text
from fastwsd.corpora.tables import read_instances, read_sheet, some
from fastwsd.errors import InputError
from fastwsd.files import StrPath

if TYPE_CHECKING:
    from fastwsd.corpora.workbook_writer import WorksheetEditor

INSTEAD = "Choose another output, or delete this file first."


@dataclass
class Original:
    """A file that is about to be replaced, and whose layout is to be kept."""

    data: bytes
    sheet: Sheet
    file: str

    @cached_property
    def editor(self) -> "WorksheetEditor":
        from fastwsd.corpora.workbook_writer import WorksheetEditor

        return WorksheetEditor(self.data, self.sheet, self.file)


def check_nothing_is_lost(path: StrPath, instances: Sequence[Instance]) -> Original | None:
    """Refuse to replace `path` by `instances` if that loses its labels or an input's rows."""
    target, file = Path(path), str(path)
    if not target.exists() or not (data := target.read_bytes()).strip():
        return None
    if target.suffix.lower() == ".key":
        check_key(data, file, instances)
        return None
    try:
        sheet = read_sheet(data, file)
        existing = read_instances(sheet, file, quiet=True)
    except InputError as error:
        if isinstance(error, MissingColumnError) and not may_hold_labels(data, file):
            return None
        raise InputError(
            f"{file} may hold labels, and was not overwritten. {INSTEAD}\n{error}"
        ) from None
    # Nearly all rows come back exactly, which is quicker to see than their identity.
    exact = attrgetter("id", "word", "text", "start", "end", "senses")
    unchanged = set(map(exact, instances))
    if labelled := [i for i in existing if i.senses and exact(i) not in unchanged]:
        kept = {(instance.identity, label(instance)) for instance in instances if instance.senses}
        if lost := [describe(i) for i in labelled if (i.identity, label(i)) not in kept]:
            merge = "To keep them, name it as an input too. " * any(i.line for i in instances)
            raise InputError(
                f"{file} holds labels that the new output lacks, and was not overwritten. "
                f"{merge}{INSTEAD}\n" + some(lost, "\n")
            )
    inputs = {Path(name) for name in {instance.file for instance in instances} if name}
    is_input = any(source.exists() and source.samefile(target) for source in inputs)
    if is_input and Counter(i.identity for i in existing) - Counter(i.identity for i in instances):
        raise InputError(f"{file} is an input, and would lose rows. Write to another file.")
    return Original(data, sheet, file) if is_input or has_more_sheets(data, file) else None


def may_hold_labels(data: bytes, file: str) -> bool:
    """Whether a file that is no table of instances has senses, or is a workbook of any kind."""
    try:
        rows = read_sheet(data, file, ("sense",)).rows.values()
    except MissingColumnError:
        return file.lower().endswith(".xlsx")
    return any(as_text(row.get("sense")).strip() for row in rows)


def has_more_sheets(data: bytes, file: str) -> bool:
    if not file.lower().endswith(".xlsx"):
        return False
    from fastwsd.corpora.workbook import load

    return len(load(data, file, read_only=True).sheetnames) > 1


def check_key(data: bytes, file: str, instances: Sequence[Instance]) -> None:
    """A key does not say whether it holds labels or earlier predictions. Refuse those that show
    it: predictions have one sense a line, and are not for labelled instances."""
    lines = [fields for _, fields in key_lines(decode(data, file))]
    labelled = [instance for instance in instances if instance.senses]
    find = finder((instance.word, instance.id) for instance in labelled)
    labels = sum(len(fields) > 2 and find(*fields[:2]) is not None for fields in lines)
    if {len(fields) for fields in lines} not in ({2}, {3}) or 2 * labels > len(lines):
        raise InputError(
            f"{file} holds labels, not predictions, and was not overwritten. {INSTEAD}"
        )
