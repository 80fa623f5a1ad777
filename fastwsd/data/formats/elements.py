"""Streams the elements of a large XML file."""

import re
from collections.abc import Iterator

from lxml import etree

from fastwsd._utils.unpacking import broken_markup, entities_refused
from fastwsd.data.formats.base import Source


def elements(source: Source, tag: str) -> Iterator[etree._Element]:
    """Yield each `tag` element, then forget it. OMSTI has several roots, so one is put around."""
    parser = etree.XMLPullParser(
        tag=[tag, "text"], resolve_entities=False, remove_comments=True, remove_pis=True
    )
    blocks = source.byte_blocks()
    head = next(blocks, b"")
    if b"<!ENTITY" in head:
        raise entities_refused(source.name)
    root = re.search(rb"<\w", head)
    start = root.start() if root else 0
    block = re.sub(rb"<!DOCTYPE[^>\[]*>", b"", head[:start]) + b"<file>" + head[start:]
    try:
        while block:
            parser.feed(block)
            for _, element in parser.read_events():
                if element.tag == tag:
                    yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]
            block = next(blocks, b"")
        parser.feed(b"</file>")
        parser.close()
    except etree.XMLSyntaxError as error:
        raise broken_markup(source.name, error, at_end=not block) from None
