"""Changes a table's labels and senses in place, one step at a time, and takes steps back."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from fastwsd._utils.files import StrPath
from fastwsd.corpora.glossaries import open_glossary
from fastwsd.data.cells import with_sense_renamed
from fastwsd.data.editing import TableFile, replace_content
from fastwsd.data.glossary import Glossary
from fastwsd.data.glossary_editing import edited_glossary
from fastwsd.data.instance import (
    SENSE_SEPARATOR,
    UNSURE,
    Instance,
    fold,
    split_senses,
    uncapitalise,
)
from fastwsd.data.labels import LABELLER, LABELLER_SENSE, with_labellers_answer
from fastwsd.data.options import DEFAULTS, ReadOptions
from fastwsd.data.reading import as_taught
from fastwsd.disambiguator.sense_index import rows_by_word
from fastwsd.errors import InputError, some
from fastwsd.methods.accuracy import Estimate


class UnlistedSenseError(InputError):
    """An answer is not in the table of senses."""


@dataclass(eq=False)
class WordProgress:
    """One word's share of the table. `labels`, `passed` and `question` go by position in `rows`."""

    name: str
    rows: list[int]
    senses: dict[str, str]  # with their definitions; a new one joins at the end
    labels: dict[int, tuple[str, ...]] = field(default_factory=dict)
    passed: set[int] = field(default_factory=set)  # skipped, or answered with "?"
    question: int | None = None  # the row to answer next
    accuracy: Estimate | None = None  # of the other rows, if they were propagated now

    @property
    def is_finished(self) -> bool:
        return len(self.labels) + len(self.passed) == len(self.rows)

    def counts(self) -> Counter[str]:
        return Counter(sense for senses in self.labels.values() for sense in senses)

    def spelt(self, sense: str) -> str:
        """As it is known, if it differs from a known sense only by case or spaces."""
        return next((known for known in self.senses if fold(known) == fold(sense)), sense)

    def note(self, position: int, taught: Instance) -> None:
        """Follow a row's answer."""
        self.labels.pop(position, None)
        self.passed.discard(position)
        if taught.senses:
            own = (sense if sense in self.senses else self.spelt(sense) for sense in taught.senses)
            self.labels[position] = tuple(own)
        elif taught.unsure:
            self.passed.add(position)


class Step(NamedTuple):
    """What is needed to take a change back."""

    word: WordProgress
    before: WordProgress  # a shallow copy, for its senses, question and accuracy
    instances: dict[int, Instance]  # as they were, by position
    glossary: tuple[bytes | None, bytes] | None  # the file's content before and after
    answers: int


class Editor:
    """Each change is in the file when its call returns. One that cannot be saved changes nothing.

    Senses are renamed and defined in the glossary too. Without one, definitions go to a file beside
    the table, which refuses no label and is no evidence. With a `labeller`'s name, labels are
    stored as its own.

    Attributes
    ----------
    all_words : list of WordProgress
    glossary : Glossary or None
    """

    def __init__(
        self,
        path: StrPath,
        glossary: Glossary | None = None,
        options: ReadOptions = DEFAULTS,
        labeller: str | None = None,
    ) -> None:
        self.glossary, self._labeller = glossary, labeller
        new_columns = (LABELLER, LABELLER_SENSE) if labeller else ()
        self._table = TableFile(path, glossary, options, new_columns)
        rows_as_read = (instance.row for instance in self._table.instances)
        if labeller and any(LABELLER in row and LABELLER_SENSE not in row for row in rows_as_read):
            raise InputError(f"{path} has a column {LABELLER!r} of its own. Rename it first.")
        beside = Path(path).with_name(f"{Path(path).stem}.definitions.csv")
        self.definitions_path = glossary.path if glossary else beside
        self._options = glossary.options if glossary else DEFAULTS
        listed = glossary or (Glossary(beside) if beside.exists() else None)
        self._history: list[Step] = []
        self.all_words: list[WordProgress] = []
        taught = as_taught(self._table.instances, glossary)
        for name, rows in rows_by_word(taught).items():
            used = sorted({sense for row in rows for sense in taught[row].senses}, key=fold)
            word = WordProgress(name, rows.tolist(), listed.senses_of(name) if listed else {})
            word.senses |= {sense: "" for sense in used if word.spelt(sense) not in word.senses}
            for position, row in enumerate(word.rows):
                word.note(position, taught[row])
            self.all_words.append(word)

    @property
    def answers(self) -> int:
        """How many answers have been saved, and not taken back."""
        return sum(step.answers for step in self._history)

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    def instances_of(self, word: WordProgress) -> list[Instance]:
        return [self._table.instances[row] for row in word.rows]

    def label(
        self, word: WordProgress, positions: Iterable[int], sense: str, *, add: bool = False
    ) -> None:
        """Give rows a sense, ``?`` for unsure, or nothing. `add` lets the glossary grow."""
        senses = [*dict.fromkeys(map(word.spelt, split_senses(sense)))]
        new = [one for one in senses if one not in word.senses]
        if self.glossary and new and not add:
            raise UnlistedSenseError(f"Add {new[0]!r} to {self.glossary.file} first.")
        label = SENSE_SEPARATOR.join(senses) or (UNSURE if sense.strip() else "")
        changed = {}
        for position in positions:
            old = self._table.instances[word.rows[position]]
            if self._labeller:
                marks = {LABELLER: self._labeller, LABELLER_SENSE: label}
                changed[position] = replace(old, row={**old.row, **marks})
            else:
                changed[position] = old.relabel(label)
        self._change(word, changed, word.senses | dict.fromkeys(new, ""), answers=len(changed))

    def pass_over(self, word: WordProgress, position: int) -> None:
        """Leave a row as it is, and do not ask about it again."""
        self._change(word, {position: self._table.instances[word.rows[position]]}, word.senses)
        if position not in word.labels:
            word.passed.add(position)

    def rename(self, word: WordProgress, old: str, new: str) -> int:
        """Rename a sense, or merge it into another. Returns how many labels it had."""
        if (old := word.spelt(old)) not in word.senses:
            known = some([*word.senses]) or "none yet"
            raise InputError(f"{word.name!r} has no sense {old!r}. Its senses are {known}.")
        new = sense_name(new) if fold(new) == fold(old) else word.spelt(sense_name(new))
        senses = {new if name == old else name: text for name, text in word.senses.items()}
        if len(senses) < len(word.senses):
            texts = dict.fromkeys([word.senses[new], word.senses[old]])
            senses = {name: text for name, text in word.senses.items() if name != old}
            senses[new] = "; ".join(filter(None, texts))
        count, changed = word.counts()[old], {}
        for position, instance in enumerate(self.instances_of(word)):
            if (renamed := with_sense_renamed(instance, old, new)) is not instance:
                changed[position] = renamed
        skipped = set(word.passed)
        self._change(word, changed, senses, renamed=(word.name, old, new))
        word.passed |= skipped
        return count

    def define(self, word: WordProgress, sense: str, definition: str) -> None:
        """Set the definition of a known or a new sense."""
        entry = {word.spelt(sense_name(sense)): " ".join(definition.split())}
        self._change(word, {}, word.senses | entry)

    def take_back(self) -> Step:
        """Undo the last change."""
        step = self._history[-1]
        self._save(step.word, step.instances, step.glossary and step.glossary[::-1])
        word, before = step.word, step.before
        word.senses, word.question, word.accuracy = before.senses, before.question, before.accuracy
        self._note(word, step.instances)
        return self._history.pop()

    def _change(
        self,
        word: WordProgress,
        instances: dict[int, Instance],
        senses: dict[str, str],
        *,
        renamed: tuple[str, str, str] | None = None,
        answers: int = 0,
    ) -> None:
        contents, path = None, self.definitions_path
        if senses != word.senses:
            if path is None:
                raise InputError(
                    "This glossary is no file, so it cannot be changed. Write it to one, as "
                    "`fastwsd glossary` does, and give that to --senses."
                )
            if path.exists() or any(senses.values()):
                everything = {one.name: one.senses for one in self.all_words} | {word.name: senses}
                wanted = {word.name: senses} if path.exists() else everything
                contents = edited_glossary(path, self._options, wanted, renamed)
        old = {position: self._table.instances[word.rows[position]] for position in instances}
        self._save(word, instances, contents)
        self._history.append(Step(word, replace(word), old, contents, answers))
        word.senses = senses
        self._note(word, instances)

    def _note(self, word: WordProgress, instances: dict[int, Instance]) -> None:
        for position, instance in instances.items():
            word.note(position, with_labellers_answer(instance))

    def _save(
        self,
        word: WordProgress,
        instances: dict[int, Instance],
        contents: tuple[bytes | None, bytes | None] | None,
    ) -> None:
        """Write the glossary and the table, or neither."""
        rows = {word.rows[position]: instance for position, instance in instances.items()}
        if not (contents and (path := self.definitions_path)):
            self._table.update(rows)
            return
        replace_content(path, *contents)
        try:
            glossary = self.glossary and Glossary(path, self._options)
            self._table.update(rows)
        except BaseException:
            replace_content(path, *contents[::-1])
            raise
        self.glossary = glossary


def sense_name(typed: str) -> str:
    if len(names := split_senses(typed)) != 1:
        raise InputError(f"{typed!r} is no name for a sense. Give one without {SENSE_SEPARATOR}.")
    return names[0]


def rename_sense(
    path: StrPath,
    word: str,
    old: str,
    new: str,
    *,
    senses: Any = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> int:
    """Rename one of a word's senses throughout a table, in place, or merge it into another.

    Parameters
    ----------
    path : path
        A table. Its predictions are renamed too.
    word, old, new : str
        If the word has a sense `new` already, the two become one.
    senses : path, optional
        A glossary, which is changed likewise. Merged senses keep both definitions and all examples.
    encoding, columns
        As for `fastwsd.read`.

    Returns
    -------
    int
        The number of labels that were renamed.

    Examples
    --------
    >>> rename_sense("examples/senses.csv", "bank", "river", "slope")
    2
    """
    options = ReadOptions(encoding, columns)
    editor = Editor(path, open_glossary(senses, options), options)
    for progress in editor.all_words:
        if uncapitalise(progress.name) == uncapitalise(word):
            return editor.rename(progress, old, new)
    raise InputError(
        f"{path} has no word {word!r}, only {some([w.name for w in editor.all_words])}."
    )
