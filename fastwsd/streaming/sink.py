"""The output of a run, checked before the work and written whole after it."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from fastwsd.corpora.instance import Instance
from fastwsd.corpora.sheets import Row
from fastwsd.corpora.writing import check_output, version_of, write_rows
from fastwsd.errors import FastWSDError
from fastwsd.files import atomic_write
from fastwsd.streaming.inputs import Inputs

TERMINAL = "terminal"


class Sink:
    """The output of `inputs`: a file, or else stdout.

    `read` gives the instances that it will hold. They are gone through only if a file in its
    place has something to lose. `form` is the file's suffix, ``.jsonl`` for a pipe, or `TERMINAL`.
    """

    def __init__(
        self, inputs: Inputs, read: Callable[[Inputs], Iterable[Instance]] = lambda inputs: ()
    ) -> None:
        self.path, self._inputs = inputs.output, inputs
        if self.path:
            self.form = self.path.suffix.lower()
        else:
            self.form = TERMINAL if sys.stdout.isatty() else ".jsonl"
        self._seen, self._is_input = version_of(self.path), inputs.hold_output()
        self._original = check_output(self.path, read(inputs.preview()), is_input=self._is_input)

    def check_room(self, rows: int) -> None:
        if self.form == ".xlsx":
            from fastwsd.corpora.workbook_writer import check_height

            check_height(1 + rows)

    def write(
        self, rows: Iterable[Row], columns: list[str], draft: Path, *, accents: bool, labels: bool
    ) -> None:
        assert self.path
        if self._inputs.failures and (self._is_input or not self._inputs.successes):
            raise FastWSDError(f"{self.path} was not written. Mend what is named above.")
        with atomic_write(self.path, sealed=not labels and not self._original, draft=draft) as file:
            write_rows(file, self.path, rows, columns, self._original, accents)
            if version_of(self.path) not in ((), self._seen):
                raise FastWSDError(
                    f"{self.path} was saved during the run, and is left as it is. Move it away."
                )
