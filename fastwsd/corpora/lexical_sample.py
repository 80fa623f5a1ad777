"""Senseval's lexical-sample markup: ``<lexelt>``, ``<instance>``, ``<context>`` and ``<head>``.

Few of the distributed files are well-formed XML. `repair` mends their known faults, and a strict
parser then refuses any other damage. The parser never sees a DTD, so it has nothing to load.
"""

import codecs
import html
import re
import unicodedata
from html.entities import html5

from lxml import etree

from fastwsd.corpora.decoding import decode
from fastwsd.corpora.instance import Instance, drop_proper_name_tag, split_item
from fastwsd.errors import InputError

DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
PROLOG = re.compile(
    r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)*+", re.DOTALL | re.IGNORECASE
)
CHARACTER_ENTITY = re.compile(r"""<!ENTITY\s+(\w+)\s+(["'])([^<]{1,40}?)\2""")
AMPERSAND = re.compile(r"&(#?\w{1,32};?)?")
CDATA = re.compile(r"(<!\[CDATA\[.*?(?:\]\]>|\Z))", re.DOTALL)
BARE_LESS_THAN = re.compile(r"<(?![A-Za-z/!?])")
CONTROL_CHARACTERS = [chr(code) for code in range(32) if chr(code) not in "\t\n\r"]

# The elements of the British National Corpus, which Senseval-2 left in square brackets.
BNC_MARK = re.compile(
    r"\[/?(?:align|bibl|caption|corr|div\d?|event|fj|gap|head|hi|item|l|label|list|loc|note|p"
    r"|pause|pb|poem|ptr|quote|salute|shift|sic|sp|spkr|trunc|u|unclear|vocal)\]"
)
GREEK_LETTERS = "a b g d e z ee th i k l m n x o p r sf s t u ph kh ps oh"
# The characters of Senseval-2's DTD that HTML lacks. The DTD itself gives only their names.
BNC_ENTITIES = {
    "bquo": "“",
    "equo": "”",
    "rehy": "-",
    "ft": "′",
    "ins": "″",
    "shilling": "/-",
    "formula": "[formula]",
    "frac17": "⅐",
    "frac19": "⅑",
    "frac47": "4/7",
    **{f"{name}gr": chr(ord("α") + i) for i, name in enumerate(GREEK_LETTERS.split())},
    **{f"{name.upper()}gr": chr(ord("Α") + i) for i, name in enumerate(GREEK_LETTERS.split())},
}


def read_lexical_sample(data: bytes, file: str) -> list[Instance]:
    markup = repair(decode(data, file, declared_encoding(data, file)))
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(f"<file>{markup}</file>".encode(), parser)
    except etree.XMLSyntaxError as error:
        at_end = (error.lineno or 0) > markup.count("\n")
        cause = "the file is cut short" if at_end else f"broken markup ({error.msg})"
        raise InputError(f"{file}, line {error.lineno}: {cause}. Mend or copy it again.") from None
    instances = [read_instance(element, file) for element in root.iterfind(".//lexelt//instance")]
    if not instances or len(instances) != sum(1 for _ in root.iter("instance")):
        raise InputError(
            f"{file} is not a lexical sample, which has every <instance> inside a <lexelt>. "
            "Give a lexical sample, or a table with the columns word and text."
        )
    return instances


def declared_encoding(data: bytes, file: str) -> str:
    declaration = DECLARED_ENCODING.match(data)
    try:
        name = codecs.lookup(declaration[1].decode() if declaration else "cp1252").name
    except LookupError as error:
        raise InputError(f"{file}, line 1: {error}. Correct the declaration.") from None
    # Senseval's files declare ISO-8859-1 but hold Windows' dashes and quotes.
    return "cp1252" if name == "iso8859-1" else name


def repair(markup: str) -> str:
    """Remove the prolog and replace entities and bare ``&``, keeping the line numbers."""
    prolog = PROLOG.match(markup)[0]  # type: ignore[index]
    entities = BNC_ENTITIES | {
        name: html.unescape(value) for name, _, value in CHARACTER_ENTITY.findall(prolog)
    }

    def character(reference: re.Match[str]) -> str:
        name = reference[1] or ""
        if name.startswith("#") or name in html5:  # HTML allows &frac12 without its semicolon.
            return html.escape(html.unescape(reference[0]))
        return html.escape(entities.get(name.removesuffix(";"), reference[0]))

    markup = "\n" * prolog.count("\n") + markup[len(prolog) :]
    parts = CDATA.split(markup)
    parts[::2] = [BARE_LESS_THAN.sub("&lt;", AMPERSAND.sub(character, part)) for part in parts[::2]]
    markup = "".join(parts)
    for control in CONTROL_CHARACTERS:
        markup = markup.replace(control, " ")
    return markup


def read_instance(element: etree._Element, file: str) -> Instance:
    lexelt = next(element.iterancestors("lexelt"))
    item, name = lexelt.get("item", "").strip(), element.get("id", "").strip()
    context = next(element.iter("context"), None)
    before, target, after = split_at_head(context) if context is not None else ("", "", "")
    if not (item and name and target):
        missing = "<head> in its <context>" if item and name else "id, or its <lexelt> no item"
        raise InputError(f"{file}, line {element.sourceline}: the instance has no {missing}.")
    # Basque has "A or B" in one answer, and spaces where its key has underscores.
    senses = [
        "_".join(sense.split())
        for answer in element.iter("answer")
        for sense in answer.get("senseid", "").split(" or ")
    ]
    return Instance(
        word=item,
        text=before + target + after,
        start=len(before),
        end=len(before) + len(target),
        id=name,
        senses=drop_proper_name_tag(filter(None, senses)),
        pos=lexelt.get("pos") or split_item(item)[1],
        file=file,
        line=element.sourceline or 0,
    )


def split_at_head(context: etree._Element) -> tuple[str, str, str]:
    """The plain text before, in and after the first ``<head>``, with single spaces."""
    heads = list(context.iter("head"))
    if not heads:
        return "", "", ""
    for head in heads:
        # Senseval-2 lost the space after most heads.
        if head.tail and needs_space(head.tail[0]) and needs_space((head.text or " ")[-1]):
            head.tail = " " + head.tail
    # A noncharacter, which no text holds, finds the head again in the flattened text.
    heads[0].text = "\ufdd0" + (heads[0].text or "")
    heads[0].tail = "\ufdd0" + (heads[0].tail or "")
    text = etree.tostring(context, method="text", encoding="unicode", with_tail=False)
    before, target, after = BNC_MARK.sub(" ", text).split("\ufdd0", 2)
    gap_before = " " * (before[-1:].isspace() or target[:1].isspace())
    gap_after = " " * (after[:1].isspace() or target[-1:].isspace())
    before, target, after = (" ".join(part.split()) for part in (before, target, after))
    return before and before + gap_before, target, after and gap_after + after


def needs_space(character: str) -> bool:
    """Whether this belongs to a word of a script that puts spaces between words."""
    wordlike = character.isalnum() or character in "(“"
    return wordlike and unicodedata.east_asian_width(character) not in "WF"
