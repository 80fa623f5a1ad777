"""Features from static word vectors, after Sousa, Milios and Berton (2020)."""

import logging
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fastwsd.corpora.instance import Instance
from fastwsd.encoders.contexts import (
    Windows,
    content_lemma,
    content_word,
    lemma,
    tokenize,
    unit_rows,
    windows,
)
from fastwsd.encoders.vector_files import Vectors, WordVectors
from fastwsd.files import StrPath

logger = logging.getLogger(__name__)

WINDOW = 10
DECAY = np.geomspace(
    1, 0.1, WINDOW, dtype=np.float32
)  # The nearest word counts ten times the last.
MINOR_LENGTH = 0.5  # of each block beside the context's; chosen on Senseval-3's training folds


class StaticEncoder:
    """Describes an instance by the vectors of its target and of the words around it.

    The first block sums the 10 nearest words on each side that are not stop words, with
    exponentially falling weights, and has length 1. The second is the target's vector. The last
    two are those of the tokens just before and after it, which tell a verb's senses apart.

    Parameters
    ----------
    model : path
        Word2Vec (text or binary), GloVe, or fastText (``.vec`` or ``.bin``), maybe gzipped.
    paper : bool
        Use the paper's features: lemmas in place of words, and the first two blocks only.
    revision : str, optional
        Refuse the file unless it has this digest.
    """

    def __init__(self, model: StrPath, *, paper: bool = False, revision: str | None = None) -> None:
        self.vectors, self.paper = WordVectors(model, revision), paper

    @property
    def settings(self) -> dict[str, Any]:
        """The keyword arguments that rebuild this encoder, as JSON."""
        vectors = self.vectors
        return {"model": str(vectors.path), "revision": vectors.revision, "paper": self.paper}

    def encode(self, instances: Iterable[Instance]) -> Vectors:
        """Return the features, shaped (n_instances, 4 × width), or 2 × width for the paper's."""
        instances = list(instances)
        context = windows(instances, WINDOW, content_lemma if self.paper else content_word)
        table = self.vectors.look_up(context.words)
        counts = np.bincount(np.r_[context.left, context.right].ravel(), minlength=len(table))
        if counts @ table.any(axis=1) < counts[1:].sum() / 2:
            logger.warning(
                f"{self.vectors.path} lacks most of these words. Is it in their language?"
            )
        blocks = [
            unit_rows(window_sums(context, table)),
            unit_rows(self._targets(instances), MINOR_LENGTH),
        ]
        if not self.paper:
            words, before, after = windows(instances, 1)
            table = unit_rows(self.vectors.look_up(words), MINOR_LENGTH)
            blocks += [table[before[:, 0]], table[after[:, 0]]]
        return np.hstack(blocks)

    def _targets(self, instances: list[Instance]) -> Vectors:
        """A target of several words gets their sum."""
        targets, rows = np.unique([instance.target for instance in instances], return_inverse=True)
        table = np.zeros((len(targets), self.vectors.width), np.float32)
        for vector, target in zip(table, targets, strict=True):
            words = tokenize(target)
            vector += self.vectors.look_up(list(map(lemma, words)) if self.paper else words).sum(0)
        return table[rows]


def window_sums(context: Windows, table: Vectors) -> Vectors:
    """The paper's equation 2 for every instance at once, as one sparse product."""
    places = np.hstack([context.left, context.right])
    weights = np.tile(DECAY, 2 * len(places))
    starts = np.arange(0, places.size + 1, 2 * WINDOW)
    return csr_array((weights, places.ravel(), starts), shape=(len(places), len(table))) @ table
