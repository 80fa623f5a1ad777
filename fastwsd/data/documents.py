"""Streams what users' files hold: running text, or the marked instances of a table or corpus."""

import csv
import io
import logging
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from fastwsd._utils.decoding import NotTextError, read_blocks
from fastwsd._utils.files import StrPath
from fastwsd._utils.unpacking import read_bytes
from fastwsd.data.formats.csv import find_header
from fastwsd.data.formats.html import HTML_SUFFIXES, html_text, pdf_pages
from fastwsd.data.formats.markdown import docx_text, mask_markdown
from fastwsd.data.instance import Instance, place
from fastwsd.data.options import DEFAULTS, ReadOptions
from fastwsd.data.reading import read_source
from fastwsd.data.rows import (
    JSON_SUFFIXES,
    TABLE_SUFFIXES,
    parse_sheets,
    read_instances,
    read_sheets,
    suffix_of,
)
from fastwsd.data.sheets import (
    MAX_TITLE_ROWS,
    MissingColumnError,
    Request,
    Sheet,
    as_text,
)
from fastwsd.errors import InputError

logger = logging.getLogger(__name__)

SHEET_CHARACTERS = 1 << 17
LONE_RETURN = re.compile(r"\r(?!\n)")
MARKDOWN = (".md", ".markdown")
# What is read in a folder, beside numbered files (wsj.0001). A file that is named is always read.
TEXT_SUFFIXES = {"", ".txt", ".text", ".log", ".rst", ".docx", ".jsonl", ".ndjson", *MARKDOWN}
TEXT_SUFFIXES |= {".pdf", *HTML_SUFFIXES}
OTHER_DOCUMENTS = {".doc", ".epub", ".odt", ".pages", ".rtf", ".xls", ".ods", ".parquet"}
COLUMNS_OF_TAG, COLUMNS_OF_FIND = {"document", "synset", "hypernym"}, {"word", "file_start"}


class Document(NamedTuple):
    """A text in consecutive blocks: a whole file, the record on one `line`, or that page."""

    blocks: Iterable[str]
    line: int | None = None
    id: str = ""  # a record's own


def files_in(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """The files at any depth, by name, without hidden ones and Word's lock files."""
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = sorted(
            name for name in folders if name[0] != "." and Path(parent, name).resolve() not in seen
        )
        yield from (Path(parent, n) for n in sorted(names) if not n.startswith((".", "~$")))


def shown(path: StrPath) -> str:
    """A file's name as valid Unicode, which not every name on disk is."""
    return os.fsencode(path).decode(errors="replace")


def looks_like_text(path: Path, suffixes: Collection[str] = TEXT_SUFFIXES) -> bool:
    suffix = suffix_of(path)
    is_special = path.exists() and not path.is_file()  # Opening a pipe would wait for ever.
    return (suffix in suffixes or suffix[1:].isdigit()) and not is_special


def corpus_format(path: Path) -> str | None:
    from fastwsd.corpora.all_words import format_of

    return format_of(path) if path.is_file() else None


def read_documents(path: Path, options: ReadOptions = DEFAULTS) -> Iterator[Document]:
    """The text of a file. Use up each document's blocks before asking for the next."""
    for part in _read(path, options, plain_otherwise=(".csv", ".tsv", ".json")):
        if isinstance(part, Document):
            yield part
        elif {*part.columns} >= COLUMNS_OF_FIND:
            raise NotTextError(f"{path} is a table that `find` wrote. Name the texts themselves.")
        else:
            yield from _rows_as_documents(part, path)


def read_contents(path: Path, options: ReadOptions = DEFAULTS) -> Iterator[Document | Instance]:
    """Like `read_documents`, but a corpus or a table that names words gives its instances."""
    from fastwsd.corpora.all_words import read_sentences

    corpus = corpus_format(path)
    if corpus in ("semcor", "unified", "glosses") or suffix_of(path) == ".zip":
        yield from (one for sentence in read_sentences(path) for one in sentence.instances())
    elif corpus or suffix_of(path) == ".xml":
        yield from read_source(path, options)
    else:
        is_marked, request = None, Request(shown(path), options=options)
        for part in _read(path, options):
            if isinstance(part, Document):
                yield part
                continue
            if is_marked is None or part.worksheet:
                is_marked = "word" in part.columns
            if is_marked:
                yield from read_instances(part, request)
            elif "sense" in part.columns:  # These are instances, whose column is misnamed.
                raise request.missing_column([part.columns])
            else:
                yield from _rows_as_documents(part, path)


def stream_sheets(path: Path, request: Request) -> Iterator[Sheet]:
    """A table, some rows at a time."""
    if suffix_of(path) == ".xlsx":
        return iter(read_sheets(read_bytes(path), request))
    blocks = read_blocks(path, request.options.encoding)
    return parse_sheets(blocks, request._replace(size=SHEET_CHARACTERS))


def _read(
    path: Path, options: ReadOptions, plain_otherwise: Collection[str] = ()
) -> Iterator[Document | Sheet]:
    """With one of these suffixes, a file that lacks the column ``text`` counts as plain text."""
    suffix, request = suffix_of(path), Request(shown(path), ("text",), options, SHEET_CHARACTERS)
    if suffix in OTHER_DOCUMENTS:
        raise NotTextError(f"{path}: {suffix} files are not read. Save it as text, DOCX or CSV.")
    if suffix == ".docx":
        yield Document([docx_text(read_bytes(path), path)])
    elif suffix in HTML_SUFFIXES:
        yield Document([html_text(read_bytes(path), path, options.encoding)])
    elif suffix == ".pdf":
        pages = enumerate(pdf_pages(read_bytes(path), path), 1)
        yield from (Document([_without_lone_returns(text)], number) for number, text in pages)
    elif suffix == ".xlsx":
        yield from _checked(stream_sheets(path, request), path)
    else:
        blocks = read_blocks(path, options.encoding)
        blocks = chain([head := next(blocks, "")], blocks)
        if _is_table(
            head, request, () if "text" in options.our_names.values() else plain_otherwise
        ):
            yield from _checked(parse_sheets(blocks, request) if head.strip() else (), path)
        else:
            blocks = map(_without_lone_returns, blocks)
            yield Document(mask_markdown(blocks, path) if suffix in MARKDOWN else blocks)


def _is_table(head: str, request: Request, plain_otherwise: Collection[str]) -> bool:
    if (suffix := suffix_of(request.file)) in plain_otherwise:
        return '"text"' in head.lower() if suffix in JSON_SUFFIXES else _has_header(head, request)
    if suffix in TABLE_SUFFIXES or (not suffix and head.lstrip().startswith('{"')):
        return True
    is_likely = suffix not in MARKDOWN and (
        request.options.columns or "text" in head[:10_000].lower()
    )
    headers = (request._replace(required=(name, "text")) for name in ("word", "id"))
    return bool(is_likely) and any(_has_header(head, header) for header in headers)


def _has_header(head: str, request: Request) -> bool:
    """Prose may say "a word, text, or phrase", but not above a line of as many cells."""
    lines = list(islice(io.StringIO(head, newline=""), 2 * MAX_TITLE_ROWS))
    with suppress(MissingColumnError, csv.Error):
        number, separator, header = find_header(lines, request)
        below = next(filter(any, csv.reader(lines[number:], delimiter=separator)), header)
        return number == 1 or len(below) == len(header)
    return False


def _checked(sheets: Iterable[Sheet], path: Path) -> Iterator[Sheet]:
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
        yield Document([_without_lone_returns(as_text(text))], line, name)


def _without_lone_returns(text: str) -> str:
    return LONE_RETURN.sub("\n", text) if "\r" in text else text
