"""Features from static word vectors, after Sousa, Milios and Berton (2020)."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastwsd._utils.files import StrPath
from fastwsd.data.instance import Instance
from fastwsd.encoders.base import Encoder
from fastwsd.encoders.contexts import (
    Windows,
    content_lemma,
    content_word,
    lemma,
    tokenize,
    unit_rows,
    windows,
)
from fastwsd.encoders.vector_files import WordVectors
from fastwsd.graph.vectors import Vectors

logger = logging.getLogger(__name__)

WINDOW = 10
# The nearest word counts ten times the last.
DECAY = np.geomspace(1, 0.1, WINDOW, dtype=np.float32)
MINOR_LENGTH = 0.5  # of each block beside the context's; chosen on Senseval-3's training folds
ROWS_AT_ONCE = 1024

VectorBlock = tuple[Vectors, NDArray[np.intp]]  # a table of vectors, and each instance's row of it


@dataclass(frozen=True, eq=False)
class Features:
    """Stands for the array of features, and makes its rows when indexed.

    A row's words take 200 bytes, where its features from 300 dimensions would take 4,800.
    """

    context: Windows
    table: Vectors
    others: list[VectorBlock]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.context.left), self.table.shape[1] * (1 + len(self.others))

    def __getitem__(self, rows: Any) -> Vectors:
        words, left, right = self.context
        sums = window_sums(Windows(words, left[rows], right[rows]), self.table)
        features = np.empty((len(sums), self.shape[1]), np.float32)
        first, *rest = np.hsplit(features, 1 + len(self.others))
        first[:] = unit_rows(sums)
        for block, (table, places) in zip(rest, self.others, strict=True):
            block[:] = table[places[rows]]
        return features

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Vectors:
        whole = np.empty(self.shape, dtype or np.float32)
        for start in range(0, len(whole), ROWS_AT_ONCE):
            whole[start : start + ROWS_AT_ONCE] = self[start : start + ROWS_AT_ONCE]
        return whole


class StaticEncoder(Encoder):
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

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens the file for itself."""
        return partial(StaticEncoder, **self.settings), ()

    @property
    def settings(self) -> dict[str, Any]:
        """The keyword arguments that rebuild this encoder, as JSON."""
        vectors = self.vectors
        return {"model": str(vectors.path), "revision": vectors.revision, "paper": self.paper}

    def encode(self, instances: Iterable[Instance]) -> Vectors:
        """Return the features, shaped (n_instances, 4 × width), or 2 × width for the paper's."""
        return np.asarray(self.encode_lazily(instances))

    def encode_lazily(self, instances: Iterable[Instance]) -> Features:
        instances = list(instances)
        context = windows(instances, WINDOW, content_lemma if self.paper else content_word)
        table = self.vectors.look_up(context.words)
        counts = np.bincount(context.left.ravel(), minlength=len(table))
        counts += np.bincount(context.right.ravel(), minlength=len(table))
        if counts @ table.any(axis=1) < counts[1:].sum() / 2:
            logger.warning(
                f"{self.vectors.path} lacks most of these words. Is it in their language?"
            )
        others = [self._targets(instances)]
        if not self.paper:
            words, before, after = windows(instances, 1)
            near = unit_rows(self.vectors.look_up(words), MINOR_LENGTH)
            others += [(near, before[:, 0]), (near, after[:, 0])]
        return Features(context, table, others)

    def _targets(self, instances: list[Instance]) -> VectorBlock:
        """A target of several words gets their sum."""
        targets: dict[str, int] = {}
        rows = np.array([targets.setdefault(i.target, len(targets)) for i in instances], np.intp)
        table = np.zeros((len(targets), self.vectors.width), np.float32)
        for vector, target in zip(table, targets, strict=True):
            words = tokenize(target)
            vector += self.vectors.look_up(list(map(lemma, words)) if self.paper else words).sum(0)
        return unit_rows(table, MINOR_LENGTH), rows


def window_sums(context: Windows, table: Vectors) -> Vectors:
    """The paper's equation 2 for every instance at once, as one sparse product."""
    places = np.hstack([context.left, context.right])
    weights = np.tile(DECAY, 2 * len(places))
    starts = np.arange(0, places.size + 1, 2 * WINDOW)
    return csr_array((weights, places.ravel(), starts), shape=(len(places), len(table))) @ table
