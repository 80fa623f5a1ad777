"""What each key does in the terminal."""

from collections.abc import Callable
from functools import partial

from rich.console import Console, RenderableType

from fastwsd.data.instance import UNSURE
from fastwsd.data.labels import cluster_number
from fastwsd.errors import InputError
from fastwsd.labelling.discovering import TYPICAL_USES, Cluster
from fastwsd.labelling.editor import UnlistedSenseError, WordProgress
from fastwsd.labelling.keyboard import BACKSPACE, END_OF_INPUT, ENTER, ESCAPE
from fastwsd.labelling.screen import SENSE_KEYS, draw, lines_for_passage
from fastwsd.labelling.session import Session


class Dialogue:
    """Asks about one row at a time; after `c`, and for a new output of `discover`, one cluster."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.message = ""
        self.typed: str | None = None  # the name of a sense, while it is being typed
        self.is_over = False
        self._prompt = ""
        self._on_enter: Callable[[str], None] = self._answer
        self._clusters: list[Cluster] = []  # that are still to be named, the current one first
        self._shown: list[int] = []  # the current one's rows on the screen
        self._word: WordProgress | None = None
        self._enter_word()

    def draw(self, console: Console) -> RenderableType:
        cluster = None
        if self._clusters:
            first, word = self._clusters[0], self.session.word
            rows = dict.fromkeys([*first.typical, *first.rows.tolist()])
            unanswered = [row for row in rows if row not in word.labels and row not in word.passed]
            self._shown = unanswered[: min(TYPICAL_USES, lines_for_passage(word, console))]
            cluster = first._replace(typical=self._shown)
        return draw(self.session, self.message, self.typed, console, self._prompt, cluster)

    def press(self, key: str) -> None:
        self.message = ""
        if key == END_OF_INPUT:
            self.is_over = True
        elif self.typed is not None:
            self._type(key, self.typed)
        elif key == "q":
            self.is_over = True
        elif key == "u" or key in BACKSPACE:
            self.message = "Undone." if self.session.undo() else "There is nothing to undo."
            self._clusters, self._word = [], self.session.word
        elif key == "r":
            self._read("Rename or merge which sense", self._choose_new_name)
        elif self.session.current:
            self._command(key)
        self._enter_word()

    def _enter_word(self) -> None:
        if (word := self.session.word) is not self._word:
            is_clustered = cluster_number(self.session.instances_of(word)[0].row) >= 0
            is_fresh = is_clustered and not word.labels
            self._word, self._clusters = word, self.session.clusters(word) if is_fresh else []

    def _command(self, key: str) -> None:
        senses = dict(zip(SENSE_KEYS, self.session.word.senses, strict=False))
        if key in senses or (key == UNSURE and not self._clusters):
            self._answer(senses.get(key, UNSURE))
        elif key == "n":
            self._read("Sense", self._answer)
        elif key in ("s", " ", UNSURE):
            if self._clusters:
                del self._clusters[0]
            else:
                self.session.skip()
            self.message = "Skipped."
        elif key == "c" and self._clusters:
            self._clusters = []
        elif key == "c":
            self._clusters = self.session.clusters(self.session.word)
            self.message = "" if self._clusters else "Clusters come once the word is encoded."
        elif key in ("w", "\t"):
            self.session.next_word()

    def _read(self, prompt: str, on_enter: Callable[[str], None]) -> None:
        self.typed, self._prompt, self._on_enter = "", prompt, on_enter

    def _type(self, key: str, typed: str) -> None:
        if key in ENTER or key == ESCAPE:
            self.typed = None
            if key in ENTER and typed.strip():
                self._on_enter(typed.strip())
        elif key in BACKSPACE:
            self.typed = typed[:-1]
        elif key.isprintable():
            self.typed = typed + key

    def _answer(self, sense: str) -> None:
        try:
            if self._clusters:
                self.session.label(self.session.word, self._shown, sense)
                del self._clusters[0]
                self.message = f"Saved: {sense}, for the {len(self._shown)} rows shown"
                self.session.ask()
            else:
                self.session.answer(sense)
                self.message = f"Saved: {sense}"
        except UnlistedSenseError as error:
            self.message = f"Not saved. {error}"

    def _choose_new_name(self, typed: str) -> None:
        """`typed` is a sense's name or, failing that, its key."""
        word = self.session.word
        by_key = dict(zip(SENSE_KEYS, word.senses, strict=False))
        if (old := word.spelt(typed)) in word.senses or (old := by_key.get(typed, "")):
            self._read(f"New name of {old} (a known one merges)", partial(self._rename, old))
        else:
            self.message = f"There is no sense {typed}."

    def _rename(self, old: str, new: str) -> None:
        try:
            count = self.session.rename(self.session.word, old, new)
        except InputError as error:
            self.message = f"Not saved. {error}"
        else:
            self.message = f"Saved: {old} is now {new}. Labels changed: {count:,}."
            self.session.ask()
