"""Cuts the passage around an occurrence: a few sentences of its paragraph, on one line."""

import re

from fastwsd.data.document import MASK, PARAGRAPH_END
from fastwsd.data.words.folding import as_read

ENOUGH = 120  # characters on either side, about what the encoder reads
REACH = 280  # how far a side may go to end with a sentence
WINDOW = 2 * REACH  # what is looked at, masks and indentation included
WRAPPED_LENGTHS = range(45, 140)  # of the lines of wrapped prose

ITEM = re.compile(r"(?:[-*+•]|#{1,6}|\d{1,3}[.)])\s+")  # starts a list item or a heading
RULE = ("|", "===", "---")
# The end of a sentence, which the stop of "Mr.", "J." or "e.g." is not.
STOP = r"[.!?…](?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)(?<!\bMrs\.)(?<!\.[a-z]\.)[\"'”’»)\]]*"
SENTENCE_END = re.compile(rf"{STOP} |[。！？]")
FINAL_STOP = re.compile(rf"(?:{STOP}|[。！？])\Z")
DOUBLE_BRACKET = re.compile(r"([\[\]])\1+")  # would pass for the target's mark
SURROGATE = re.compile(r"[\ud800-\udfff]")


def cut_passage(text: str, start: int, end: int) -> tuple[str, str, str]:
    """What comes before ``text[start:end]``, the target itself, and what follows."""
    *above, before = unmask(text[max(0, start - WINDOW) : start]).split("\n")
    after, *below = unmask(text[end : end + WINDOW]).split("\n")
    target = unmask(text[start:end])
    top = bottom = before + target + after
    while above and len(before) <= REACH and runs_on(above[-1], top):
        top = above.pop()
        before = f"{top} {before}"
    while below and len(after) <= REACH and runs_on(bottom, below[0]):
        bottom = below.pop(0)
        after = f"{after} {bottom}"
    before, after = one_line(before).lstrip(), one_line(after).rstrip()
    if item := ITEM.match(before):
        before = before[item.end() :]
    return shorten_left(before), one_line(target), shorten_right(after)


def cut_sentence(text: str, start: int, end: int) -> tuple[str, str, str]:
    """The same parts of the one sentence that holds the target."""
    before, after = (
        one_line(text[max(0, start - WINDOW) : start]),
        one_line(text[end : end + WINDOW]),
    )
    first = max((stop.end() for stop in SENTENCE_END.finditer(before)), default=0)
    last = stop.end() if (stop := SENTENCE_END.search(after)) else None
    return before[first:].lstrip(), one_line(text[start:end]), after[:last].rstrip()


def runs_on(line: str, following: str) -> bool:
    """Whether two lines are wrapped prose, and not two records, headings or paragraphs."""
    line, following = line.strip(), following.strip()
    if not line or not following or ITEM.match(following) or following.startswith(RULE):
        return False
    is_wrapped = len(line) in WRAPPED_LENGTHS or following[0].islower() or line[-1] == ","
    return is_wrapped and not FINAL_STOP.search(line, len(line) - 3)


def unmask(text: str) -> str:
    return as_read(text.replace(MASK, "")).replace("\0", " ").replace(PARAGRAPH_END, "\n\n")


def one_line(text: str) -> str:
    text = " ".join(f"|{text}|".split())[1:-1]  # The bars keep a space at either end.
    if "[[" in text or "]]" in text:
        text = DOUBLE_BRACKET.sub(r"\1", text)
    return text if text.isascii() else SURROGATE.sub("\ufffd", text)


def shorten_left(text: str) -> str:
    if len(text) <= REACH:
        return text
    if stops := list(SENTENCE_END.finditer(text, len(text) - REACH, len(text) - ENOUGH)):
        return text[stops[-1].end() :]
    return text[max(text.find(" ", -REACH, -ENOUGH) + 1, len(text) - REACH) :]


def shorten_right(text: str) -> str:
    if len(text) <= REACH:
        return text
    if stop := SENTENCE_END.search(text, ENOUGH, REACH):
        return text[: stop.end()].rstrip()
    space = text.rfind(" ", ENOUGH, REACH)
    return text[: space if space > 0 else REACH]
