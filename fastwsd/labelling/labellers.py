"""A program, such as a language model, stands in for the person who labels."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import closing

from fastwsd.data.instance import UNSURE, Instance
from fastwsd.errors import InputError
from fastwsd.labelling.session import Session

Labeller = Callable[[Instance, Mapping[str, str]], str | None]


def name_of(labeller: Labeller) -> str:
    return (labeller if inspect.isroutine(labeller) else type(labeller)).__name__


def ask_labeller(session: Session, labeller: Labeller, budget: int) -> int:
    """The word with the fewest answers is asked about next."""
    with closing(session):
        session.wait_for_vectors()
        for _ in range(budget):
            if not (unfinished := [word for word in session.words if not word.is_finished]):
                break
            session.go_to(min(unfinished, key=lambda word: len(word.labels) + len(word.passed)))
            assert session.current
            answer = labeller(session.current, dict(session.word.senses))
            if not isinstance(answer, str | None):
                raise InputError(
                    f"The labeller gave {answer!r:.60}. Return a sense's name or None."
                )
            session.answer(answer or UNSURE)
    return session.answers
