"""Princeton's sense-tagged glosses."""

import re
from collections.abc import Iterator

from fastwsd.data.formats.base import Source
from fastwsd.data.formats.elements import elements
from fastwsd.data.sense_keys import SENSE_KEY, split_key
from fastwsd.data.sentences import Sentence, Token, build_sentence

# They give satellites the digit of other adjectives.
SATELLITE = re.compile(r"%3(?=[^%]*\d$)")


def read_glosses(source: Source) -> Iterator[Sentence]:
    """Each definition is a document. The examples add nothing to those in WordNet itself."""
    for synset in elements(source, "synset"):
        for part in synset.iter("def"):
            tokens: list[Token] = []
            expression = None
            for word in part.iter("wf", "cf"):
                text = "".join(word.itertext()).strip()
                keys = [SATELLITE.sub("%5", sense.get("sk", "")) for sense in word.iter("id")]
                keys = [key for key in keys if SENSE_KEY.fullmatch(key) and "_ignored%" not in key]
                if word.tag == "cf" and expression and word.get("coll") == expression:
                    tokens[-1] = tokens[-1]._replace(text=f"{tokens[-1].text} {text}")
                elif keys:
                    tokens.append(Token(text, *split_key(keys[0]), tuple(keys), word.get("id")))
                else:
                    tokens.append(Token(text))
                expression = word.get("coll")
            yield build_sentence(part.get("id", ""), tokens)
