"""The one reader: streams the parts of a file in any format."""

import zipfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from importlib.resources.abc import Traversable
from typing import Any

from fastwsd._utils.files import StrPath
from fastwsd._utils.unpacking import open_bytes
from fastwsd.data.formats.base import Source
from fastwsd.data.formats.jsonl import sheet_of_records
from fastwsd.data.formats.registry import CORPORA, Part, corpus_format, format_of
from fastwsd.data.installed import open_corpus
from fastwsd.data.sheets import Kind, Request, Sheet, build_sheet
from fastwsd.errors import InputError


def read_parts(path: StrPath, request: Request) -> Iterator[Part]:
    """Use up a document's blocks before asking for the next part."""
    for source in sources_in(path, request):
        yield from format_of(source).read(source)


def read_sheets(path: StrPath, request: Request) -> Iterator[Sheet]:
    return (part for part in read_parts(path, request) if isinstance(part, Sheet))


def is_frame(source: Any) -> bool:
    return hasattr(source, "columns") and hasattr(source, "notna")


def is_records(source: Any) -> bool:
    return isinstance(source, Iterable) and not (
        isinstance(source, dict | bytes) or is_frame(source)
    )


def sheet_in_memory(source: Any, request: Request) -> Sheet:
    """Of a pandas frame, or of dicts."""
    if is_frame(source):
        if any(name and name not in source.columns for name in source.index.names):
            source = source.reset_index()  # A named index, such as id, is a column.
        header = list(source.columns)
        if not request.is_header(header):
            raise request.missing_column([header])
        cells = source.astype(object).where(source.notna(), None).to_numpy().tolist()
        return build_sheet(header, 0, enumerate(cells, 1), request)
    if not is_records(source):
        raise InputError(f"Cannot read {source!r:.60}. Give a path, a frame or a list of rows.")
    return sheet_of_records(enumerate(source, 1), request)


def sources_in(path: StrPath, request: Request) -> Iterator[Source]:
    """The open file; or in turn those of an all-words corpus in a folder or a zip archive."""
    files: list[StrPath | Traversable] = [path]
    if Kind.ALL_WORDS in request.kinds and (root := open_corpus(path)).is_dir():
        files = [*corpus_files(root, [Kind.ALL_WORDS])]
        if not files:
            raise InputError(
                f"{path} is a folder or archive without SemCor, unified XML or tagged glosses. "
                "Name the files in it."
            )
    for file in files:
        own = request if file is path else request._replace(file=str(file))
        with open_source(file, own) as source:
            yield source


@contextmanager
def open_source(path: StrPath | Traversable, request: Request) -> Iterator[Source]:
    with open_bytes(path) as stream:
        yield Source(path, stream, request)


def is_corpus(file: Traversable, kinds: Collection[Kind] = CORPORA) -> bool:
    with open_source(file, Request(str(file), kinds=kinds)) as source:
        return corpus_format(source) is not None


def corpus_files(folder: Traversable, kinds: Collection[Kind]) -> Iterator[Traversable]:
    return (
        file for file in _files(folder) if not file.name.startswith(".") and is_corpus(file, kinds)
    )


def _files(folder: Traversable) -> Iterator[Traversable]:
    if isinstance(folder, zipfile.Path):  # Its `iterdir` reads every name again for each folder.
        names = sorted(folder.root.namelist(), key=lambda name: name.split("/"))
        yield from (zipfile.Path(folder.root, name) for name in names if not name.endswith("/"))
        return
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _files(entry)
        elif entry.is_file():
            yield entry
