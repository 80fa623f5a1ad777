"""The visible text of web pages."""

import codecs
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from lxml import etree

from fastwsd._utils.decoding import decode
from fastwsd.data.document import PARAGRAPH_END, Document
from fastwsd.data.formats.base import Source

DECLARED_ENCODING = re.compile(rb"""<meta[^>]{1,200}charset\s*=\s*["']?([\w.-]+)""", re.I)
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
        self.hidden_depth = 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        is_hidden = "hidden" in attributes or UNDISPLAYED.search(attributes.get("style", ""))
        if self.hidden_depth or is_hidden or tag in UNSEEN:
            self.hidden_depth += 1
        else:
            self.end(tag)

    def end(self, tag: str) -> None:
        if self.hidden_depth:
            self.hidden_depth -= 1
        elif tag in BLOCKS and self.paragraphs[-1]:
            self.paragraphs.append([])
        elif tag == "br":
            self.data(" ")

    def data(self, text: str) -> None:
        if not self.hidden_depth:
            self.paragraphs[-1].append(text)

    def close(self) -> str:
        texts = (" ".join("".join(parts).split()) for parts in self.paragraphs)
        return PARAGRAPH_END.join(filter(None, texts))


def read_html(source: Source) -> Iterator[Document]:
    """A paragraph for each block of the page."""
    data, encoding = source.content, source.request.options.encoding
    if not encoding and (declared := DECLARED_ENCODING.search(data, 0, 4096)):
        with suppress(LookupError):  # Browsers read Latin-1 as Windows-1252.
            name = codecs.lookup(declared[1].decode()).name
            "".encode(name)
            encoding = "cp1252" if name in ("iso8859-1", "ascii") else name
    markup = decode(data, source.name, encoding).encode(errors="replace")
    parser = etree.HTMLParser(target=VisibleText(), encoding="utf-8", huge_tree=True)
    yield Document([etree.fromstring(markup, parser) if markup.strip() else ""])
