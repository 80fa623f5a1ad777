"""Word documents."""

import re
from collections.abc import Iterator

from lxml import etree

from fastwsd._utils.unpacking import open_office_file
from fastwsd.data.document import PARAGRAPH_END, Document
from fastwsd.data.formats.base import Source
from fastwsd.errors import InputError

WORD_PARTS = re.compile(r"word/(?:document\d*|footnotes|endnotes)\.xml")
WORD_CHARACTERS = {"tab": "\t", "br": " ", "cr": " ", "noBreakHyphen": "-"}
# Tab stops, text that a tracked change took away, and the second copy of a text box.
WORD_UNSEEN = ("{*}pPr", "{*}del", "{*}moveFrom", "{*}Fallback")


def read_docx(source: Source) -> Iterator[Document]:
    """The paragraphs of the body and its tables, then those of the notes."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    try:
        archive = open_office_file(source.content, source.name)
        parts = sorted(filter(WORD_PARTS.fullmatch, archive.namelist()))
        roots = [etree.fromstring(archive.read(part), parser) for part in parts]
    except SyntaxError:
        roots = []
    if not roots:
        raise InputError(f"{source.name} is damaged, or no Word document. Save it again as DOCX.")
    paragraphs: dict[object, list[str]] = {}
    for root in roots:
        etree.strip_elements(root, *WORD_UNSEEN)
        for element in root.iter("{*}p", "{*}t", *(f"{{*}}{name}" for name in WORD_CHARACTERS)):
            name = element.tag.rpartition("}")[2]
            paragraph = element if name == "p" else next(element.iterancestors("{*}p"), None)
            text = (element.text or "") if name == "t" else WORD_CHARACTERS.get(name, "")
            paragraphs.setdefault(paragraph, []).append(text)
    yield Document([PARAGRAPH_END.join(map("".join, paragraphs.values()))])
