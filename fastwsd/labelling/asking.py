"""The labelling loop in a terminal."""

import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from logging.handlers import BufferingHandler
from numbers import Integral
from typing import Any

from rich.console import Console

from fastwsd._utils.files import StrPath
from fastwsd.data.instance import UNSURE
from fastwsd.disambiguator.model import Disambiguator
from fastwsd.errors import InputError
from fastwsd.labelling.keyboard import BACKSPACE, END_OF_INPUT, ENTER, ESCAPE, keyboard
from fastwsd.labelling.labellers import Labeller, ask_labeller, name_of
from fastwsd.labelling.screen import SENSE_KEYS, draw
from fastwsd.labelling.session import Session, UnlistedSenseError

logger = logging.getLogger(__name__)


def label(
    path: StrPath,
    wsd: Disambiguator | None = None,
    *,
    senses: Any = None,
    labeller: Labeller | None = None,
    budget: int | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> int:
    """Label a table's rows in the terminal, or by a program.

    Each answer is saved in the file at once, and the next row is chosen from the answers so far.

    Parameters
    ----------
    path : path
        A table, such as `fastwsd.find`'s rows written to a file.
    wsd : Disambiguator, optional
        Its encoder is used. It need not be fitted.
    senses : optional
        A glossary, as for `Disambiguator`. Its senses get the keys, and no other is accepted.
    labeller : callable, optional
        Answers in place of a person. It takes an instance and a dict of the word's senses with
        their definitions, and returns a sense, or None if it is unsure. Its answers go to the
        column ``labeller_sense`` and its name to ``labeller``, and `propagate` learns from them.
    budget : int, optional
        How often the labeller may be called, for all the words together. A labeller needs one.
    encoding, columns
        As for `fastwsd.read`.

    Returns
    -------
    int
        The number of answers given.
    """
    if labeller is not None or budget is not None:
        if not callable(labeller) or not isinstance(budget, Integral) or budget < 0:
            raise InputError("Give both a callable as labeller and a whole number as budget.")
        name = name_of(labeller)
        session = Session(
            path, wsd, senses=senses, labeller=name, encoding=encoding, columns=columns
        )
        return ask_labeller(session, labeller, budget)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError(
            "Labelling needs a terminal. Without one, write rows to label with "
            f"`fastwsd suggest {path} -n 20 -o sheet.xlsx`."
        )
    session = Session(path, wsd, senses=senses, encoding=encoding, columns=columns)
    if not session.words:
        logger.warning(
            f"Every row of {path} has an answer already. Clear a sense to be asked again."
        )
        return 0
    dialogue, console = Dialogue(session), Console()
    with (
        suppress(KeyboardInterrupt),
        messages_held(),
        closing(session),
        keyboard() as keys,
        console.screen() as screen,
    ):
        while not dialogue.is_over:
            screen.update(draw(session, dialogue.message, dialogue.typed, console))
            dialogue.press(next(keys, END_OF_INPUT))
    return session.answers


@contextmanager
def messages_held() -> Iterator[None]:
    """The encoder's messages would land in the middle of the screen, so they come afterwards."""
    ours, held = logging.getLogger("fastwsd"), BufferingHandler(sys.maxsize)
    before = ours.handlers, ours.propagate
    ours.handlers, ours.propagate = [held], False
    try:
        yield
    finally:
        ours.handlers, ours.propagate = before
        for record in held.buffer:
            ours.handle(record)


class Dialogue:
    """What each key does."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.message = ""
        self.typed: str | None = None  # the name of a sense, while it is being typed
        self.is_over = False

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
        elif self.session.current:
            self._command(key)

    def _command(self, key: str) -> None:
        senses = dict(zip(SENSE_KEYS, self.session.word.senses, strict=False))
        if key in senses or key == UNSURE:
            self._answer(senses.get(key, UNSURE))
        elif key == "n":
            self.typed = ""
        elif key in ("s", " "):
            self.session.skip()
            self.message = "Skipped."
        elif key in ("w", "\t"):
            self.session.next_word()

    def _type(self, key: str, typed: str) -> None:
        if key in ENTER or key == ESCAPE:
            self.typed = None
            if key in ENTER and typed.strip():
                self._answer(typed.strip())
        elif key in BACKSPACE:
            self.typed = typed[:-1]
        elif key.isprintable():
            self.typed = typed + key

    def _answer(self, sense: str) -> None:
        try:
            self.session.answer(sense)
        except UnlistedSenseError as error:
            self.message = f"Not saved. {error}"
        else:
            self.message = f"Saved: {sense}"
