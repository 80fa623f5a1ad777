"""The text of PDF files, a document for each page."""

import logging
import re
from collections.abc import Iterator
from contextlib import closing

from fastwsd._utils import limits
from fastwsd._utils.decoding import NotTextError
from fastwsd._utils.extras import require
from fastwsd.data.document import Document, without_lone_returns
from fastwsd.data.formats.base import Source
from fastwsd.errors import FastWSDError, InputError

logger = logging.getLogger(__name__)


def read_pdf(source: Source) -> Iterator[Document]:
    data, path = source.content, source.name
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
            for number, page in enumerate(document, 1):
                with closing(page), closing(page.get_textpage()) as layer:
                    text = layer.get_text_range()
                limits.check_size(characters := characters + len(text.strip()), path)
                # PDFium puts one of these where it has joined a word's two lines.
                text = re.sub("[\x02\ufffe]", "\u00ad", text)
                yield Document([without_lone_returns(text)], number)
    except pdfium.PdfiumError as error:
        raise InputError(
            f"{path} is damaged, or locked by a password ({error}). Save it again, or as text."
        ) from None
    if not characters:
        raise NotTextError(f"{path} holds pictures of pages, but no text. Run it through OCR.")
