"""A corpus as the arrays that an experiment needs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fastwsd._utils.cache import make_key
from fastwsd.data.instance import Instance, split_item
from fastwsd.graph.groups import Indices

ALL = "all"


@dataclass(frozen=True)
class Dataset:
    """Rows sorted by word, with each word's test rows before its training rows.

    Classes are numbered within each word, and are the senses of its training rows.
    """

    instances: list[Instance]  # Test rows have no senses here.
    word_of: Indices
    starts: Indices  # of each word, and the end
    senses: list[list[str]]  # by word and class
    labels: NDArray[np.float64]  # a training row's weight on each class; zeros for a test row
    right: NDArray[np.bool_]  # whether each class is a right answer for a row
    has_answer: NDArray[np.bool_]
    parts: list[str]  # ALL, and the parts of speech
    in_part: NDArray[np.float32]  # by row and part
    definitions: dict[tuple[str, str], str] = field(default_factory=dict)  # by word and sense

    @classmethod
    def of(cls, training: Sequence[Instance], test: Sequence[Instance]) -> Self:
        """Rows without senses join the graphs, but are never labelled or scored."""
        rows = [(one, False) for one in test] + [(one, bool(one.senses)) for one in training]
        rows.sort(key=lambda row: (row[0].word, row[1]))
        words, word_of = np.unique([one.word for one, _ in rows], return_inverse=True)
        found: dict[str, set[str]] = defaultdict(set)
        for one in training:
            found[one.word].update(one.senses)
        senses = [sorted(found[word]) for word in words]
        right = np.zeros((len(rows), max([1, *map(len, senses)])), bool)
        for answers, word, (one, _) in zip(right, word_of, rows, strict=True):
            answers[: len(senses[word])] = [sense in one.senses for sense in senses[word]]
        labels = right * np.array([[trains] for _, trains in rows], float)
        has_answer = np.array([bool(one.senses) for one, _ in rows])
        pos = np.array([one.pos or split_item(one.word)[1] for one, _ in rows])
        parts = sorted(set(pos[has_answer].tolist()) - {""})
        return cls(
            instances=[one if trains else replace(one, senses=()) for one, trains in rows],
            word_of=word_of,
            starts=np.searchsorted(word_of, np.arange(len(words) + 1)),
            senses=senses,
            labels=labels / np.maximum(labels.sum(axis=1, keepdims=True), 1),
            right=right,
            has_answer=has_answer,
            parts=[ALL, *parts],
            in_part=np.column_stack([has_answer, *(pos == part for part in parts)]).astype("f4"),
        )

    @property
    def is_training(self) -> NDArray[np.bool_]:
        return np.asarray(self.labels.any(axis=1))

    @property
    def n_training(self) -> Indices:
        """By word."""
        return np.bincount(self.word_of[self.is_training], minlength=len(self.senses))

    @property
    def n_classes(self) -> Indices:
        return np.array([len(senses) for senses in self.senses])

    def digest(self) -> str:
        rows = [(one.word, one.text, one.start, one.senses) for one in self.instances]
        return make_key(rows, np.flatnonzero(self.right).tolist()).hex()
