"""The running text of Markdown and Word documents."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from fastwsd._utils import limits
from fastwsd._utils.unpacking import open_office_file
from fastwsd.errors import InputError

# Markup is overwritten, not removed, so that offsets still count the file's own characters.
MASK = "\x1f"  # To a regular expression it is a space, so a phrase may run across it.
PARAGRAPH_END = "\u2029"

MARKDOWN_REACH = 20_000  # characters of the longest comment or front matter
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


def mask_markdown(blocks: Iterable[str], path: Path) -> Iterator[str]:
    """The text with its code blocks, addresses and marks masked, and its line ends kept."""
    text, held = "", 0
    for block in blocks:
        text += block
        limits.check_line(len(text), path)
        if len(text) < 2 * held:  # Reading an endless code block again each time is quadratic.
            continue
        # What follows may change the last lines' meaning, and that of a code block still open.
        cut = max(0, text.rfind("\n", 0, -MARKDOWN_REACH))
        for syntax in MARKDOWN_SYNTAX.finditer(text):
            if syntax.start() < cut < syntax.end():
                cut = syntax.start()
        if cut:
            yield _mask(text)[:cut]
            text = text[cut:]
        held = len(text)
    yield _mask(text)


def _mask(text: str) -> str:
    return MARKDOWN_SYNTAX.sub(
        lambda syntax: "\n".join(MASK * len(line) for line in syntax[0].split("\n")), text
    )


def docx_text(data: bytes, path: Path) -> str:
    """The paragraphs of the body and its tables, then those of the notes."""
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    try:
        archive = open_office_file(data, path)
        parts = sorted(filter(WORD_PARTS.fullmatch, archive.namelist()))
        roots = [etree.fromstring(archive.read(part), parser) for part in parts]
    except SyntaxError:
        roots = []
    if not roots:
        raise InputError(f"{path} is damaged, or no Word document. Save it again as DOCX.")
    paragraphs: dict[object, list[str]] = {}
    for root in roots:
        etree.strip_elements(root, *WORD_UNSEEN)
        for element in root.iter("{*}p", "{*}t", *(f"{{*}}{name}" for name in WORD_CHARACTERS)):
            name = element.tag.rpartition("}")[2]
            paragraph = element if name == "p" else next(element.iterancestors("{*}p"), None)
            text = (element.text or "") if name == "t" else WORD_CHARACTERS.get(name, "")
            paragraphs.setdefault(paragraph, []).append(text)
    return PARAGRAPH_END.join(map("".join, paragraphs.values()))
