"""A table that is labelled one answer at a time."""

from pathlib import Path

from fastwsd.corpora.delimited import delimited_lines, with_header
from fastwsd.corpora.instance import Instance
from fastwsd.corpora.inventory import Inventory
from fastwsd.corpora.jsonlines import json_lines
from fastwsd.corpora.merging import unify_spellings
from fastwsd.corpora.overwriting import Original
from fastwsd.corpora.sheets import Row, all_columns
from fastwsd.corpora.tables import read_instances, read_sheet
from fastwsd.corpora.unpacking import read_bytes
from fastwsd.corpora.writing import check_format, encodable
from fastwsd.errors import InputError
from fastwsd.files import StrPath, atomic_write, check_writable


class TableFile:
    """A table file whose `instances` can be relabelled and saved in place.

    The separator, title rows, other columns and other worksheets stay as they are. Saving formats
    only the rows that have changed.

    Examples
    --------
    >>> table = TableFile("bank.csv")  # doctest: +SKIP
    >>> table.instances[3] = table.instances[3].relabel("river")  # doctest: +SKIP
    >>> table.save()  # doctest: +SKIP
    """

    def __init__(self, path: StrPath, senses: Inventory | None = None) -> None:
        self.path, file = Path(path), str(path)
        self._saved = read_bytes(path)
        check_format(path, (".csv", ".tsv", ".txt", ".xlsx", ".jsonl"))
        check_writable(path)
        self._original = Original(self._saved, read_sheet(self._saved, file), file)
        instances = read_instances(self._original.sheet, file)
        self.instances: list[Instance] = unify_spellings(
            senses.check(instances) if senses else instances
        )
        self._formatted = list(self.instances)
        self._rows = [instance.cells() for instance in self.instances]
        # With the columns that an answer adds.
        self._columns = all_columns([*self._rows, *(i.relabel("").cells() for i in instances[:1])])
        self._lines = self._format_lines(self._rows)
        self._format()  # A table that cannot be saved is refused before any answer is given.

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
        layout = self._original.sheet
        if layout.separator:
            return with_header(self._lines, self._columns, layout)
        if layout.worksheet:
            return self._original.workbook_with(self._rows)
        return b"".join(self._lines)

    def _format_lines(self, rows: list[Row]) -> list[bytes]:
        layout = self._original.sheet
        with encodable(self.path):
            if layout.separator:
                return delimited_lines(rows, self._columns, layout)
            return [] if layout.worksheet else [line.encode() for line in json_lines(rows)]
