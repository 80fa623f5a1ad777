"""The words around a target, for the encoders that read whole words."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastwsd.data.instance import Instance

# Accents and vowel signs, of Latin, Hebrew, Arabic and India's scripts, which \w leaves out.
SIGNS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0df3"
# Words, English clitics (do|n't, it|'s) and single marks. Hyphens and underscores part words.
TOKEN = re.compile(rf"n't\b|[\w{SIGNS}]+(?!(?<=n)'t\b)|'(?:s|re|ve|ll|d|m)\b|\S")
STOP_WORDS = frozenset(
    """a about above after again against all also am an and any are as at be because been before
    being below between both but by ca can could did do does doing down during each few for from had
    has have having he her here hers herself him himself his how i if in into is it its itself just
    may me might more most must my myself n't no nor not now of off on once only or other our ours
    ourselves out over own same shall she should so some such than that the their theirs them
    themselves then there these they this those through to too under until up us very was we were
    what when where which while who whom why will with wo would you your yours yourself
    yourselves""".split()  # noqa: SIM905
)

# A token's spelling in the features, or "" to leave it out.
Normaliser = Callable[[str], str]


class Windows(NamedTuple):
    """Each instance's words as places in `words`. Place 0 stands for no word."""

    words: list[str]
    left: NDArray[np.intp]  # (n, size), the nearest word first
    right: NDArray[np.intp]


def tokenize(text: str) -> list[str]:
    return TOKEN.findall(text.replace("’", "'").replace("_", " "))


@cache
def lemma(token: str) -> str:
    from simplemma import lemmatize

    return lemmatize(token, lang="en").lower()


def content_word(token: str) -> str:
    """The token, unless it is a stop word or a mark."""
    return token if token[0].isalnum() and token.lower() not in STOP_WORDS else ""


def content_lemma(token: str) -> str:
    return content_word(token) and lemma(token)


def windows(instances: Sequence[Instance], size: int, normalise: Normaliser = str) -> Windows:
    """Up to `size` words on each side of every target. The time ignores the texts' length."""
    places = _Places(normalise)
    left = (_side(i.text, i.start, -1, size, places) for i in instances)
    right = (_side(i.text, i.end, 1, size, places) for i in instances)
    both = chain.from_iterable(chain(left, right))
    sides = np.fromiter(both, np.intp, 2 * len(instances) * size).reshape(2, len(instances), size)
    return Windows(list(places.words), *sides)


class _Places(dict[str, int]):
    """Each token's place among the distinct normalised words."""

    def __init__(self, normalise: Normaliser) -> None:
        self.normalise, self.words = normalise, {"": 0}

    def __missing__(self, token: str) -> int:
        self[token] = place = self.words.setdefault(self.normalise(token), len(self.words))
        return place


def _side(text: str, edge: int, direction: int, size: int, places: _Places) -> Iterable[int]:
    reach = min(100 + 6 * size, 30 * size)  # characters, which are usually enough
    for _ in range(4):
        start, end = sorted((edge, max(edge + direction * reach, 0)))
        tokens = tokenize(text[start:end])[::direction]
        is_whole = start == 0 if direction < 0 else end >= len(text)
        kept = tokens if is_whole else tokens[:-2]  # The cut may have split a word.
        found = list(filter(None, map(places.__getitem__, kept)))
        if is_whole or len(found) >= size:
            break
        reach *= 3
    return (found + [0] * size)[:size]


def unit_rows[Float: np.floating](vectors: NDArray[Float], length: float = 1) -> NDArray[Float]:
    """Scale each row to `length`, in place. A zero row stays zero."""
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    vectors *= (length / np.where(norms > 0, norms, 1))[:, None]
    return vectors
