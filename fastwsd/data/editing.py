"""A table that is labelled one answer at a time."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary, finalize

from fastwsd._utils.files import StrPath, atomic_write, check_writable, locked
from fastwsd.data.cells import cells_of
from fastwsd.data.formats.registry import WRITTEN_SUFFIXES, format_of
from fastwsd.data.glossary import Glossary
from fastwsd.data.instance import UNSURE, Instance
from fastwsd.data.merging import unify_spellings
from fastwsd.data.options import DEFAULTS, ReadOptions
from fastwsd.data.output import check_format, encodable
from fastwsd.data.parts import open_source
from fastwsd.data.rows import instances_in_parts
from fastwsd.data.sheets import Request, all_columns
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
        check_format(path, [".txt", *(suffix for suffix in WRITTEN_SUFFIXES if suffix != ".key")])
        check_writable(path)
        real = os.path.realpath(path)
        self._lock = LOCKS[real] = LOCKS.get(real) or Lock(path)
        with open_source(path, request) as source:
            self._saved, format_ = source.content, format_of(source)
            self._writer = format_.make_writer(request.file)
            parts: Any = format_.read(source)
            instances = list(instances_in_parts(self._writer.adopt(parts, is_input=True), request))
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
                self._formatted[index], self._rows[index] = new, cells_of(new)
        with encodable(self.path):
            return self._writer.rewrite(self._rows, self._columns)
