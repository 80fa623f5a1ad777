"""What goes into a method and what comes out, for the rows of many words at once."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastwsd.graph.groups import Indices, Partition

Floats = NDArray[np.floating[Any]]  # float32
Flags = NDArray[np.bool_]


class Examples(NamedTuple):
    """Vectors, some of them labelled."""

    vectors: Any  # (n, d): an array, or an object that makes the rows that it is indexed with
    labels: Floats  # (n, C). A row sums to 1, or is zero. Each word uses its own leading columns.
    groups: Indices  # each row's word, numbered from 0
    forms: Indices  # its spelling in the text, numbered from 0 across all words; -1 if new
    # With a glossary: what its definitions say of each row, shaped like `labels`, with zeros for
    # the words that it lacks; and which labelled rows are its own definitions and examples.
    priors: Floats | None = None
    entries: Flags | None = None

    @classmethod
    def of_one_word(cls, vectors: Floats, labels: Floats, forms: Indices) -> "Examples":
        return cls(vectors, labels, np.zeros(len(vectors), np.int64), forms)

    @property
    def labelled(self) -> Flags:
        return self.labels.sum(axis=1) > 0

    @property
    def is_entry(self) -> Flags:
        return np.zeros(len(self.groups), bool) if self.entries is None else self.entries

    def take(self, rows: Indices | Flags) -> "Examples":
        return Examples._make(None if part is None else part[rows] for part in self)

    def label_counts(self) -> Floats:
        """How many labels each word has of each sense, shaped (words, C)."""
        rows = np.flatnonzero(self.labelled)
        counts = np.zeros((self.groups.max() + 1, self.labels.shape[1]), np.float32)
        np.add.at(counts, self.groups[rows], self.labels[rows] > 0)
        return counts

    def sense_counts(self) -> Indices:
        """How many senses each word's labels have."""
        return np.count_nonzero(self.label_counts(), axis=1)

    def sizes(self) -> dict[str, int]:
        """The axes that a saved method's arrays share with these."""
        return {"width": self.vectors.shape[1], "columns": self.labels.shape[1]}


class Verdicts(NamedTuple):
    """A method's answers. Those for labelled rows are found without the row's own label."""

    probabilities: Floats  # (n, C)
    best: Indices  # the column chosen, or -1 for no answer
    reached: Flags  # False where the answer is only the word's most frequent sense

    @classmethod
    def of(cls, probabilities: Floats) -> "Verdicts":
        answered = probabilities.sum(axis=1) > 0
        return cls(probabilities, np.where(answered, probabilities.argmax(axis=1), -1), answered)


def rows_by_group(groups: Indices) -> Iterator[tuple[int, Indices]]:
    """Each group that has rows, with them in order."""
    if len(groups) == 1:  # One sentence should cost little beside its encoding.
        yield int(groups[0]), np.zeros(1, np.int64)
        return
    order, starts = Partition.of(groups, len(groups), groups.max(initial=0) + 1)
    for group in np.flatnonzero(np.diff(starts)).tolist():
        yield group, order[starts[group] : starts[group + 1]]


def label_matrix(columns: Sequence[Sequence[int]], least_width: int = 1) -> Floats:
    """Soft labels from each row's columns: several share the row equally."""
    sizes = np.array([len(row) for row in columns], np.int64)
    flat = np.array([column for row in columns for column in row], np.int64)
    labels = np.zeros((len(columns), flat.max(initial=least_width - 1) + 1), np.float32)
    labels[np.repeat(np.arange(len(columns)), sizes), flat] = 1 / np.repeat(sizes, sizes)
    return labels
