"""The XML of the unified all-words framework, and of OMSTI. Its senses are in a key."""

import re
from collections.abc import Iterator

from fastwsd.data.formats.base import Source
from fastwsd.data.formats.elements import elements
from fastwsd.data.parts_of_speech import WORDNET_POS
from fastwsd.data.sentences import NO_SENSE, Sentence, Token, build_sentence
from fastwsd.errors import InputError

AUXILIARIES = re.compile(
    r"be|have|do|can|could|may|might|must|shall|should|will|would|ca|wo|not|n't|'\w*"
)


def read_unified(source: Source) -> Iterator[Sentence]:
    for sentence in elements(source, "sentence"):
        tokens = []
        for word in sentence:
            text, lemma, tag = word.text or "", word.get("lemma", ""), word.get("pos", "")
            pos = WORDNET_POS.get(tag.upper(), "")
            if word.tag != "instance":
                is_function_word = (tag and not pos) or AUXILIARIES.fullmatch(lemma)
                tokens.append(Token(text, lemma, NO_SENSE if is_function_word else pos, tag=tag))
            elif name := word.get("id"):
                tokens.append(Token(text, lemma or text, pos, (), name, tag))
            else:
                raise InputError(
                    f"{source.name}, line {word.sourceline}: the instance needs an id."
                )
        yield build_sentence(sentence.getparent().get("id", ""), tokens)
