"""Streams what users' files hold: running text, or the marked instances of a table or corpus."""

import logging
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from fastwsd._utils.decoding import NotTextError
from fastwsd._utils.files import shown
from fastwsd._utils.unpacking import suffix_of
from fastwsd.data.document import Document, without_lone_returns
from fastwsd.data.formats.registry import CORPORA, START, TEXT_SUFFIXES, Part, format_of
from fastwsd.data.instance import Instance, place
from fastwsd.data.options import DEFAULTS, ReadOptions
from fastwsd.data.parts import sources_in
from fastwsd.data.rows import instances_in_parts
from fastwsd.data.sheets import (
    SHEET_CHARACTERS,
    Kind,
    Request,
    Sheet,
    as_text,
)
from fastwsd.errors import InputError

logger = logging.getLogger(__name__)

COLUMNS_OF_TAG, COLUMNS_OF_FIND = {"document", "synset", "hypernym"}, {"word", "file_start"}


def looks_like_text(path: Path, suffixes: Collection[str] = TEXT_SUFFIXES) -> bool:
    suffix = suffix_of(path)
    is_special = path.exists() and not path.is_file()  # Opening a pipe would wait for ever.
    return (suffix in suffixes or suffix[1:].isdigit()) and not is_special


def read_documents(path: Path, options: ReadOptions = DEFAULTS) -> Iterator[Document]:
    """The text of a file. Use up each document's blocks before asking for the next."""
    may_lack_columns = "text" not in options.our_names.values()
    for part in _read(path, options, (Kind.TABLE, Kind.TEXT), may_lack_columns):
        if isinstance(part, Document):
            yield part
        elif isinstance(part, Sheet):
            if {*part.columns} >= COLUMNS_OF_FIND:
                raise NotTextError(
                    f"{path} is a table that `find` wrote. Name the texts themselves."
                )
            yield from _rows_as_documents(part, path)


def read_contents(path: Path, options: ReadOptions = DEFAULTS) -> Iterator[Document | Instance]:
    """Like `read_documents`, but a corpus or a table that names words gives its instances."""
    request = Request(shown(path), options=options)
    is_marked = None  # The first rows of a JSON file decide for all.
    for part in _read(path, options, (Kind.TABLE, Kind.TEXT, *CORPORA)):
        if isinstance(part, Sheet) and (is_marked is None or part.worksheet):
            is_marked = "word" in part.columns
        if isinstance(part, Document):
            yield part
        elif not isinstance(part, Sheet) or is_marked:
            yield from instances_in_parts([part], request)
        elif "sense" in part.columns:  # These are instances, whose column is misnamed.
            raise request.missing_column([part.columns])
        else:
            yield from _rows_as_documents(part, path)


def _read(
    path: Path, options: ReadOptions, kinds: Collection[Kind], may_lack_columns: bool = False
) -> Iterator[Part]:
    request = Request(shown(path), ("text",), options, SHEET_CHARACTERS, kinds, may_lack_columns)
    for source in sources_in(path, request):
        format_ = format_of(source)
        if format_.kind != Kind.TABLE:
            yield from format_.read(source)
        else:
            is_empty = re.fullmatch(START, source.head)
            yield from _checked(() if is_empty else format_.read(source), path)


def _checked(sheets: Iterable[Any], path: Path) -> Iterator[Sheet]:
    has_rows = False
    for sheet in sheets:
        if {*sheet.columns} >= COLUMNS_OF_TAG:
            raise NotTextError(f"{path} is what `tag` wrote. Name the texts themselves.")
        has_rows |= bool(sheet.rows)
        yield sheet
    if not has_rows:
        logger.warning(f"{path} has no rows.")


def _rows_as_documents(sheet: Sheet, path: Path) -> Iterator[Document]:
    for line, row in sheet.rows.items():
        if isinstance(text := row.get("text", []), list | dict):
            raise InputError(
                f'{place(shown(path), line, sheet.worksheet)}: no "text" string. Give each row one.'
            )
        name = as_text(row.get("id")).encode(errors="replace").decode()
        yield Document([without_lone_returns(as_text(text))], line, name)
