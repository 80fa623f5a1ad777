"""The context words that set each cluster apart."""

from collections.abc import Sequence

import numpy as np

from fastwsd.data.instance import Instance
from fastwsd.encoders.contexts import content_word, windows
from fastwsd.graph.groups import Indices

WINDOW = 6  # words on each side, not counting English stop words
ROWS = 1000  # of each cluster
KEYWORDS, LEAST_USES = 8, 2


def keywords(instances: Sequence[Instance], clusters: Sequence[Indices]) -> list[list[str]]:
    """By the log-likelihood ratio of the uses that have a word, in the cluster and outside it.

    A lone cluster has nothing to be set apart from, and gets its commonest words.
    """
    samples = [rows[:: -(-len(rows) // ROWS)] for rows in clusters]
    uses = [instances[row] for row in np.concatenate(samples)]
    targets = {use.target.lower() for use in uses}

    def spelling(token: str) -> str:
        word = content_word(token).lower()
        return "" if word in targets or word.isdigit() else word

    words, left, right = windows(uses, WINDOW, spelling)
    places = np.sort(np.hstack([left, right]))
    places[:, 1:][places[:, 1:] == places[:, :-1]] = 0  # A use counts once.
    sizes = np.array([len(rows) for rows in samples])
    parts = np.split(places, sizes.cumsum()[:-1])
    counts = np.array([np.bincount(part.ravel(), minlength=len(words)) for part in parts])
    counts[:, 0] = 0
    found = []
    for inside, size in zip(counts, sizes, strict=True):
        scores = inside
        if rest := int(sizes.sum() - size):
            scores = signed_log_likelihood(inside, int(size), counts.sum(axis=0) - inside, rest)
        best = np.argsort(-scores * (inside >= LEAST_USES), kind="stable")[:KEYWORDS]
        found.append([words[i] for i in best if scores[i] > 0 and inside[i] >= LEAST_USES])
    return found


def signed_log_likelihood(inside: Indices, size: int, outside: Indices, rest: int) -> np.ndarray:
    """Dunning's G², negative where a word is rarer inside."""

    def likelihood(hits: Indices, total: int) -> np.ndarray:
        counts = np.array([hits, total - hits])
        return (counts * np.log(np.maximum(counts, 1) / total)).sum(axis=0)

    apart = likelihood(inside, size) + likelihood(outside, rest)
    gain = apart - likelihood(inside + outside, size + rest)
    return 2 * gain * np.sign(inside / size - outside / rest)
