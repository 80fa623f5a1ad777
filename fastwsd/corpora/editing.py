"""A table that is labelled one answer at a time."""

from pathlib import Path

from fastwsd.corpora.instance import Instance
from fastwsd.corpora.inventory import Inventory
from fastwsd.corpora.merging import unify_spellings
from fastwsd.corpora.overwriting import Original
from fastwsd.corpora.tables import read_instances, read_sheet
from fastwsd.corpora.writing import check_format, format_table
from fastwsd.errors import InputError
from fastwsd.files import StrPath, atomic_write, check_writable


class TableFile:
    """A table file whose `instances` can be replaced, one for one, and saved in place.

    The separator, title rows, other columns and other worksheets stay as they are.

    Examples
    --------
    >>> table = TableFile("bank.csv")  # doctest: +SKIP
    >>> table.instances[3] = table.instances[3].relabel("river")  # doctest: +SKIP
    >>> table.save()  # doctest: +SKIP
    """

    def __init__(self, path: StrPath, senses: Inventory | None = None) -> None:
        self.path = Path(path)
        self._saved = self.path.read_bytes()
        check_format(path, (".csv", ".tsv", ".txt", ".xlsx", ".jsonl"))
        check_writable(path)
        self._original = Original(self._saved, read_sheet(self._saved, str(path)), str(path))
        instances = read_instances(self._original.sheet, str(path))
        self.instances: list[Instance] = unify_spellings(
            senses.check(instances) if senses else instances
        )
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
        rows = [instance.cells() for instance in self.instances]
        return format_table(rows, self.path, self._original)
