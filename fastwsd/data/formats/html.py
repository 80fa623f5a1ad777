"""The visible text of web pages and PDF files."""

import codecs
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path

from fastwsd._utils import limits
from fastwsd._utils.decoding import NotTextError, decode
from fastwsd._utils.extras import require
from fastwsd.data.formats.markdown import PARAGRAPH_END
from fastwsd.errors import FastWSDError, InputError

logger = logging.getLogger(__name__)

HTML_SUFFIXES = (".html", ".htm", ".xhtml")
DECLARED_ENCODING = re.compile(rb"""<meta[^>]{1,200}charset\s*=\s*["']?([\w.-]+)""", re.I)
UNSEEN = {
    "title",
    "script",
    "style",
    "template",
    "noscript",
    "iframe",
    "svg",
    "datalist",
    "rt",
    "rp",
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


def html_text(data: bytes, path: Path, encoding: str | None) -> str:
    """A paragraph for each block of the page."""
    from lxml import etree

    if not encoding and (declared := DECLARED_ENCODING.search(data, 0, 4096)):
        with suppress(LookupError):  # Browsers read Latin-1 as Windows-1252.
            name = codecs.lookup(declared[1].decode()).name
            "".encode(name)
            encoding = "cp1252" if name in ("iso8859-1", "ascii") else name
    markup = decode(data, path, encoding).encode(errors="replace")
    parser = etree.HTMLParser(target=VisibleText(), encoding="utf-8", huge_tree=True)
    return etree.fromstring(markup, parser) if markup.strip() else ""


def pdf_pages(data: bytes, path: Path) -> Iterator[str]:
    if b"%PDF" not in data[:1024]:
        raise NotTextError(f"{path} is no PDF file. Save it as text.")
    try:
        pdfium = require("pypdfium2", "pdf")
    except FastWSDError as error:
        logger.warning(str(error))  # A folder's other files are still read.
        raise NotTextError(f"{path} was not read: {error}") from None
    characters = 0
    try:
        with closing(pdfium.PdfDocument(data)) as document:
            for page in document:
                with closing(page), closing(page.get_textpage()) as layer:
                    text = layer.get_text_range()
                limits.check_size(characters := characters + len(text.strip()), path)
                # PDFium puts one of these where it has joined a word's two lines.
                yield re.sub("[\x02\ufffe]", "\u00ad", text)
    except pdfium.PdfiumError as error:
        raise InputError(
            f"{path} is damaged, or locked by a password ({error}). Save it again, or as text."
        ) from None
    if not characters:
        raise NotTextError(f"{path} holds pictures of pages, but no text. Run it through OCR.")
