"""The output of a run, checked before the work and written whole after it."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from fastwsd.data.inputs import Inputs
from fastwsd.data.instance import Instance
from fastwsd.data.output import Content, Destination
from fastwsd.data.sheets import Row
from fastwsd.errors import FastWSDError

TERMINAL = "terminal"


class Sink:
    """The output of `inputs`: a file, or else stdout.

    `read` gives the instances that it will hold. They are gone through only if a file in its
    place has something to lose. `form` is the file's suffix, ``.jsonl`` for a pipe, or `TERMINAL`.
    """

    def __init__(
        self,
        inputs: Inputs,
        content: Content,
        read: Callable[[Inputs], Iterable[Instance]],
        *,
        force: bool = False,
    ) -> None:
        self.path, self._inputs = inputs.output, inputs
        self.form = TERMINAL if sys.stdout.isatty() else ".jsonl"
        if self.path:
            self._file = Destination(
                self.path,
                read(inputs.preview()),
                content,
                is_input=inputs.hold_output(),
                options=inputs.options,
                force=force,
            )
            self.form = self._file.suffix

    def check_room(self, rows: int) -> None:
        if self.form == ".xlsx":
            from fastwsd.data.formats.xlsx_writer import check_height

            check_height(1 + rows)

    def write(self, rows: Iterable[Row], columns: list[str], accents: bool, draft: Path) -> None:
        if self._inputs.failures and (self._file.is_input or not self._inputs.successes):
            raise FastWSDError(f"{self.path} was not written. Mend what is named above.")
        self._file.write(rows, columns, accents, draft)
