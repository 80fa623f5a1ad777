"""The running text of Markdown and Word documents."""

import io
import re
import zipfile
import zlib
from pathlib import Path

from fastwsd.corpora.decoding import check_unpacked_size
from fastwsd.errors import InputError

# Markup is overwritten, not removed, so that offsets still count the file's own characters.
MASK = "\x1f"  # To a regular expression it is a space, so a phrase may run across it.
PARAGRAPH_END = "\u2029"

MARKDOWN_SYNTAX = re.compile(
    r"""
      \A---\r?\n (?:[\w-]+:.*\n) (?:.*\n){0,100}? ---\r?$     # front matter
    | ^[ ]*(?P<fence>`{3,}+|~{3,}+)[^`\n]*\n (?s:.*?) (?:^[ ]*(?P=fence)[`~]*|\Z)  # code
    | <!-- (?s:(?!<!--).)*? -->
    | ^[ ]*\[[^\]\n^]{1,200}\]:[ ].*                           # a link's definition
    | ^[ ]*(?:>[ ]?)+                                          # a quotation
    | </?[A-Za-z][\w-]*(?:\s[^<>]{0,500})?/?> | <?https?://[^\s>]*[^\s>.,;:)]>?
    | !?\[(?=[^\[\]]{0,500}\][(\[]) | \](?:\([^()\n]{0,2000}\)|\[[^\[\]\n]{0,200}\])
    | \[\[ | \]\] | `+ | ~~ | \\(?=[^\w\s])
    | (?<![\w*])\*{1,3}(?=[^\s*]) | (?<=[^\s*])\*{1,3}(?![\w*])
    | (?<!\w)_{1,3}(?=[^\s_]) | (?<=[^\s_])_{1,3}(?!\w)
    """,
    re.MULTILINE | re.VERBOSE,
)

WORD_PARTS = re.compile(r"word/(?:document\d*|footnotes|endnotes)\.xml")
WORD_CHARACTERS = {"tab": "\t", "br": " ", "cr": " ", "noBreakHyphen": "-"}
# Tab stops, text that a tracked change took away, and the second copy of a text box.
WORD_UNSEEN = ("{*}pPr", "{*}del", "{*}moveFrom", "{*}Fallback")


def mask_markdown(text: str) -> str:
    """`text` with its code blocks, addresses and marks masked, and its line ends kept."""
    return MARKDOWN_SYNTAX.sub(
        lambda syntax: "\n".join(MASK * len(line) for line in syntax[0].split("\n")), text
    )


def docx_text(data: bytes, path: Path) -> str:
    """The paragraphs of the body and its tables, then those of the notes."""
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        parts = [part for part in archive.infolist() if WORD_PARTS.fullmatch(part.filename)]
        check_unpacked_size(sum(part.file_size for part in parts), path)
        parts.sort(key=lambda part: part.filename)
        roots = [etree.fromstring(archive.read(part), parser) for part in parts]
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, SyntaxError):
        roots = []
    if not roots:
        raise InputError(
            f"{path} is damaged, locked by a password or no Word document. Save it again as DOCX."
        )
    paragraphs: dict[object, list[str]] = {}
    for root in roots:
        etree.strip_elements(root, *WORD_UNSEEN)
        for element in root.iter("{*}p", "{*}t", *(f"{{*}}{name}" for name in WORD_CHARACTERS)):
            name = element.tag.rpartition("}")[2]
            paragraph = element if name == "p" else next(element.iterancestors("{*}p"), None)
            text = (element.text or "") if name == "t" else WORD_CHARACTERS.get(name, "")
            paragraphs.setdefault(paragraph, []).append(text)
    return PARAGRAPH_END.join(map("".join, paragraphs.values()))
