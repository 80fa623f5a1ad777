"""Collects the occurrences of words from running text into a table."""

import logging
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from hashlib import blake2b
from pathlib import Path

from fastwsd.corpora.documents import read_documents, shown
from fastwsd.corpora.instance import Instance
from fastwsd.corpora.options import ReadOptions
from fastwsd.corpora.sheets import Row
from fastwsd.corpora.writing import shown_rows
from fastwsd.errors import InputError
from fastwsd.files import StrPath
from fastwsd.labelling.scanning import Scanner, Stretch
from fastwsd.streaming.inputs import Inputs
from fastwsd.streaming.running import Job
from fastwsd.streaming.scratch import counting

logger = logging.getLogger(__name__)

PARTITION_CHARACTERS = 1 << 18

scanner_of = lru_cache(maxsize=1)(Scanner)


def find(
    words: str | Iterable[str],
    sources: StrPath | Iterable[StrPath],
    *,
    on_error: Callable[[InputError], None] | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> list[Instance]:
    """Find each occurrence of `words`, with the passage around it.

    Parameters
    ----------
    words : str or list of str
        Dictionary forms or phrases. English inflections match too; ``bank.n`` takes a noun's only.
        An abbreviation (``US``) and an ordinary word (``us``) do not match each other.
    sources : path or list of paths
        Text, Markdown, DOCX or tables with a column ``text``, gzipped or not; folders; ``"-"``
        for stdin.
    on_error : callable, optional
        Called with the error of each unreadable file, after which the search goes on.
        By default the error is raised.
    encoding, columns
        As for `fastwsd.read`.

    Returns
    -------
    list of Instance
        Word by word, in the order of the text. Each one's ``row`` has the columns ``file``,
        ``line``, ``file_start``, ``file_end`` and, for a record with an id, ``document``. Its own
        id depends on the word, the passage and the file's name, not on the folder.
    """
    found: dict[str, list[Instance]] = {word: [] for word in clean_words(words)}
    paths = list(map(Path, [sources] if isinstance(sources, str | os.PathLike) else sources))
    inputs = Inputs(paths, on_error, options=ReadOptions(encoding, columns))
    for instance in found_in(tuple(found), inputs):
        found[instance.word].append(instance)
    warn_of_missing([word for word, instances in found.items() if not instances])
    return [instance for instances in found.values() for instance in instances]


def clean_words(words: str | Iterable[str]) -> tuple[str, ...]:
    """Each word once. ``Bank`` and ``bank`` are one word, as they are in a table."""
    spellings: dict[str, str] = {}
    for typed in [words] if isinstance(words, str) else words:
        word = unicodedata.normalize("NFC", " ".join(typed.split()))
        if not word.isprintable() or not any(map(str.isalnum, word)):
            raise InputError(f"Cannot search for {typed!r}. Give a word or a phrase.")
        spellings.setdefault(word[0].lower() + word[1:], word)
    if not spellings:
        raise InputError("There is nothing to search for. Give a word or a phrase.")
    return tuple(spellings.values())


def warn_of_missing(words: Sequence[str]) -> None:
    if words:
        logger.warning(f"No occurrence of {', '.join(map(repr, words))}.")


def read_stretches(words: tuple[str, ...], path: Path, options: ReadOptions) -> Iterator[Stretch]:
    file = shown(path)
    for document in read_documents(path, options):
        yield from scanner_of(words).stretches(document, file)


def found_in(words: tuple[str, ...], inputs: Inputs) -> Iterator[Instance]:
    with numbering() as number:
        for instance in instances_in(words, inputs.read(partial(read_stretches, words))):
            yield renamed(instance, number)


def instances_in(words: tuple[str, ...], stretches: Iterable[Stretch]) -> Iterator[Instance]:
    """The occurrences. Equal passages in files of one name have equal ids; see `numbering`."""
    scanner = scanner_of(words)
    for stretch in stretches:
        for word, before, target, after, line, start, end in scanner.hits(stretch):
            marked = f"{before}[[{target}]]{after}"
            digest = blake2b(f"{name_of(stretch.file)}\n{marked}".encode(), digest_size=5)
            # The word leads, or a spreadsheet would take 12e4567890 for a number.
            name = f"{word.replace(' ', '_')}-{digest.hexdigest()}"
            row: Row = {"id": name, "word": word, "text": marked, "sense": "", "file": stretch.file}
            row |= {"line": line, "file_start": start, "file_end": end}
            if stretch.document:
                row["document"] = stretch.document
            span = len(before), len(before) + len(target)
            yield Instance(word, before + target + after, *span, name, row=row)


@lru_cache(maxsize=1)
def name_of(file: str) -> str:
    return Path(file).name


@contextmanager
def searching(words: tuple[str, ...]) -> Iterator[Job]:
    """The job of `fastwsd find`. It counts the rows of each word."""
    with numbering() as number:

        def finish(rows: list[Row]) -> list[Row]:
            return [row | {"id": number(row["id"])} for row in rows]

        yield Job(partial(_work, words), words, PARTITION_CHARACTERS, shown_rows, finish=finish)


def _work(words: tuple[str, ...], stretches: list[Stretch]) -> tuple[list[Row], Counter[str]]:
    rows = [instance.cells() for instance in instances_in(words, stretches)]
    return rows, Counter(row["word"] for row in rows)


@contextmanager
def numbering() -> Iterator[Callable[[str], str]]:
    """Yield a function that adds -2, -3… to an id that it has seen."""
    with counting() as count:
        yield lambda name: name if (nth := count(name)) == 1 else f"{name}-{nth}"


def renamed(instance: Instance, number: Callable[[str], str]) -> Instance:
    name = number(instance.id)
    row = {**instance.row, "id": name}
    return instance if name == instance.id else replace(instance, id=name, row=row)
