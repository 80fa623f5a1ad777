"""Labels a table one row at a time, each chosen from the answers so far."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from fastwsd._utils.files import StrPath
from fastwsd.corpora.glossaries import open_glossary
from fastwsd.data.editing import TableFile
from fastwsd.data.instance import SENSE_SEPARATOR, UNSURE, Instance, fold, split_senses
from fastwsd.data.labels import LABELLER, LABELLER_SENSE
from fastwsd.data.options import ReadOptions
from fastwsd.data.reading import as_taught
from fastwsd.disambiguator.evidence import Entries
from fastwsd.disambiguator.model import Disambiguator
from fastwsd.errors import InputError
from fastwsd.graph.threads import thread_count
from fastwsd.labelling.background import BackgroundEncoding
from fastwsd.methods.accuracy import Estimate
from fastwsd.methods.batches import one_blas_thread
from fastwsd.methods.selection import Answers, Suggestion

# From here on, choosing a row is slow and one more answer changes little. So the next row is
# chosen while the current one is being read.
MANY_LABELS = 200


class UnlistedSenseError(InputError):
    """An answer is not in the table of senses."""


@dataclass(eq=False)
class WordProgress:
    """One word's share of the table. `labels` and `passed` go by position in `rows`."""

    name: str
    rows: list[int]
    senses: dict[str, str]  # with their definitions; a new one joins at the end
    labels: dict[int, tuple[str, ...]] = field(default_factory=dict)
    passed: set[int] = field(default_factory=set)  # skipped, or answered with "?"
    accuracy: Estimate | None = None  # of the other rows, if they were propagated now

    @property
    def is_finished(self) -> bool:
        return len(self.labels) + len(self.passed) == len(self.rows)

    def counts(self) -> Counter[str]:
        return Counter(sense for senses in self.labels.values() for sense in senses)


class Step(NamedTuple):
    """What is needed to take an answer or a skip back."""

    word: WordProgress
    position: int
    instance: Instance
    senses: dict[str, str]
    accuracy: Estimate | None


class Session:
    """The questions and answers of `fastwsd.label`, without the terminal.

    Each answer is in the file when the call that gives it returns. If it cannot be saved, the
    call raises and changes nothing. With a `labeller`'s name, the answers are stored as its own.

    Attributes
    ----------
    words : list of WordProgress
        Those that had rows to label at the start.
    word : WordProgress
        The one being labelled; missing if `words` is empty.
    encoding : BackgroundEncoding
        Has the rows `done` and their `total`; missing if `words` is empty.
    """

    def __init__(
        self,
        path: StrPath,
        wsd: Disambiguator | None = None,
        *,
        senses: Any = None,
        labeller: str | None = None,
        encoding: str | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> None:
        wsd = wsd or Disambiguator()
        options = ReadOptions(encoding, columns, wsd.language)
        self._glossary = open_glossary(senses, options) or wsd.glossary
        self._labeller, new_columns = labeller, (LABELLER, LABELLER_SENSE) if labeller else ()
        self._table = TableFile(path, self._glossary, options, new_columns)
        rows_as_read = (instance.row for instance in self._table.instances)
        if labeller and any(LABELLER in row and LABELLER_SENSE not in row for row in rows_as_read):
            raise InputError(f"{path} has a column {LABELLER!r} of its own. Rename it first.")
        self._history: list[Step] = []
        self._position: int | None = None
        self._chooser = ThreadPoolExecutor(1)
        self._ahead: tuple[WordProgress, Future[Suggestion]] | None = None
        instances = as_taught(self._table.instances, self._glossary)
        unfinished = {i.word for i in instances if not i.senses and not i.unsure}
        rows = defaultdict(list)
        for row, instance in enumerate(instances):
            if instance.word in unfinished:
                rows[instance.word].append(row)
        by_word = {name: [instances[row] for row in own] for name, own in rows.items()}
        self.words = [self._word(name, own, by_word[name]) for name, own in rows.items()]
        if self.words:
            self.word = min(self.words, key=lambda word: len(word.labels))
            encoder = wsd.encoder_for([one for one in instances if one.word in unfinished])
            _ = encoder.settings  # A download, or a wrong name, shows before the first question.
            entries, threads = Entries.of(self._glossary, list(rows)), thread_count(wsd.n_jobs)
            self.encoding = BackgroundEncoding(by_word, entries, encoder, self.word.name, threads)
            self._ask()

    def close(self) -> None:
        """Stop encoding. It also stops when it is done, and when the program ends."""
        if self.words:
            self.encoding.stop()

    def _word(self, name: str, rows: list[int], own: list[Instance]) -> WordProgress:
        listed = self._glossary.senses_of(name) if self._glossary else {}
        used = dict.fromkeys(sorted({sense for i in own for sense in i.senses}, key=fold), "")
        labels = {position: i.senses for position, i in enumerate(own) if i.senses}
        unsure = {position for position, i in enumerate(own) if i.unsure}
        return WordProgress(name, rows, dict(listed) or used, labels, unsure)

    @property
    def current(self) -> Instance | None:
        """The row to answer now, or None when no row is left."""
        if self._position is None:
            return None
        return self._table.instances[self.word.rows[self._position]]

    @property
    def answers(self) -> int:
        """How many answers this session has saved."""
        now = self._table.instances
        return sum(now[s.word.rows[s.position]] is not s.instance for s in self._history)

    def answer(self, sense: str) -> None:
        """Label the current row with a known or a new sense, or ``?`` for unsure."""
        step = self._step()
        spellings = {fold(known): known for known in self.word.senses}
        senses = [spellings.setdefault(fold(typed), typed) for typed in split_senses(sense)]
        answered = step.instance.relabel(SENSE_SEPARATOR.join(senses) or UNSURE)
        if self._glossary and (unlisted := [s for s in senses if s not in self.word.senses]):
            raise UnlistedSenseError(f"Add {unlisted[0]!r} to {self._glossary.file} first.")
        marks = {LABELLER: self._labeller, LABELLER_SENSE: answered.given_sense}
        by_labeller = replace(step.instance, row={**step.instance.row, **marks})
        self._save(step, by_labeller if self._labeller else answered)
        self._history.append(step)
        if answered.senses:
            self.word.labels[step.position] = answered.senses
            self.word.senses = step.senses | {s: "" for s in senses if s not in step.senses}
        else:
            self.word.passed.add(step.position)
        self._ask()

    def skip(self) -> None:
        """Leave the current row as it is, and do not ask about it again in this session."""
        self._history.append(step := self._step())
        self.word.passed.add(step.position)
        self._ask()

    def undo(self) -> bool:
        """Take back the last answer or skip and return to its row; False if there is none."""
        if not self._history:
            return False
        step = self._history[-1]
        self._save(step, step.instance)
        self._history.pop()
        self.word, self._position = step.word, step.position
        self.word.senses = step.senses
        self.word.labels.pop(step.position, None)
        self.word.passed.discard(step.position)
        self.word.accuracy = step.accuracy
        return True

    def next_word(self) -> None:
        """Go on to the next word that has rows left, round and round."""
        after = self.words.index(self.word) + 1
        others = self.words[after:] + self.words[:after]
        self.go_to(next((word for word in others if not word.is_finished), self.word))

    def go_to(self, word: WordProgress) -> None:
        """Ask about one of `words`."""
        self.word = word
        self._choose()

    def wait_for_vectors(self) -> None:
        """Choose among all the rows from now on, however long their encoding takes."""
        if self.words:
            self.encoding.finish()
            self._ahead = None
            self._choose()

    def _step(self) -> Step:
        if self._position is None or self.current is None:
            raise InputError("No row is left to answer.")
        return Step(self.word, self._position, self.current, self.word.senses, self.word.accuracy)

    def _save(self, step: Step, instance: Instance) -> None:
        instances, row = self._table.instances, step.word.rows[step.position]
        if (old := instances[row]) is instance:
            return
        instances[row] = instance
        try:
            self._table.save()
        except BaseException:
            instances[row] = old
            raise

    def _ask(self) -> None:
        if self.word.is_finished:
            self.next_word()
        else:
            self._choose()

    def _choose(self) -> None:
        word, chosen = self.word, list[int]()
        self.encoding.focus = word.name
        if self._ahead:
            (owner, future), self._ahead = self._ahead, None
            if owner is word:
                chosen, word.accuracy = future.result()
        if not chosen:
            chosen, word.accuracy = self._suggest(word, word.labels, word.passed)
        self._position = chosen[0] if chosen else None
        if chosen and len(word.labels) >= MANY_LABELS:
            question = word, dict(word.labels), {*word.passed, *chosen}
            self._ahead = word, self._chooser.submit(self._suggest, *question)

    def _suggest(self, word: WordProgress, labels: Answers, passed: set[int]) -> Suggestion:
        # On a busy machine, BLAS's threads wait for each other far longer than they work.
        with one_blas_thread():
            return self.encoding.suggest(word.name, labels, passed)
