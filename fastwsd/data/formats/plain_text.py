"""Plain text."""

from collections.abc import Iterator

from fastwsd.data.document import Document, without_lone_returns
from fastwsd.data.formats.base import Source


def read_plain_text(source: Source) -> Iterator[Document]:
    yield Document(map(without_lone_returns, source.blocks()))
