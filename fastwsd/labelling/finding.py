"""Collects the occurrences of words from running text into a table."""

import logging
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from fastwsd.corpora.instance import Instance
from fastwsd.corpora.tables import some
from fastwsd.errors import InputError
from fastwsd.files import StrPath
from fastwsd.labelling.documents import (
    NotTextError,
    files_in,
    looks_like_text,
    read_documents,
    suffix_of,
)
from fastwsd.labelling.scanning import Hit, Scanner

logger = logging.getLogger(__name__)


def find(
    words: str | Iterable[str],
    sources: StrPath | Iterable[StrPath],
    *,
    on_error: Callable[[InputError], None] | None = None,
) -> list[Instance]:
    """Find each occurrence of `words`, with the passage around it.

    Parameters
    ----------
    words : str or list of str
        Dictionary forms or phrases. English inflections match too; ``bank.n`` takes a noun's only.
        An abbreviation (``US``) and an ordinary word (``us``) do not match each other.
    sources : path or list of paths
        Text, Markdown, DOCX or JSON Lines files, gzipped or not; folders; ``"-"`` for stdin.
    on_error : callable, optional
        Called with the error of each unreadable file, after which the search goes on.
        By default the error is raised.

    Returns
    -------
    list of Instance
        Word by word, in the order of the text. Each one's ``row`` has the columns ``file``,
        ``line``, ``file_start`` and ``file_end``. Its id depends on the word, the passage and the
        file's name, not on the folder or on other files.
    """
    hits: dict[str, list[tuple[Path, Hit]]] = {word: [] for word in clean_words(words)}
    scanner = Scanner(list(hits))
    skipped = defaultdict(list)

    def fail(error: InputError | OSError) -> None:
        if isinstance(error, OSError):
            error = InputError(f"{error.filename}: {error.strerror}. Check the path.")
        if on_error is None:
            raise error from None
        on_error(error)

    for path, is_named in list_files(sources, fail):
        try:
            if not is_named and not looks_like_text(path):
                raise NotTextError
            found = [hit for document in read_documents(path) for hit in scanner.hits(document)]
        except (InputError, OSError) as error:
            if isinstance(error, NotTextError) and not is_named:
                skipped[suffix_of(path)].append(shown(path))
            else:
                fail(error)
            continue
        for hit in found:
            hits[hit.word].append((path, hit))
    for names in skipped.values():
        logger.warning(f"Skipped, as not running text: {some(names)}")
    if missing := [repr(word) for word, found in hits.items() if not found]:
        logger.warning(f"No occurrence of {', '.join(missing)}.")
    return [instance for found in hits.values() for instance in build_instances(found)]


def clean_words(words: str | Iterable[str]) -> list[str]:
    """Each word once. ``Bank`` and ``bank`` are one word, as they are in a table."""
    spellings: dict[str, str] = {}
    for typed in [words] if isinstance(words, str) else words:
        word = unicodedata.normalize("NFC", " ".join(typed.split()))
        if not word.isprintable() or not any(map(str.isalnum, word)):
            raise InputError(f"Cannot search for {typed!r}. Give a word or a phrase.")
        spellings.setdefault(word[0].lower() + word[1:], word)
    if not spellings:
        raise InputError("There is nothing to search for. Give a word or a phrase.")
    return list(spellings.values())


def list_files(
    sources: StrPath | Iterable[StrPath], on_error: Callable[[OSError], None]
) -> Iterator[tuple[Path, bool]]:
    """Each file once, and whether it was named itself rather than met in a folder."""
    paths = [Path(s) for s in ([sources] if isinstance(sources, str | os.PathLike) else sources)]
    named, seen = {os.path.realpath(path) for path in paths}, set()
    for path in paths:
        for file in files_in(path, on_error) if path.is_dir() else [path]:
            if (real := os.path.realpath(file)) not in seen:
                seen.add(real)
                yield file, real in named


def check_not_searched(output: Path, sources: Iterable[StrPath]) -> None:
    """Refuse an output that would replace one of the texts."""
    if not output.is_file() or not output.stat().st_size:
        return
    for path, is_named in list_files(sources, lambda error: None):
        if path.exists() and path.samefile(output) and (is_named or looks_like_text(path)):
            with suppress(NotTextError):  # An earlier output may be replaced.
                next(read_documents(path), None)
                raise InputError(f"{output} is one of the texts to search. Write to another file.")


def build_instances(found: list[tuple[Path, Hit]]) -> Iterator[Instance]:
    repeats: Counter[str] = Counter()
    for path, (word, before, target, after, line, start, end) in found:
        marked = f"{before}[[{target}]]{after}"
        digest = blake2b(f"{shown(path.name)}\n{marked}".encode(), digest_size=5).hexdigest()
        repeats[digest] += 1
        # The word leads, or a spreadsheet would take 12e4567890 for a number.
        name = f"{word.replace(' ', '_')}-{digest}"
        name += f"-{repeats[digest]}" if repeats[digest] > 1 else ""
        row = {"id": name, "word": word, "text": marked, "sense": "", "file": shown(path)}
        row_place = {"line": line, "file_start": start, "file_end": end}
        span = len(before), len(before) + len(target)
        yield Instance(word, before + target + after, *span, name, row=row | row_place)


def shown(path: StrPath) -> str:
    """A file's name as valid Unicode, which not every name on disk is."""
    return os.fsencode(path).decode(errors="replace")
