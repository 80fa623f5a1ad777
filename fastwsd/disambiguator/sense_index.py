"""Numbers words, their senses and their spellings, for the methods, which know no text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import numpy as np

from fastwsd.data.instance import Instance
from fastwsd.graph.groups import Indices
from fastwsd.methods.examples import Examples, Floats, label_matrix


class SenseIndex:
    """Everything is in sorted order, so that results do not depend on the order of the rows."""

    def __init__(self, senses: Mapping[str, Sequence[str]], forms: Iterable[Sequence[str]]) -> None:
        self.senses = {word: tuple(own) for word, own in senses.items()}
        self.forms = [(word, form) for word, form in forms]
        self.words = list(self.senses)
        # Estimators would read a single column of labels as class numbers.
        self.columns = max([2, *map(len, self.senses.values())])
        self._numbers = {word: number for number, word in enumerate(self.senses)}
        self._form_numbers = {form: number for number, form in enumerate(self.forms)}

    @classmethod
    def of(cls, instances: Sequence[Instance]) -> Self:
        senses: dict[str, set[str]] = {}
        for instance in instances:
            senses.setdefault(instance.word, set()).update(instance.senses)
        forms = {(instance.word, instance.target.casefold()) for instance in instances}
        return cls({word: sorted(senses[word]) for word in sorted(senses)}, sorted(forms))

    def find(self, word: str) -> str | None:
        """The listed word, which may differ in the case of its first letter, as `read` allows."""
        spellings = (word, word[:1].swapcase() + word[1:])
        return next((spelling for spelling in spellings if spelling in self.senses), None)

    def examples(self, instances: Sequence[Instance], vectors: Floats) -> Examples:
        """The instances that this was made of, with their labels."""
        columns = [[self.senses[i.word].index(sense) for sense in i.senses] for i in instances]
        return self.queries(instances, vectors)._replace(labels=label_matrix(columns, self.columns))

    def queries(self, instances: Sequence[Instance], vectors: Floats) -> Examples:
        """Any instances of the listed words, without labels."""
        listed = {word: self.find(word) or word for word in {i.word for i in instances}}
        groups = [self._numbers[listed[i.word]] for i in instances]
        forms = [
            self._form_numbers.get((listed[i.word], i.target.casefold()), -1) for i in instances
        ]
        labels = np.zeros((len(instances), 0), np.float32)
        return Examples(vectors, labels, np.array(groups, np.int64), np.array(forms, np.int64))


def rows_by_word(instances: Sequence[Instance]) -> dict[str, Indices]:
    rows: dict[str, list[int]] = {}
    for row, instance in enumerate(instances):
        rows.setdefault(instance.word, []).append(row)
    return {word: np.array(own) for word, own in rows.items()}
