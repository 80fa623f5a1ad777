"""What a format's reader is given, and what its writer does."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from importlib.resources.abc import Traversable
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, BinaryIO

from fastwsd._utils import limits
from fastwsd._utils.decoding import byte_blocks, lines_of, text_blocks
from fastwsd._utils.files import StrPath
from fastwsd._utils.unpacking import suffix_of, whole_content, within_whole_limits
from fastwsd.data.sheets import Request, Row, Sheet

ROWS_AT_ONCE = 1000


class Source:
    """An open file, whose start can be looked at before it is read, once, as bytes or as text.

    Attributes
    ----------
    name, suffix : str
        The file's name, for messages, and the suffix of its content.
    head : bytes
        Its first block.
    """

    def __init__(self, path: StrPath | Traversable, stream: IO[bytes], request: Request) -> None:
        self.request, self.name, self.suffix = request, request.file, suffix_of(request.file)
        self._path, self._rest = path, byte_blocks(stream, request.size)
        self.head = next(self._rest, b"")

    def byte_blocks(self) -> Iterator[bytes]:
        return chain([self.head] if self.head else [], self._rest)

    @cached_property
    def content(self) -> bytes:
        return whole_content(self.byte_blocks(), self._path)

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """A plain file with the content, for a library that jumps about in it."""
        path = Path(str(self._path))
        if path.is_file() and path.suffix.lower() == self.suffix:
            limits.check_size(path.stat().st_size, self.name)
            yield path
            return
        with TemporaryDirectory() as folder:
            with (copy := Path(folder, "content")).open("wb") as file:
                file.writelines(within_whole_limits(self.byte_blocks(), self._path))
            yield copy

    @cached_property
    def text_head(self) -> str:
        return next(self._text, "")

    def blocks(self) -> Iterator[str]:
        return chain([self.text_head], self._text)

    def lines(self) -> Iterator[str]:
        return lines_of(self.blocks(), self.name)

    @cached_property
    def _text(self) -> Iterator[str]:
        blocks = self.byte_blocks() if self.request.size else iter([self.content])
        return text_blocks(blocks, self.name, self.request.options.encoding)


class Writer:
    """Writes rows to the file `name`. A format with a line for each row defines only `lines`.

    Attributes
    ----------
    layout : Sheet
        How the old file was laid out, where that is to be kept.
    is_edited : bool
        Whether the old file holds more than rows. It must then keep them all, in their order.
    """

    is_edited = False

    def __init__(self, name: str) -> None:
        self.name, self.layout = name, Sheet({})
        self._rewritten: list[tuple[Row, bytes]] = []

    def adopt(self, sheets: Iterable[Sheet], *, is_input: bool) -> Iterable[Sheet]:
        """Pass on the old file's sheets. An input keeps its layout, and so does a titled file."""
        for sheet in sheets:
            if is_input or sheet.title:
                self.layout = replace(sheet, rows={})
            yield sheet

    def check_room(self, rows: int) -> None:
        """Refuse more rows than the format can hold."""

    def header(self, columns: list[str], is_ascii: bool) -> bytes:
        return b""

    def lines(self, rows: Iterable[Row], columns: list[str]) -> list[bytes]:
        raise NotImplementedError

    def write(
        self, file: BinaryIO, rows: Iterable[Row], columns: list[str], is_ascii: bool
    ) -> None:
        """Write the rows as they come."""
        file.write(self.header(columns, is_ascii))
        rows = iter(rows)
        while lines := self.lines(islice(rows, ROWS_AT_ONCE), columns):
            file.writelines(lines)

    def rewrite(self, rows: list[Row], columns: list[str]) -> bytes:
        """The whole file. Only the rows that are other objects than last time are formatted."""
        if not self._rewritten:
            self._rewritten = list(zip(rows, self.lines(rows, columns), strict=True))
        for index, row in enumerate(rows):
            if row is not self._rewritten[index][0]:
                self._rewritten[index] = row, self.lines([row], columns)[0]
        body = b"".join([line for _, line in self._rewritten])
        return self.header(columns, body.isascii()) + body
