"""An output file: checked before the slow work, and written whole after it."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal

from fastwsd._utils.files import (
    StrPath,
    atomic_write,
    check_overwrite,
    digest_of,
    unless_it_repeats,
)
from fastwsd._utils.unpacking import read_bytes
from fastwsd.data.documents import stream_sheets
from fastwsd.data.formats.csv import delimited_lines, with_header
from fastwsd.data.formats.jsonl import json_lines
from fastwsd.data.instance import Instance
from fastwsd.data.labels import checksum
from fastwsd.data.losses import OldTable, key_losses, key_of, tagged_losses
from fastwsd.data.options import DEFAULTS, ReadOptions
from fastwsd.data.rows import read_instances, read_sheets
from fastwsd.data.sheets import (
    COLUMNS_OF_NO_ROWS,
    MissingColumnError,
    Request,
    Row,
    Sheet,
    all_columns,
)
from fastwsd.errors import InputError, OverwriteError

if TYPE_CHECKING:
    from fastwsd.data.formats.xlsx_writer import WorkbookEditor

ROWS_AT_ONCE = 1000
FORMATS = (".csv", ".tsv", ".xlsx", ".jsonl", ".key")
# A sample is some of the instances, which are not known before the work.
Content = Literal["instances", "sample", "predictions", "tags"]


def check_format(path: StrPath, formats: Sequence[str] = FORMATS) -> None:
    if Path(path).suffix.lower() not in formats:
        raise InputError(f"Cannot write {path}: end its name with one of {', '.join(formats)}.")


@contextmanager
def encodable(path: StrPath) -> Iterator[None]:
    try:
        yield
    except UnicodeEncodeError as error:
        raise InputError(f"Cannot write {path}: a cell is not valid Unicode ({error}).") from None


class Destination:
    """The file for the rows of `instances`, which are read only if an old file is at stake.

    Parameters
    ----------
    columns
        Those that the rows will have beside the instances' own.
    is_input
        Whether the instances were read from this file. Then it keeps its rows and its layout.
    """

    def __init__(
        self,
        path: StrPath,
        instances: Iterable[Instance],
        content: Content,
        *,
        is_input: bool,
        columns: Collection[str] = (),
        options: ReadOptions = DEFAULTS,
        force: bool = False,
    ) -> None:
        check_format(path)
        self.path, self.suffix = Path(path), Path(path).suffix.lower()
        self.content, self.is_input, self.force = content, is_input, force
        self._request = Request(str(path), options=options)
        self._layout = Sheet({}, separator="\t" if self.suffix == ".tsv" else ",")
        self._editor: WorkbookEditor | None = None
        self._personal: set[tuple[str, str]] = set()
        self._seen = digest_of(self.path)
        check_overwrite(path, lambda _: self._losses(instances, columns), force=force)
        if force and self._seen and content != "tags" and self.suffix != ".key":
            with suppress(InputError):  # Keep what can be kept, and know whose the labels are.
                if not self._losses(instances, columns):
                    return
            self._editor = None

    def _losses(self, instances: Iterable[Instance], columns: Collection[str]) -> list[str]:
        try:
            return self._compare(instances, columns)
        except MissingColumnError:
            return ["Its content, which is no table that fastwsd wrote."]

    def _compare(self, instances: Iterable[Instance], columns: Collection[str]) -> list[str]:
        path, request = self.path, self._request
        if self.is_input and (self.content == "tags" or self.suffix == ".key"):
            return ["Its content, which is one of the inputs."]
        if self.suffix == ".key":
            return list(key_losses(path, instances, predicts=self.content == "predictions"))
        if self.content == "tags":
            lost = list(tagged_losses(path, request))
            if (
                not lost
                and self.suffix == ".xlsx"
                and self._open(request._replace(required=("text",)))
            ):
                return ["The sheets, comments or formats that were added to it."]
            return lost
        keeps_rows = self.is_input
        if self.suffix == ".xlsx":
            keeps_rows = self._open(request)
        sheets = self._sheets if self.suffix == ".xlsx" else self._remembering_layout()
        old = OldTable(sheets, request, keeps_rows=keeps_rows)
        self._personal = old.personal
        return old.losses(() if keeps_rows and self.content == "sample" else instances, columns)

    def _open(self, request: Request) -> bool:
        """Whether the old workbook holds more than a new one would, and so is to be edited."""
        from fastwsd.data.formats.xlsx_writer import WorkbookEditor

        self._sheets = read_sheets(data := read_bytes(self.path), request)
        editor = WorkbookEditor(data, self._sheets, request.file)
        self._editor = editor if self.is_input or editor.has_more_than_rows() else None
        return self._editor is not None

    def _remembering_layout(self) -> Iterator[Sheet]:
        for sheet in stream_sheets(self.path, self._request):
            if self.is_input or sheet.title:
                self._layout = replace(sheet, rows={}, separator=sheet.separator or ",")
            yield sheet

    def write(
        self, rows: Iterable[Row], columns: list[str], needs_bom: bool, draft: Path | None = None
    ) -> None:
        """Write rows as they come. In a key, each has one cell: its ``line``."""
        if self.suffix == ".key":
            rows = list(rows) if self._seen else rows
            if self._seen and not self.force:
                check_overwrite(self.path, unless_it_repeats(row["line"] for row in rows))
        elif self.content == "tags" or (self.content == "predictions" and self._has_checksums()):
            rows, columns = map(self._with_checksum, rows), [*columns, "checksum"]
        with atomic_write(self.path, draft=draft) as file, encodable(self.path):
            self._write_rows(file, rows, columns or COLUMNS_OF_NO_ROWS, needs_bom)
            if digest_of(self.path) not in (None, self._seen):
                raise OverwriteError(
                    f"{self.path} was saved during the run, and was not overwritten. Run again."
                )

    def _has_checksums(self) -> bool:
        """A user's own table gets no such column."""
        old = self._editor.sheets[0] if self._editor else self._layout
        return not self.is_input or "checksum" in old.columns

    def _with_checksum(self, row: Row) -> Row:
        is_personal = bool(self._personal) and key_of(row) in self._personal
        return row | {"checksum": "" if is_personal else checksum(row)}

    def _write_rows(
        self, file: BinaryIO, rows: Iterable[Row], columns: list[str], needs_bom: bool
    ) -> None:
        if self.suffix == ".key":
            file.writelines(f"{row['line']}\n".encode() for row in rows)
        elif self.suffix == ".jsonl":
            file.writelines(map(str.encode, json_lines(rows, self._layout.their_names)))
        elif self._editor:
            file.write(self._editor.update(self._in_the_old_order(list(rows))))
        elif self.suffix == ".xlsx":
            from fastwsd.data.formats.xlsx_writer import write_workbook

            write_workbook(file, rows, columns, str(self.path))
        else:
            layout = replace(self._layout, has_bom=self._layout.has_bom or needs_bom)
            file.write(with_header([], columns, layout))
            rows = iter(rows)
            while lines := delimited_lines(islice(rows, ROWS_AT_ONCE), columns, layout):
                file.writelines(lines)

    def _in_the_old_order(self, rows: list[Row]) -> list[Row]:
        """A row stays on its line, where its comments and formats are. New ones come last."""

        def identities(sheet: Sheet) -> list[tuple[str, ...]]:
            return [one.identity for one in read_instances(sheet, self._request, quiet=True)]

        places: defaultdict[tuple[str, ...], deque[int]] = defaultdict(deque)
        for place, identity in enumerate(
            identities(Sheet(dict(enumerate(rows)), all_columns(rows)))
        ):
            places[identity].append(place)
        old = [places[one].popleft() for sheet in self._sheets for one in identities(sheet)]
        return [rows[place] for place in dict.fromkeys([*old, *range(len(rows))])]
