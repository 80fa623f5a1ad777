"""Labels a table one row at a time, each chosen from the answers so far."""

from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from fastwsd._utils.files import StrPath
from fastwsd.corpora.glossaries import open_glossary
from fastwsd.data.instance import UNSURE, Instance
from fastwsd.data.labels import cluster_number, with_labellers_answer
from fastwsd.data.options import ReadOptions
from fastwsd.disambiguator.evidence import Entries
from fastwsd.disambiguator.model import Disambiguator
from fastwsd.disambiguator.sense_space import in_sense_space
from fastwsd.errors import InputError
from fastwsd.graph.groups import Indices
from fastwsd.graph.threads import thread_count
from fastwsd.labelling.background import BackgroundEncoding
from fastwsd.labelling.discovering import Cluster, describe_clusters
from fastwsd.labelling.editor import Editor, WordProgress
from fastwsd.methods.batches import one_blas_thread
from fastwsd.methods.clustering import cluster
from fastwsd.methods.selection import Answers, Suggestion

# From here on, choosing a row is slow and one more answer changes little. So the next row is
# chosen while the current one is being read.
MANY_LABELS = 200


class Session(Editor):
    """The questions and answers of `fastwsd.label`, without the terminal.

    After a change by one of `Editor`'s own calls, `ask` chooses the next row.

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
        super().__init__(path, open_glossary(senses, options) or wsd.glossary, options, labeller)
        self._chooser = ThreadPoolExecutor(1)
        self._ahead: tuple[WordProgress, Future[Suggestion]] | None = None
        self.words = self._words_to_open()
        if self.words:
            self.word = min(self.words, key=lambda word: len(word.labels))
            by_word = {
                word.name: [*map(with_labellers_answer, self.instances_of(word))]
                for word in self.words
            }
            encoder = wsd.encoder_for([one for own in by_word.values() for one in own])
            # A download, or a wrong name, shows before the first question.
            self._settings, self._threads = encoder.settings, thread_count(wsd.n_jobs)
            self._encoded_glossary = self.glossary
            entries = Entries.of(self.glossary, [*by_word])
            self.encoding = BackgroundEncoding(
                by_word, entries, encoder, self.word.name, self._threads
            )
            self.ask()

    def _words_to_open(self) -> list[WordProgress]:
        return [word for word in self.all_words if not word.is_finished]

    def close(self) -> None:
        """Stop encoding. It also stops when it is done, and when the program ends."""
        if self.words:
            self.encoding.stop()

    @property
    def current(self) -> Instance | None:
        """The row to answer now, or None when no row is left."""
        if not self.words or self.word.question is None:
            return None
        return self._table.instances[self.word.rows[self.word.question]]

    def answer(self, sense: str) -> None:
        """Label the current row with a known or a new sense, or ``?`` for unsure."""
        position = self._question()
        self.label(self.word, [position], sense.strip() or UNSURE)
        self._ask_on()

    def skip(self) -> None:
        """Leave the current row as it is, and do not ask about it again in this session."""
        position = self._question()
        self.pass_over(self.word, position)
        self._ask_on()

    def undo(self) -> bool:
        """Take back the last change or skip and return to its row; False if there is none."""
        if not self.can_undo:
            return False
        self.word = self.take_back().word
        self._follow_glossary()
        return True

    def ask(self) -> None:
        """Choose the next row afresh."""
        self._ahead = None
        self._follow_glossary()
        self._ask_on()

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

    def clusters(self, word: WordProgress, split: Indices | None = None) -> list[Cluster]:
        """The word's clusters in the table, or else new ones; or the two parts of some rows.

        Their rows are positions. There are none until the word is encoded.
        """
        if not (strategy := self.encoding.strategy_of(word.name)):
            return []
        uses = self.instances_of(word)
        points = in_sense_space(strategy.vectors[: len(uses)], self._settings)
        if split is not None:
            numbers = np.full(len(uses), -1)
            numbers[split] = cluster(points[split], 2, self._threads)
        elif (numbers := np.array([cluster_number(use.row) for use in uses])).max() < 0:
            numbers = cluster(points, None, self._threads)
        return describe_clusters(uses, points, numbers)

    def _question(self) -> int:
        if not self.words or self.word.question is None:
            raise InputError("No row is left to answer.")
        return self.word.question

    def _follow_glossary(self) -> None:
        if self.glossary is not self._encoded_glossary:
            self._ahead, self._encoded_glossary = None, self.glossary
            self.encoding.restart(Entries.of(self.glossary, [w.name for w in self.words]))

    def _ask_on(self) -> None:
        if self.word.is_finished:
            self.word.question = None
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
        word.question = chosen[0] if chosen else None
        if chosen and len(word.labels) >= MANY_LABELS:
            question = word, dict(word.labels), {*word.passed, *chosen}
            self._ahead = word, self._chooser.submit(self._suggest, *question)

    def _suggest(self, word: WordProgress, labels: Answers, passed: set[int]) -> Suggestion:
        # On a busy machine, BLAS's threads wait for each other far longer than they work.
        with one_blas_thread():
            return self.encoding.suggest(word.name, labels, passed)
