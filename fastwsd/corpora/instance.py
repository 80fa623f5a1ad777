"""One occurrence of a word in a text."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Instance:
    """An occurrence of `word` at ``text[start:end]``, with its senses if it is labelled."""

    word: str
    text: str
    start: int
    end: int
    id: str = ""
    senses: tuple[str, ...] = ()
    pos: str = ""
