"""The visible text of web pages."""

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from tempfile import SpooledTemporaryFile
from types import SimpleNamespace

from lxml import etree

from fastwsd._utils import limits
from fastwsd._utils.decoding import BLOCK_BYTES, decode_blocks
from fastwsd.data.document import PARAGRAPH_END, Document
from fastwsd.data.formats.base import Source

DECLARED_ENCODING = re.compile(
    rb"""<(?:meta[^>]{1,200}charset|\?xml[^>]{1,200}encoding)\s*=\s*["']?([\w.-]+)""", re.I
)
UNSEEN = {
    *("title", "script", "style", "template", "noscript", "iframe", "svg", "datalist", "rt", "rp")
}
UNDISPLAYED = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I)
BLOCKS = frozenset(
    """address article aside blockquote body button caption dd details dialog div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol option p pre
    section summary table td textarea th tr ul""".split()  # noqa: SIM905
)


class VisibleText:
    """A target for lxml's parser, which then builds no tree."""

    def __init__(self) -> None:
        self.paragraphs: list[list[str]] = [[]]
        self.depth = self.deepest = self.hidden_depth = 0
        self.has_news = False
        self.gap: str | None = None  # what goes before the next word; None before the first

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self.depth, self.has_news = self.depth + 1, True
        if self.depth > self.deepest:
            self.deepest = self.depth
        if self.hidden_depth or tag in UNSEEN or (attributes and is_hidden(attributes)):
            self.hidden_depth += 1
        else:
            self._separate(tag)

    def end(self, tag: str) -> None:
        self.depth -= 1
        if self.hidden_depth:
            self.hidden_depth -= 1
        else:
            self._separate(tag)

    def data(self, text: str) -> None:
        self.has_news = True
        if not self.hidden_depth:
            self.paragraphs[-1].append(text)

    def close(self) -> None:
        pass

    def take(self) -> Iterator[str]:
        """The text since the last call, which may have stopped within a word."""
        paragraphs, self.paragraphs, self.has_news = self.paragraphs, [[]], False
        for number, paragraph in enumerate(map("".join, paragraphs)):
            if number and self.gap is not None:
                self.gap = PARAGRAPH_END
            for start in range(0, len(paragraph), BLOCK_BYTES):  # Split, it is 15 times as large.
                text = paragraph[start : start + BLOCK_BYTES]
                if self.gap == "" and text[0].isspace():
                    self.gap = " "
                if words := " ".join(text.split()):
                    yield (self.gap or "") + words
                    self.gap = " " if text[-1].isspace() else ""

    def _separate(self, tag: str) -> None:
        if tag in BLOCKS:
            self.paragraphs.append([])
        elif tag == "br":
            self.data(" ")


def is_hidden(attributes: Mapping[str, str]) -> bool:
    return "hidden" in attributes or bool(UNDISPLAYED.search(attributes.get("style", "")))


def read_html(source: Source) -> Iterator[Document]:
    """A paragraph for each block of the page."""
    encoding = source.request.options.encoding or declared_encoding(source.head)
    markup = decode_blocks(source.byte_blocks(), source.name, encoding)
    yield Document(visible_text(markup, source.name))


def declared_encoding(head: bytes) -> str | None:
    if declared := DECLARED_ENCODING.search(head, 0, 4096):
        with suppress(LookupError, UnicodeError):  # Browsers read Latin-1 as Windows-1252.
            name = codecs.lookup(declared[1].decode()).name
            "".encode(name)
            return "cp1252" if name in ("iso8859-1", "ascii") else name
    return None


def visible_text(markup: Iterable[str], path: object) -> Iterator[str]:
    """lxml keeps all that is fed to it, but not what it reads, so the text waits on disk."""
    page = VisibleText()
    with SpooledTemporaryFile(BLOCK_BYTES, "w+", encoding="utf-8", newline="") as text:

        def blocks() -> Iterator[bytes]:
            line, held = 1, 0
            for block in filter(None, markup):
                yield block.encode(errors="replace")
                first, line = line, line + block.count("\n")
                held = 0 if page.has_news else held + len(block)
                limits.check_markup(page.deepest, held, f"{path}, lines {first} to {line}")
                text.writelines(page.take())

        rest = blocks()
        parser = etree.HTMLParser(target=page, encoding="utf-8", huge_tree=True)
        etree.parse(SimpleNamespace(read=lambda size: next(rest, b"")), parser)
        text.writelines(page.take())
        text.seek(0)
        yield from iter(partial(text.read, BLOCK_BYTES), "")
