"""Sentences of an all-words corpus, in which any token may have a sense."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import NamedTuple

from fastwsd.data.instance import Instance

NO_SENSE = "x"  # The part of speech of a token that is known to have no sense.
SENTENCES_PER_TEXT = 500
TREEBANK_SPELLINGS = {
    **{"``": "“", "''": "”", "`": "‘", "-LRB-": "(", "-RRB-": ")"},
    **{"-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"},
}
OPENING = {"“", "‘", "(", "[", "{", "$"}
CLOSING = re.compile(r"[.,;:!?%)\]}”']|n't|'(?:s|re|ve|ll|d|m)", re.IGNORECASE)


class Token(NamedTuple):
    """A word or expression. `pos` is n, v, a, r, `NO_SENSE` or unknown; instances have an `id`."""

    text: str
    lemma: str = ""
    pos: str = ""
    senses: tuple[str, ...] = ()
    id: str = ""
    tag: str = ""  # The part of speech as the corpus spells it.
    start: int = 0

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Sentence(NamedTuple):
    """A text, the tokens in it, and the id of its document."""

    document: str
    text: str
    tokens: list[Token]

    def instances(self) -> Iterator[Instance]:
        tags = tuple((token.start, token.tag) for token in self.tokens if token.tag)
        for token in self.tokens:
            if token.id:
                word = f"{token.lemma}.{token.pos}" if token.pos else token.lemma
                fields = (token.start, token.end, token.id, token.senses, token.pos)
                yield Instance(word, self.text, *fields, tags=tags, all_words=True)


def build_sentence(document: str, tokens: Iterable[Token]) -> Sentence:
    """Write the tokens out as ordinary text, and note where each starts."""
    text, placed, spaced = "", [], False
    for token in tokens:
        written = TREEBANK_SPELLINGS.get(token.text) or token.text.replace("_", " ").strip() or "_"
        if spaced and not CLOSING.fullmatch(written):
            text += " "
        placed.append(Token(written, *token[1:-1], len(text)))
        text += written
        spaced = written not in OPENING
    return Sentence(document, text, placed)


def join_sentences(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    """Join each document's sentences into texts of bounded size, a paragraph for each."""
    for document, remaining in groupby(sentences, lambda sentence: sentence.document):
        while run := list(islice(remaining, SENTENCES_PER_TEXT)):
            tokens, offset = [], 0
            for sentence in run:
                tokens += [Token(*token[:-1], token.start + offset) for token in sentence.tokens]
                offset += len(sentence.text) + 2
            yield Sentence(document, "\n\n".join(sentence.text for sentence in run), tokens)
