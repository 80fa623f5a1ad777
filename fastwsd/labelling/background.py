"""Encodes a table behind the questions, which are chosen among the rows that are ready."""

import threading
import time
from collections.abc import Collection, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np

from fastwsd._utils.progress import IS_HIDDEN
from fastwsd.data.instance import Instance
from fastwsd.disambiguator.evidence import Entries, Evidence
from fastwsd.disambiguator.suggesting import make_query_strategies
from fastwsd.encoders.base import Encoder
from fastwsd.methods.examples import Floats
from fastwsd.methods.selection import Answers, QueryStrategy, Suggestion

FIRST_WAIT_SECONDS = 2  # Small or cached tables are ready by then, and so are asked about alike.
FIRST_ROWS, ROWS_AT_ONCE = 32, 256  # More would keep someone waiting who wants to leave.
SECONDS_BEFORE_REBUILDING = 1


class Ready(NamedTuple):
    """Some of a word's rows, by their positions in order, and what chooses among them."""

    positions: list[int]
    strategy: QueryStrategy


class BackgroundEncoding:
    """Takes each word's labelled rows first and the others at random, so any start is a sample.

    Attributes
    ----------
    focus : str
        The word that goes first.
    done, total : int
        Rows.
    """

    def __init__(
        self,
        words: Mapping[str, list[Instance]],
        entries: Entries,
        encoder: Encoder,
        focus: str,
        threads: int,
    ) -> None:
        self.focus, self.done, self.total = focus, 0, sum(map(len, words.values()))
        self._words, self._encoder, self._threads = words, encoder, threads
        self._orders = {word: _labelled_then_random(own) for word, own in words.items()}
        self._vectors: dict[str, list[Floats]] = {word: [] for word in words}  # in that order
        self._passages: dict[str, list[Floats]] = {word: [] for word in words}  # with a glossary
        self._evidence: Evidence | None = None
        self._error: BaseException | None = None
        self._start(entries)

    def restart(self, entries: Entries) -> None:
        """Go on with another glossary. No row is encoded again."""
        self.stop()
        self._start(entries)

    def _start(self, entries: Entries) -> None:
        self._entries, self._is_stopped = entries, False
        self._ready: dict[str, Ready] = {}
        self._thread = threading.Thread(target=self._run, name="fastwsd encoder")
        self._thread.start()
        try:
            self._thread.join(FIRST_WAIT_SECONDS)
        except BaseException:
            self._is_stopped = True
            raise

    def suggest(self, word: str, labels: Answers, passed: Collection[int]) -> Suggestion:
        """The next position to ask about. It never waits for the encoder."""
        if self._error:
            raise self._error
        if ready := self._ready.get(word):
            places = {position: place for place, position in enumerate(ready.positions)}
            known = {
                places[position]: labels[position] for position in labels if position in places
            }
            skipped = [places[position] for position in passed if position in places]
            rows, accuracy = ready.strategy.suggest(known, 1, skipped)
            if rows:
                return Suggestion([ready.positions[rows[0]]], accuracy)
        unasked = (one for one in self._orders[word] if one not in labels and one not in passed)
        return Suggestion(list(islice(unasked, 1)), None)

    def strategy_of(self, word: str) -> QueryStrategy | None:
        """None until all the word's rows are ready."""
        if self._error:
            raise self._error
        ready = self._ready.get(word)
        return ready.strategy if ready and len(ready.positions) == len(self._words[word]) else None

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def finish(self) -> None:
        """Wait until every row is ready."""
        self._thread.join()

    def stop(self) -> None:
        """What has been encoded stays in the cache."""
        self._is_stopped = True
        self._thread.join()

    def _run(self) -> None:
        IS_HIDDEN.set(True)
        started, built = time.monotonic(), 0
        try:
            self._evidence = Evidence.encode(self._entries, self._encoder)
            if self.done:
                for word, own in self._vectors.items():
                    done_ones = [self._words[word][row] for row in self._orders[word][: len(own)]]
                    self._passages[word] = list(self._passages_of(done_ones))
                self._ready, built = self._build(), self.done
            while self.done < self.total:
                if self._is_stopped or not threading.main_thread().is_alive():
                    return
                done = self.done + self._encode_some()
                is_due = done >= 2 * built or self._has_focus_grown()
                if done == self.total or (
                    is_due and time.monotonic() > started + SECONDS_BEFORE_REBUILDING
                ):
                    self._ready, built = self._build(), done
                self.done = done
        except BaseException as error:  # The next question raises it.
            self._error = error

    def _encode_some(self) -> int:
        waiting = (
            (word, self._words[word][position])
            for word in dict.fromkeys([self.focus, *self._words])
            for position in self._orders[word][len(self._vectors[word]) :]
        )
        batch = list(islice(waiting, min(max(FIRST_ROWS, self.done), ROWS_AT_ONCE)))
        instances = [instance for _, instance in batch]
        vectors, passages = self._encoder.encode(instances), self._passages_of(instances)
        for (word, _), vector, passage in zip(batch, vectors, passages, strict=True):
            self._vectors[word].append(vector)
            self._passages[word].append(passage)
        return len(batch)

    def _passages_of(self, instances: list[Instance]) -> Floats:
        if self._evidence:
            return self._evidence.definitions.passages(instances)
        return np.zeros((len(instances), 0), np.float32)

    def _has_focus_grown(self) -> bool:
        """Building anew at each doubling costs at most twice as much as building once."""
        word = self.focus
        built = len(self._ready[word].positions) if word in self._ready else 0
        return built < len(self._vectors[word]) >= min(2 * built, len(self._words[word]))

    def _build(self) -> dict[str, Ready]:
        positions: dict[str, list[int]] = {}
        instances, vectors, passages = [], [], []
        for word, own in self._vectors.items():
            turns = np.argsort(self._orders[word][: len(own)]).tolist()
            positions[word] = [self._orders[word][turn] for turn in turns]
            instances += [self._words[word][position] for position in positions[word]]
            vectors += [own[turn] for turn in turns]
            passages += [self._passages[word][turn] for turn in turns]
        # Labels come with each question, and those at the start may have been renamed since.
        instances = [one.relabel("") if one.senses else one for one in instances]
        strategies = make_query_strategies(
            instances, np.array(vectors), self._threads, self._evidence, np.array(passages)
        )
        return {
            (name := instances[rows[0]].word): Ready(positions[name], strategy)
            for rows, strategy in strategies
        }


def _labelled_then_random(instances: list[Instance]) -> list[int]:
    shuffled = np.random.default_rng(0).permutation(len(instances)).tolist()
    return sorted(shuffled, key=lambda position: not instances[position].senses)
