"""SemCor, as the original SGML or as NLTK's XML. Neither is well-formed throughout."""

import html
import re
import sys
from collections.abc import Iterator

from fastwsd._utils.decoding import decode
from fastwsd.data.formats.base import Source
from fastwsd.data.sense_keys import POSITION_MARK, SENSE_KEY, split_key
from fastwsd.data.sentences import NO_SENSE, Sentence, Token, build_sentence
from fastwsd.errors import InputError

DOCUMENT = re.compile(r"""<context filename=["']?([^\s"'>]+)""")
ELEMENT = re.compile(r"<(?:wf|punc)\b([^<>]*)>([^<]*)</|</s>")
ATTRIBUTE = re.compile(r'\b(\w+)=(?:"([^"]*)"|(\S*))')


def read_semcor(source: Source) -> Iterator[Sentence]:
    """The sentences of one of SemCor's files."""
    markup = decode(source.content, source.name)
    document = DOCUMENT.search(markup)
    if not document or "</context>" not in markup:
        raise InputError(
            f"{source.name} is cut short, or not one of SemCor's files. Copy it again."
        )
    tokens: list[Token] = []
    sentence = 0
    for element in ELEMENT.finditer(markup):
        if element[0] == "</s>":
            yield build_sentence(document[1], tokens)
            tokens, sentence = [], sentence + 1
        else:
            attributes = {name: a or b for name, a, b in ATTRIBUTE.findall(element[1])}
            name = f"{document[1]}.s{sentence:03}.t{len(tokens):03}"
            tokens.append(read_token(html.unescape(element[2]), attributes, name))


def read_token(text: str, attributes: dict[str, str], name: str) -> Token:
    tag = sys.intern(attributes.get("pos", "."))
    if attributes.get("cmd") == "tag":  # Nobody has looked at it.
        return Token(text, tag=tag)
    if "lexsn" not in attributes:
        return Token(text, pos=NO_SENSE, tag=tag)
    lemma = html.unescape(attributes.get("lemma", "")).lower()
    keys = [f"{lemma}%{tail}" for tail in POSITION_MARK.sub("", attributes["lexsn"]).split(";")]
    # A sense that WordNet has since dropped has the number 0.
    numbers = attributes.get("wnsn", "").split(";")
    senses = [key for key, n in zip(keys, numbers) if n != "0" and SENSE_KEY.fullmatch(key)]  # noqa: B905
    if not senses:
        return Token(text, tag=tag)
    return Token(text, *split_key(senses[0]), tuple(senses), name, tag)
