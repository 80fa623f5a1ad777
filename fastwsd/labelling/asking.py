"""The labelling loop in a terminal."""

import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from logging.handlers import BufferingHandler
from numbers import Integral
from pathlib import Path
from typing import Any

from rich.console import Console

from fastwsd._utils.files import StrPath
from fastwsd.disambiguator.model import Disambiguator
from fastwsd.errors import InputError
from fastwsd.labelling.dialogue import Dialogue
from fastwsd.labelling.keyboard import END_OF_INPUT, keyboard
from fastwsd.labelling.labellers import Labeller, ask_labeller, name_of
from fastwsd.labelling.session import Session

logger = logging.getLogger(__name__)


def label(
    path: StrPath,
    wsd: Disambiguator | None = None,
    *,
    browser: bool = False,
    port: int | None = None,
    senses: Any = None,
    labeller: Labeller | None = None,
    budget: int | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> int:
    """Label a table's rows in the terminal, in a browser, or by a program.

    Each answer is saved in the file at once, and the next row is chosen from the answers so far.

    Parameters
    ----------
    path : path
        A table, such as `fastwsd.find`'s rows written to a file.
    wsd : Disambiguator, optional
        Its encoder is used. It need not be fitted.
    browser : bool
        Serve an editable report on 127.0.0.1, print its address and open it. The call returns when
        the page's Finish is pressed, or at an interrupt.
    port : int, optional
        The page's. By default any free one.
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
    if port is not None and not browser:
        raise InputError("A port is for the page. Add --browser (browser=True).")
    if browser:
        from fastwsd.labelling.live import LiveSession
        from fastwsd.labelling.serving import serve

        if labeller is not None or budget is not None:
            raise InputError("A labeller needs no browser. Give one or the other.")
        live = LiveSession(path, wsd, senses=senses, encoding=encoding, columns=columns)
        if not live.words:
            raise InputError(f"{path} has no rows under its header. Add one for each occurrence.")
        return serve(live, Path(path).name, port or 0)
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
            "Labelling needs a terminal. Without one, add --browser, or write rows to label with "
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
            screen.update(dialogue.draw(console))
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
