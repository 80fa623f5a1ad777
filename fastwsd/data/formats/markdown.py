"""Markdown, whose marks are masked so that offsets still count the file's own characters."""

import re
from collections.abc import Iterable, Iterator

from fastwsd._utils import limits
from fastwsd.data.document import MASK, Document, without_lone_returns
from fastwsd.data.formats.base import Source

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


def read_markdown(source: Source) -> Iterator[Document]:
    yield Document(mask_markdown(map(without_lone_returns, source.blocks()), source.name))


def mask_markdown(blocks: Iterable[str], path: object) -> Iterator[str]:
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
