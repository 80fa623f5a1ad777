"""The one writer: an output that is checked before the slow work, and written whole after it."""

import errno
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from fastwsd._utils.files import (
    StrPath,
    atomic_write,
    check_overwrite,
    digest_of,
    is_among,
    unless_it_repeats,
)
from fastwsd._utils.unpacking import suffix_of
from fastwsd.data.documents import COLUMNS_OF_TAG
from fastwsd.data.formats.jsonl import json_lines
from fastwsd.data.formats.registry import BY_SUFFIX, WRITTEN_SUFFIXES
from fastwsd.data.instance import Instance, Prediction
from fastwsd.data.labels import checksum
from fastwsd.data.losses import OldTable, derived_losses, key_losses, key_of
from fastwsd.data.options import DEFAULTS, ReadOptions
from fastwsd.data.output_rows import TERMINAL, Columns, is_ascii, rows_for
from fastwsd.data.parts import read_sheets
from fastwsd.data.rows import read_instances
from fastwsd.data.sheets import (
    COLUMNS_OF_NO_ROWS,
    SHEET_CHARACTERS,
    MissingColumnError,
    Request,
    Row,
    Sheet,
    all_columns,
)
from fastwsd.errors import InputError, OverwriteError

# A sample is some of the instances, which are not known before the work.
Content = Literal["instances", "sample", "predictions", "tags", "summary", "glossary"]
DERIVED = ("tags", "summary")  # Every row has a checksum, and none is a person's.
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl")


def write(
    instances: Iterable[Instance],
    path: StrPath | None = None,
    predictions: Sequence[Prediction | str] | None = None,
    *,
    columns: Columns | None = None,
    force: bool = False,
) -> None:
    """Write a row for each instance, keeping the other columns that it was read with.

    The file is replaced whole or not at all, and never if a person's work in it would be lost.

    Parameters
    ----------
    instances : iterable of Instance
    path : path, optional
        A ``.csv``, ``.tsv``, ``.xlsx``, ``.jsonl`` or ``.key`` file. Without one, stdout gets a
        table on a terminal and JSON Lines in a pipe.
    predictions : sequence of Prediction or of str, optional
        One for each instance. They fill ``sense`` and add ``given_sense``, ``predicted``,
        ``score`` and ``source``. A key then holds the predicted instances only.
    columns : mapping, optional
        More columns by name, each with a value for each instance.
    force : bool
        Replace the file whatever it holds.

    Examples
    --------
    >>> import fastwsd
    >>> write(fastwsd.read([{"word": "bank", "text": "A bank."}]), "uses.csv", ["money"])
    >>> fastwsd.read("uses.csv")[0].row["predicted"]
    'money'
    """
    instances = list(instances)
    if not all(isinstance(instance, Instance) for instance in instances):
        raise InputError("write takes instances first, as fastwsd.read gives them, then a path.")
    content: Content = "instances" if predictions is None else "predictions"
    output = Output(path, instances, content, columns=columns or (), force=force)
    output.write(instances, predictions, columns)


def check_format(path: StrPath, formats: Sequence[str] = WRITTEN_SUFFIXES) -> None:
    if Path(path).suffix.lower() not in formats:
        raise InputError(f"Cannot write {path}: end its name with one of {', '.join(formats)}.")


@contextmanager
def encodable(path: StrPath) -> Iterator[None]:
    try:
        yield
    except UnicodeEncodeError as error:
        raise InputError(f"Cannot write {path}: a cell is not valid Unicode ({error}).") from None


class Output:
    """A file or stdout, for the rows of `instances`, which are read only if a file is at stake.

    Parameters
    ----------
    inputs
        By default, the files that the instances were read from. If the output is one of them, it
        keeps its rows and its layout.
    columns
        Those that the rows will have beside the instances' own. Of a summary, all of them.

    Attributes
    ----------
    form : str
        The name of its format, or `TERMINAL`.
    """

    def __init__(
        self,
        path: StrPath | None,
        instances: Iterable[Instance],
        content: Content,
        *,
        inputs: Iterable[StrPath] | None = None,
        columns: Collection[str] = (),
        options: ReadOptions = DEFAULTS,
        force: bool = False,
    ) -> None:
        self.path, self.content, self.force = None if path is None else Path(path), content, force
        if path is None:
            self.form = TERMINAL if sys.stdout.isatty() else "jsonl"
            return
        check_format(
            path, TABLE_SUFFIXES if content in ("summary", "glossary") else WRITTEN_SUFFIXES
        )
        if inputs is None:
            instances = list(instances)
            inputs = {instance.file for instance in instances} - {""}
        self.is_input = is_among(path, map(Path, inputs))
        format_ = BY_SUFFIX[suffix_of(path)]
        self.form, self.writer = format_.name, format_.make_writer(str(path))
        self._request = Request(str(path), options=options, size=SHEET_CHARACTERS)
        self._personal: set[tuple[str, str]] = set()
        self._seen = digest_of(Path(path))
        check_overwrite(path, lambda _: self._losses(instances, columns), force=force)
        if force and self._seen and content not in DERIVED and self.form != "key":
            with suppress(InputError):  # Keep what can be kept, and know whose the labels are.
                if not self._losses(instances, columns):
                    return
            self.writer.is_edited = False

    def write(
        self,
        instances: Sequence[Instance],
        predictions: Sequence[Prediction | str] | None = None,
        columns: Columns | None = None,
    ) -> None:
        self.write_table(rows_for(self.form, instances, predictions, columns))

    def write_table(
        self, rows: list[Row], show: Callable[[list[Row]], Iterable[str]] | None = None
    ) -> None:
        """To the file, or else as `print_rows` does."""
        if self.path:
            self.write_rows(rows, all_columns(rows), is_ascii(rows))
        else:
            self.print_rows(rows, show)

    def print_rows(
        self, rows: list[Row], show: Callable[[list[Row]], Iterable[str]] | None = None
    ) -> None:
        """`show` lays them out for a terminal, if they are no instances."""
        if self.form == TERMINAL:
            from fastwsd.data.terminal import concordance, table_lines

            lines = (show or (table_lines if self.content == "summary" else concordance))(rows)
        else:
            is_utf8 = (sys.stdout.encoding or "utf-8").lower() == "utf-8"
            lines = json_lines(rows, ascii_only=not is_utf8)
        try:
            sys.stdout.writelines(lines)
            sys.stdout.flush()  # A closed pipe or a full disk must show here, not at exit.
        except OSError as error:
            if error.errno == errno.EINVAL:  # Windows' word for a closed pipe
                raise BrokenPipeError from None
            raise

    def write_rows(
        self, rows: Iterable[Row], columns: list[str], is_ascii: bool, draft: Path | None = None
    ) -> None:
        """Write rows of `rows_for` to the file as they come."""
        assert self.path
        # A user's own table gets no column of checksums.
        has_checksums = not self.is_input or "checksum" in self.writer.layout.columns
        if self.form == "key":
            if self._seen and not self.force:
                rows = list(rows)
                check_overwrite(self.path, unless_it_repeats(row["line"] for row in rows))
        elif self.content in DERIVED or (self.content == "predictions" and has_checksums):
            rows, columns = map(self._with_checksum, rows), [*columns, "checksum"]
        if self.writer.is_edited:
            rows = self._in_the_old_order(list(rows))
        with atomic_write(self.path, draft=draft) as file, encodable(self.path):
            self.writer.write(file, rows, columns or COLUMNS_OF_NO_ROWS, is_ascii)
            if digest_of(self.path) not in (None, self._seen):
                raise OverwriteError(
                    f"{self.path} was saved during the run, and was not overwritten. Run again."
                )

    def _losses(self, instances: Iterable[Instance], columns: Collection[str]) -> list[str]:
        assert self.path
        if self.content == "glossary":
            return ["Its content, which may have been edited."]
        if self.is_input and (self.content == "tags" or self.form == "key"):
            return ["Its content, which is one of the inputs."]
        if self.form == "key":
            return list(key_losses(self.path, instances, predicts=self.content == "predictions"))
        request = self._request._replace(required=()) if self.content in DERIVED else self._request
        try:
            sheets = self.writer.adopt(read_sheets(self.path, request), is_input=self.is_input)
            if self.content in DERIVED:
                kind = "output of `tag`" if self.content == "tags" else "table of this kind"
                own = COLUMNS_OF_TAG if self.content == "tags" else columns
                lost = list(derived_losses(sheets, request.file, own, kind))
                if self.writer.is_edited and not lost:
                    return ["The sheets, comments or formats that were added to it."]
                return lost
            keeps_rows = self.is_input or self.writer.is_edited
            old = OldTable(sheets, request, keeps_rows=keeps_rows)
        except MissingColumnError:
            return ["Its content, which is no table that fastwsd wrote."]
        self._personal, self._old_order = old.personal, old.identities
        return old.losses(() if keeps_rows and self.content == "sample" else instances, columns)

    def _with_checksum(self, row: Row) -> Row:
        is_personal = bool(self._personal) and key_of(row) in self._personal
        return row | {"checksum": "" if is_personal else checksum(row)}

    def _in_the_old_order(self, rows: list[Row]) -> list[Row]:
        """A row stays on its line, where its comments and formats are. New ones come last."""
        places: defaultdict[tuple[str, ...], deque[int]] = defaultdict(deque)
        new = Sheet(dict(enumerate(rows)), all_columns(rows))
        for place, one in enumerate(read_instances(new, self._request, quiet=True)):
            places[one.identity].append(place)
        old = [places[identity].popleft() for identity in self._old_order]
        return [rows[place] for place in dict.fromkeys([*old, *range(len(rows))])]
