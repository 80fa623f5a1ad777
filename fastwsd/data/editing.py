"""A table that is labelled one answer at a time."""

import os
from contextlib import ExitStack
from pathlib import Path
from weakref import WeakValueDictionary, finalize

from fastwsd._utils.files import StrPath, atomic_write, check_writable, locked
from fastwsd._utils.unpacking import read_bytes
from fastwsd.data.formats.csv import delimited_lines, with_header
from fastwsd.data.formats.jsonl import json_lines
from fastwsd.data.instance import Instance
from fastwsd.data.inventory import Inventory
from fastwsd.data.merging import unify_spellings
from fastwsd.data.options import DEFAULTS, ReadOptions
from fastwsd.data.output import check_format, encodable
from fastwsd.data.rows import read_instances, read_sheets
from fastwsd.data.sheets import Request, Row, all_columns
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
        self, path: StrPath, senses: Inventory | None = None, options: ReadOptions = DEFAULTS
    ) -> None:
        self.path, request = Path(path), Request(str(path), options=options)
        check_format(path, (".csv", ".tsv", ".txt", ".xlsx", ".jsonl"))
        check_writable(path)
        real = os.path.realpath(path)
        self._lock = LOCKS[real] = LOCKS.get(real) or Lock(path)
        self._saved = read_bytes(path)
        sheets = read_sheets(self._saved, request)
        instances = [one for sheet in sheets for one in read_instances(sheet, request)]
        self._layout = sheets[0]
        if self._layout.worksheet:
            from fastwsd.data.formats.xlsx_writer import WorkbookEditor

            self._editor = WorkbookEditor(self._saved, sheets, request.file)
        self.instances: list[Instance] = unify_spellings(
            senses.check(instances) if senses else instances
        )
        self._formatted = list(self.instances)
        self._rows = [instance.cells() for instance in self.instances]
        # With the columns that an answer adds.
        self._columns = all_columns([*self._rows, *(i.relabel("").cells() for i in instances[:1])])
        self._lines = self._format_lines(self._rows)

    def save(self) -> None:
        """Write the file whole, unless another program has changed it since it was read."""
        content = self._format()
        if self.path.read_bytes() != self._saved:
            raise InputError(
                f"{self.path} was changed by another program, and was left as it is. "
                "Close it there and start again."
            )
        with atomic_write(self.path) as file:
            file.write(content)
        self._saved = content

    def _format(self) -> bytes:
        for index, (new, old) in enumerate(zip(self.instances, self._formatted, strict=True)):
            if new is not old:
                self._formatted[index], self._rows[index] = new, new.cells()
                self._lines[index : index + 1] = self._format_lines([self._rows[index]])
        layout = self._layout
        if layout.separator:
            return with_header(self._lines, self._columns, layout)
        if layout.worksheet:
            return self._editor.update(self._rows)
        return b"".join(self._lines)

    def _format_lines(self, rows: list[Row]) -> list[bytes]:
        layout = self._layout
        with encodable(self.path):
            if layout.separator:
                return delimited_lines(rows, self._columns, layout)
            lines = () if layout.worksheet else json_lines(rows, layout.their_names)
            return [line.encode() for line in lines]
