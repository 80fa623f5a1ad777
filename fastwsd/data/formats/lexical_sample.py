"""Senseval's lexical-sample markup: ``<lexelt>``, ``<instance>``, ``<context>`` and ``<head>``.

Few of the distributed files are well-formed XML. `repair` mends their known faults, and a strict
parser then refuses any other damage. The parser never sees a DTD, so it has nothing to load.
"""

import codecs
import html
import re
import sys
from collections.abc import Iterator
from functools import cache
from html.entities import html5

from lxml import etree

from fastwsd._utils.decoding import decode
from fastwsd._utils.unpacking import broken_markup, entities_refused
from fastwsd.data.formats.base import Source
from fastwsd.data.formats.key import key_field
from fastwsd.data.instance import Instance, drop_proper_name_tag, split_item
from fastwsd.data.words.matcher import IS_LETTER
from fastwsd.errors import InputError

TaggedTokens = list[tuple[str, str]]  # the text and part of speech of each <wf>

STRUCTURE = {"lexelt", "instance", "answer", "context", "head"}
DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
PROLOG = re.compile(
    r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)*+", re.DOTALL | re.IGNORECASE
)
ENTITY = re.compile(r"""<!ENTITY\s+(\w+)\s+(?:(["'])([^<]{0,40}?)\2)?""")
AMPERSAND = re.compile(r"&(#?\w{1,32};?)?")
CDATA = re.compile(r"(<!\[CDATA\[.*?(?:\]\]>|\Z))", re.DOTALL)
BARE_LESS_THAN = re.compile(r"<(?![A-Za-z/!?])")
TOKEN_REACH = 1000  # how far ahead a tagged token is looked for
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


def read_lexical_sample(source: Source) -> list[Instance]:
    data, file, encoding = source.content, source.name, source.request.options.encoding
    markup = repair(decode(data, file, encoding or declared_encoding(data, file)), file)
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(f"<file>{markup}</file>".encode(errors="replace"), parser)
    except etree.XMLSyntaxError as error:
        raise broken_markup(file, error, at_end=(error.lineno or 0) > markup.count("\n")) from None
    tokens = {context: tagged_tokens(context) for context in root.xpath("//context[.//wf]")}
    for element in root.iterdescendants():
        if element.tag not in STRUCTURE:
            element.tag = "other"  # lxml would compare each element with each name.
    etree.strip_tags(root, "other")
    instances = [i for e in root.iterchildren("lexelt") for i in read_lexelt(e, tokens, file)]
    if not instances or len(instances) != root.xpath("count(//instance)"):
        raise InputError(
            f"{file} is not a lexical sample, which has every <instance> inside a <lexelt>. "
            "Give a lexical sample, or a table with the columns word and text."
        )
    return instances


def declared_encoding(data: bytes, file: str) -> str | None:
    if not (declaration := DECLARED_ENCODING.match(data)):
        return None
    try:
        name = codecs.lookup(declaration[1].decode()).name
    except LookupError as error:
        raise InputError(f"{file}, line 1: {error}. Correct the declaration.") from None
    # Senseval's files declare ISO-8859-1 but hold Windows' dashes and quotes.
    return "cp1252" if name == "iso8859-1" else name


def repair(markup: str, file: str) -> str:
    """Remove the prolog and replace entities and bare ``&``, keeping the line numbers."""
    prolog = PROLOG.match(markup)[0]  # type: ignore[index]
    declared = {name: html.unescape(value) for name, _, value in ENTITY.findall(prolog)}

    def character(reference: re.Match[str]) -> str:
        name = reference[1] or ""
        if name.startswith("#") or name in html5:  # HTML allows &frac12 without its semicolon.
            return html.escape(html.unescape(reference[0]))
        name = name.removesuffix(";")
        if name not in declared:
            return html.escape(BNC_ENTITIES.get(name, reference[0]))
        if not declared[name] or re.search(r"&\w+;", declared[name]):  # outside, long or nested
            raise entities_refused(file)
        return html.escape(declared[name])

    markup = "\n" * prolog.count("\n") + markup[len(prolog) :]
    parts = CDATA.split(markup)
    parts[::2] = [BARE_LESS_THAN.sub("&lt;", AMPERSAND.sub(character, part)) for part in parts[::2]]
    markup = "".join(parts)
    for control in CONTROL_CHARACTERS:
        markup = markup.replace(control, " ")
    return markup


def read_lexelt(
    lexelt: etree._Element, tokens: dict[etree._Element, TaggedTokens], file: str
) -> Iterator[Instance]:
    item = lexelt.get("item", "").strip()
    pos = lexelt.get("pos") or split_item(item)[1]
    for element in lexelt.iterchildren("instance"):
        name, line = element.get("id", "").strip(), element.sourceline
        senses: list[str] = []
        before = target = after = ""
        tagged: TaggedTokens = []
        for child in element:
            if child.tag == "answer":  # Basque has "A or B", and spaces for its key's underscores.
                senses += map(key_field, child.get("senseid", "").split(" or "))
            elif child.tag == "context" and len(child):
                before, target, after = split_at_head(child)
                tagged = tokens.get(child, [])
        if not (item and name and target):
            missing = "<head> in its <context>" if item and name else "id, or its <lexelt> no item"
            raise InputError(f"{file}, line {line}: the instance has no {missing}. Add one.")
        text, start = before + target + after, len(before)
        labels = drop_proper_name_tag(filter(None, senses)) if senses else ()
        end, tags = start + len(target), place_tags(tagged, text)
        yield Instance(item, text, start, end, name, labels, pos, {}, file, line, tags=tags)


def tagged_tokens(context: etree._Element) -> TaggedTokens:
    return [(token.text or "", token.get("pos", "")) for token in context.iter("wf")]


def place_tags(tokens: TaggedTokens, text: str) -> tuple[tuple[int, str], ...]:
    tags, position = [], 0
    for token, tag in tokens:
        if (start := text.find(token.strip(), position, position + TOKEN_REACH)) >= 0:
            tags.append((start, sys.intern(tag)))
            position = start + len(token.strip())
    return tuple(tags)


def split_at_head(context: etree._Element) -> tuple[str, str, str]:
    """The plain text before, in and after the first ``<head>``, with single spaces."""
    pieces = []
    for head in context:
        word, tail = head.text or " ", head.tail or " "
        lost_a_space = needs_space(tail[0]) and needs_space(word[-1])  # as Senseval-2's did
        pieces += [word, " " + tail if lost_a_space else tail]
    word, *rest = pieces
    before = (context.text or "") + " " * word[0].isspace()
    after = " " * word[-1].isspace() + "".join(rest)
    return tidy(before).lstrip(), " ".join(word.split()), tidy(after).rstrip()


def tidy(text: str) -> str:
    if "[" in text:
        text = BNC_MARK.sub(" ", text)
    text = text.replace("\n", " ").replace("\t", " ")
    while "  " in text:  # several times as fast as splitting into words
        text = text.replace("  ", " ")
    return text


@cache
def needs_space(character: str) -> bool:
    """Whether this belongs to a word of a script that puts spaces between words."""
    return bool(IS_LETTER(character)) or character in "(“"
