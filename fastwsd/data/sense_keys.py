"""WordNet's sense keys, such as ``bank%1:17:01::``."""

import os
import re

POS_OF_DIGIT = {"1": "n", "2": "v", "3": "a", "4": "r", "5": "a"}
SENSE_KEY = re.compile(r"[^\s%]+%[1-5]:\d\d:\d\d:[^\s:]*:\d*")
POSITION_MARK = re.compile(r"\((?:a|p|ip)\)")  # Where an adjective may stand; no part of a key.


def split_key(key: str) -> tuple[str, str]:
    """The lemma and the part of speech (n, v, a or r) of a sense key."""
    lemma, _, rest = key.partition("%")
    return lemma, POS_OF_DIGIT[rest[0]]


# In place of a glossary, or as a sense in one, it stands for all of WordNet's senses.
WORDNET = "wordnet"


def names_wordnet(senses: object) -> bool:
    return isinstance(senses, str | os.PathLike) and os.fspath(senses) == WORDNET
