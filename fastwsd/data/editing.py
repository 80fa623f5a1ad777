"""A table that is labelled one answer at a time."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary, finalize

from fastwsd._utils.files import StrPath, atomic_write, check_writable, locked
from fastwsd.data.cells import cells_of
from fastwsd.data.formats.base import Writer
from fastwsd.data.formats.registry import WRITTEN_SUFFIXES, format_of
from fastwsd.data.glossary import Glossary
from fastwsd.data.instance import UNSURE, Instance
from fastwsd.data.merging import unify_spellings
from fastwsd.data.options import DEFAULTS, ReadOptions
from fastwsd.data.output import check_format, encodable
from fastwsd.data.parts import open_source
from fastwsd.data.rows import instances_in_parts
from fastwsd.data.sheets import Request, Sheet, all_columns
from fastwsd.errors import InputError


class Lock:
    """Keeps other processes from a file for as long as it lives."""

    def __init__(self, path: StrPath) -> None:
        (stack := ExitStack()).enter_context(locked(path))
        finalize(self, stack.close)


# A notebook's cell that is run again opens its table before the old one is gone.
LOCKS: WeakValueDictionary[str, Lock] = WeakValueDictionary()


class TableFile:
    """A table file whose `instances` can be relabelled and saved in place.

    The separator, title rows, other columns and other worksheets stay as they are. Saving formats
    only the rows that have changed. No other process can open the file while this one has it.

    Examples
    --------
    >>> table = TableFile("bank.csv")  # doctest: +SKIP
    >>> table.instances[3] = table.instances[3].relabel("river")  # doctest: +SKIP
    >>> table.save()  # doctest: +SKIP
    """

    def __init__(
        self,
        path: StrPath,
        senses: Glossary | None = None,
        options: ReadOptions = DEFAULTS,
        new_columns: Sequence[str] = (),
    ) -> None:
        self.path, request = Path(path), Request(str(path), options=options)
        check_writable(path)
        real = os.path.realpath(path)
        self._lock = LOCKS[real] = LOCKS.get(real) or Lock(path)
        self._saved, self._writer, sheets = open_for_editing(path, request)
        instances = list(instances_in_parts(sheets, request))
        self.instances: list[Instance] = unify_spellings(
            senses.check(instances) if senses else instances
        )
        self._formatted = list(self.instances)
        self._rows = list(map(cells_of, self.instances))
        answered = [cells_of(instance.relabel(UNSURE)) for instance in instances[:1]]
        self._columns = all_columns(
            [*self._rows, *answered, dict.fromkeys(["sense", *new_columns], "")]
        )
        if not self._writer.is_edited:
            self._format()  # Rows that cannot be written show now, and the first answer is quick.

    def save(self) -> None:
        """Write the file whole, unless another program has changed it since it was read."""
        replace_content(self.path, self._saved, content := self._format())
        self._saved = content

    def update(self, changed: Mapping[int, Instance]) -> None:
        """Replace some of the instances and save, or else leave them all as they were."""
        before = self.instances
        if any(before[row] is not instance for row, instance in changed.items()):
            self.instances = [changed.get(row, instance) for row, instance in enumerate(before)]
            try:
                self.save()
            except BaseException:
                self.instances = before
                raise

    def _format(self) -> bytes:
        for index, (new, old) in enumerate(zip(self.instances, self._formatted, strict=True)):
            if new is not old:
                self._formatted[index], self._rows[index] = new, cells_of(new)
        with encodable(self.path):
            return self._writer.rewrite(self._rows, self._columns)


def open_for_editing(path: StrPath, request: Request) -> tuple[bytes, Writer, list[Sheet]]:
    """A table's content, a writer that keeps its layout, and its sheets."""
    check_format(path, [".txt", *(suffix for suffix in WRITTEN_SUFFIXES if suffix != ".key")])
    with open_source(path, request) as source:
        content, format_ = source.content, format_of(source)
        writer = format_.make_writer(request.file)
        parts: Any = format_.read(source)
        return content, writer, list(writer.adopt(parts, is_input=True))


def replace_content(path: Path, old: bytes | None, new: bytes | None) -> None:
    """Unless the file no longer holds `old`. None stands for no file."""
    if (path.read_bytes() if path.exists() else None) != old:
        raise InputError(
            f"{path} was changed by another program, and was left as it is. "
            "Close it there and start again."
        )
    if new is None:
        path.unlink()
        return
    with atomic_write(path) as file:
        file.write(new)
