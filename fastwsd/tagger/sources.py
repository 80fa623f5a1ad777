"""Tags files: running text wholly, and a corpus or table at its marked instances."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from fastwsd._utils.files import shown
from fastwsd.data.document import Document
from fastwsd.data.documents import read_contents
from fastwsd.data.instance import Instance
from fastwsd.data.options import ReadOptions
from fastwsd.tagger.jobs import document_of
from fastwsd.tagger.results import TaggedWord
from fastwsd.tagger.tagger import Tagger

PART_CHARACTERS = 1 << 15
INSTANCES_AT_ONCE = 5_000
# The last place to cut a text at, from best to worst.
CUTS = [re.compile(f"(?s).*{end}") for end in (r"\n\r?\n", r"[.!?]\s", r"\s", "")]


class DocumentPart(NamedTuple):
    """A stretch of a document, which begins at `offset`, or instances that share their context."""

    document: str
    text: str
    offset: int = 0
    instances: tuple[Instance, ...] = ()


class Tagged(NamedTuple):
    """The words of a part's text, or the answer, if any, for one of its instances."""

    part: DocumentPart
    words: list[TaggedWord]
    instance: Instance | None = None


def split_document(name: str, blocks: Iterable[str]) -> Iterator[DocumentPart]:
    """Cut a long text into parts, so that its answers stream."""
    text, offset = "", 0
    for block in blocks:
        text, start = text + block, 0
        while len(text) - start > PART_CHARACTERS:
            window = (start + PART_CHARACTERS // 2, start + PART_CHARACTERS)
            end = next(cut.end() for pattern in CUTS if (cut := pattern.match(text, *window)))
            yield DocumentPart(name, text[start:end], offset + start)
            start = end
        text, offset = text[start:], offset + start
    yield DocumentPart(name, text, offset)


def read_document_parts(path: Path, options: ReadOptions) -> Iterator[DocumentPart]:
    name = shown(path)
    for context, run in groupby(read_contents(path, options), _context_of):
        if context is None:
            for document in (one for one in run if isinstance(one, Document)):
                place = f"{name}:{document.line}" if document.line else name
                yield from split_document(document.id or place, document.blocks)
        else:
            marked = (one for one in run if isinstance(one, Instance))
            while instances := tuple(islice(marked, INSTANCES_AT_ONCE)):
                text = "".join(dict.fromkeys(one.text for one in instances))
                yield DocumentPart(name, text, 0, instances)


def _context_of(content: Document | Instance) -> str | None:
    return document_of(content) if isinstance(content, Instance) else None


def tag_parts(tagger: Tagger, parts: list[DocumentPart]) -> Iterator[Tagged]:
    for is_marked, group in groupby(parts, lambda part: bool(part.instances)):
        run = list(group)
        if is_marked:
            pairs = [(part, one) for part in run for one in part.instances]
            answers = tagger.disambiguate(one for _, one in pairs)
            for (part, one), word in zip(pairs, answers, strict=True):
                yield Tagged(part, [word] if word else [], one)
        else:
            yield from map(Tagged, run, tagger.pipe(part.text for part in run), strict=True)
