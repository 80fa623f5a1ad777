"""Tags files: running text wholly, and a corpus or table at its marked instances."""

import logging
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from fastwsd.corpora.all_words import format_of, read_sentences
from fastwsd.corpora.decoding import read_bytes
from fastwsd.corpora.instance import Instance
from fastwsd.corpora.reading import read
from fastwsd.corpora.sheets import as_text
from fastwsd.corpora.tables import read_sheet, some
from fastwsd.errors import InputError
from fastwsd.labelling import documents
from fastwsd.labelling.finding import list_files, shown
from fastwsd.tagger.results import TaggedWord
from fastwsd.tagger.tagger import Tagger

logger = logging.getLogger(__name__)

PART_CHARACTERS = 1 << 16
INSTANCES_AT_ONCE = 20_000
TABLES = (".csv", ".tsv", ".xlsx")
OWN_HEADER = re.compile(rb"\W*document\W.*\Wsynset\W+score\W.*\Whypernym\W")
# The last place to cut a text at, from best to worst.
CUTS = [re.compile(f"(?s).*{end}") for end in (r"\n\r?\n", r"[.!?]\s", r"\s", "")]


class Part(NamedTuple):
    """A stretch of a document, which begins at `offset`, or the text of an instance."""

    document: str
    text: str
    offset: int = 0
    instance: Instance | None = None


Tagged = tuple[Part, list[TaggedWord]]


def split_document(name: str, blocks: Iterable[str]) -> Iterator[Part]:
    """Cut a long text into parts, so that its answers stream."""
    text, offset = "", 0
    for block in blocks:
        text, start = text + block, 0
        while len(text) - start > PART_CHARACTERS:
            window = (start + PART_CHARACTERS // 2, start + PART_CHARACTERS)
            end = next(cut.end() for pattern in CUTS if (cut := pattern.match(text, *window)))
            yield Part(name, text[start:end], offset + start)
            start = end
        text, offset = text[start:], offset + start
    yield Part(name, text, offset)


def read_parts(sources: Iterable[Path]) -> Iterator[Part]:
    skipped = []
    for path, is_named in list_files(sources, _fail):
        try:
            yield from _read_file(path, is_named)
        except documents.NotTextError:
            if is_named:
                raise
            skipped.append(shown(path))
    if skipped:
        logger.warning("Skipped, as not running text: %s", some(skipped))


def _fail(error: OSError) -> None:
    raise error


def _read_file(path: Path, is_named: bool) -> Iterator[Part]:
    suffix, name = documents.suffix_of(path), shown(path)
    instances: Iterable[Instance] = ()
    corpus = format_of(path) if path.is_file() else None
    if corpus in ("semcor", "unified", "glosses"):
        instances = (one for sentence in read_sentences(path) for one in sentence.instances())
    elif corpus or (is_named and suffix == ".xml"):
        instances = read(path)
    elif not is_named and not documents.looks_like_text(path):
        raise documents.NotTextError
    elif suffix in (*TABLES, ".jsonl") and path.is_file() and is_own_output(path):
        raise documents.NotTextError(f"{path} is what `tag` wrote. Name the texts themselves.")
    elif suffix in TABLES:
        sheet = read_sheet(read_bytes(path), name, ("text",))
        if "word" in sheet.columns:
            instances = read(path)
        else:
            for line, row in sheet.rows.items():
                row_name = as_text(row.get("id")) or f"{name}:{line}"
                yield from split_document(row_name, [as_text(row.get("text"))])
    elif suffix in documents.JSON_LINES and path.is_file() and _names_words(path):
        instances = read(path)
    else:
        for document in documents.read_documents(path):
            place = f"{name}:{document.line}" if document.line else name
            yield from split_document(document.id or place, document.blocks)
    yield from (Part(name, one.text, instance=one) for one in instances)


def is_own_output(path: Path) -> bool:
    """Whether `fastwsd tag` wrote the file."""
    if path.suffix.lower() != ".xlsx":
        return OWN_HEADER.match(_first_line(path)) is not None
    try:
        read_sheet(path.read_bytes(), str(path), ("document", "synset", "hypernym"))
    except InputError:
        return False
    return True


def _names_words(path: Path) -> bool:
    return re.search(rb'(?i)(?<!\\)"word"\s*:', _first_line(path)) is not None


def _first_line(path: Path) -> bytes:
    return next(documents.read_blocks(path), b"").lstrip().partition(b"\n")[0]


def tag_parts(tagger: Tagger, parts: Iterable[Part]) -> Iterator[Tagged]:
    for is_text, run in groupby(parts, lambda part: part.instance is None):
        yield from (_tag_texts if is_text else _tag_instances)(tagger, run)


def _tag_texts(tagger: Tagger, parts: Iterator[Part]) -> Iterator[Tagged]:
    ahead: deque[Part] = deque()

    def texts() -> Iterator[str]:
        for part in parts:
            ahead.append(part)
            yield part.text

    for words in tagger.pipe(texts()):
        yield ahead.popleft(), words


def _tag_instances(tagger: Tagger, parts: Iterator[Part]) -> Iterator[Tagged]:
    unknown = []
    while run := list(islice(parts, INSTANCES_AT_ONCE)):
        instances = [part.instance for part in run if part.instance]
        for part, one, word in zip(run, instances, tagger.disambiguate(instances), strict=True):
            if word:
                yield part, [word]
            else:
                unknown.append(one.word)
    if unknown:
        words = some(list(dict.fromkeys(unknown)))
        logger.warning("WordNet has no sense for %d instances, of: %s", len(unknown), words)
