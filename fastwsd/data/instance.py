"""One occurrence of a word in a text, and the sense that a method gives it."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal, NamedTuple, Self

from fastwsd.errors import InputError

UNSURE = "?"
IN_MEMORY = "The table"  # stands for the file of rows that came from none
SENSE_SEPARATOR = "||"  # between the senses of one cell
PREDICTED_SOURCES = ("propagated", "glossary", "labeller", "fallback")
SOURCES = ("given", *PREDICTED_SOURCES, "none")
# art.n, line-n, altxatu.ADI, plane_nn, bank_NOUN
ITEM = re.compile(r"(.+)(?:[.-]([nvarj])|\.([A-Z]{3})|_((?i:nn|vb|jj|rb)|NOUN|VERB|AD[JV]))")
WHOLE_FLOAT = re.compile(r"-?\d+\.0")  # as pandas writes a whole number beside a missing one


@dataclass(frozen=True, slots=True)
class Instance:
    """An occurrence of `word` at ``text[start:end]``, with its senses if it is labelled.

    To have the target located for you, pass rows to `fastwsd.read` instead.

    Attributes
    ----------
    word : str
        Instances of one word share a sense inventory. In a lexical sample, the item (``art.n``).
    text : str
        The passage, without marks.
    start, end : int
        The target's place in `text`.
    id : str
        The row's name, if it has one.
    pos : str
        The part of speech, if it is given.
    senses : tuple of str
        Given labels only, never predictions. Empty for an unlabelled instance.
    row : mapping
        The cells of its table row as they were typed. Where they differ from the fields above,
        the fields are what is written out.
    unsure : bool
        Whether someone looked at it and answered ``?``.
    row_target : (str, int, int) or None
        The text, start and end that `row` stands for.
    file, line, worksheet
        Where it was read, for messages.
    all_words : bool
        Whether it comes from an all-words corpus, whose keys name no item.
    tags : tuple of (int, str)
        Where each token starts in `text`, and its part of speech, if the corpus gives them.

    Examples
    --------
    >>> Instance("bank", "Both banks flooded.", 5, 10).marked
    'Both [[banks]] flooded.'
    """

    word: str
    text: str
    start: int
    end: int
    id: str = ""
    senses: tuple[str, ...] = ()
    pos: str = ""
    row: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    file: str = field(default="", compare=False, repr=False)
    line: int = field(default=0, compare=False, repr=False)
    all_words: bool = field(default=False, compare=False, repr=False)
    tags: tuple[tuple[int, str], ...] = field(default=(), compare=False, repr=False)
    worksheet: str = field(default="", compare=False, repr=False)
    unsure: bool = field(default=False, compare=False, repr=False)
    row_target: tuple[str, int, int] | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not 0 <= self.start < self.end <= len(self.text):
            raise InputError(
                f"{self.place}: offsets {self.start} to {self.end} are no span of a text of "
                f"{len(self.text)} characters. Count from 0, so that text[start:end] is the word."
            )
        if not isinstance(self.senses, tuple):
            senses = split_senses(self.senses) if isinstance(self.senses, str) else self.senses
            object.__setattr__(self, "senses", tuple(senses))
        if self.senses and self.unsure:
            object.__setattr__(self, "unsure", False)

    @property
    def target(self) -> str:
        """The word as it stands in the text."""
        return self.text[self.start : self.end]

    @property
    def marked(self) -> str:
        """The text with ``[[…]]`` around the target."""
        return f"{self.text[: self.start]}[[{self.target}]]{self.text[self.end :]}"

    @property
    def given_sense(self) -> str:
        """What a person gave, as in a table's cell: the senses, ``?`` or nothing."""
        return SENSE_SEPARATOR.join(self.senses) or (UNSURE if self.unsure else "")

    @property
    def place(self) -> str:
        """Where a user finds this instance."""
        if not self.line:
            return f"instance {self.id or self.word!r}"
        return place(self.file, self.line, self.worksheet)

    @property
    def identity(self) -> tuple[str, ...]:
        """Equal for the same row in two files, whatever a spreadsheet did to it."""
        sides = (self.text[: self.start], self.target, self.text[self.end :])
        return (plain_id(self.id), fold(self.word), *(" ".join(side.split()) for side in sides))

    def relabel(self, sense: str) -> Self:
        """A copy with another given label.

        Parameters
        ----------
        sense : str
            ``""`` clears the label, and ``"?"`` means unsure.

        Returns
        -------
        Instance
        """
        return replace(self, senses=split_senses(sense), unsure=sense.strip() == UNSURE)


class Prediction(NamedTuple):
    """What a method says of one instance; the fields are the output's columns.

    `sense` is the answer to use. It is empty where there is none, or where `predicted`, the best
    guess, is too unsure. A labelled instance is always written with its own label.
    """

    sense: str
    predicted: str
    score: float | None
    source: Literal["given", "propagated", "glossary", "labeller", "fallback", "none"]


def is_output(row: Mapping[str, Any]) -> bool:
    """Whether a row's ``predicted``, ``score`` and ``source`` are ours rather than the user's."""
    has_ours = "sense_flag" in row or "checksum" in row or str(row.get("source")) in SOURCES
    return has_ours and "given_sense" in row


def fold(name: str) -> str:
    """Equal for spellings that differ by case, spaces or Unicode form, and for 1 and 1.0."""
    name = unicodedata.normalize("NFC", " ".join(name.split())).casefold()
    return name[:-2] if name.endswith(".0") and WHOLE_FLOAT.fullmatch(name) else name


def plain_id(name: str) -> str:
    """Equal for 007 and the 7.0 that it may have become."""
    return fold(name).lstrip("0") or name[:1]


def uncapitalise(word: str) -> str:
    """Equal for ``Bank`` and ``bank``, but not for ``US`` and ``us``."""
    return word[:1].lower() + word[1:]


@lru_cache(maxsize=4096)
def split_senses(cell: str) -> tuple[str, ...]:
    """The senses in a table cell, without stray spaces."""
    senses = (" ".join(sense.split()) for sense in cell.split(SENSE_SEPARATOR))
    return tuple(dict.fromkeys(sense for sense in senses if sense and sense != UNSURE))


def drop_proper_name_tag(senses: Iterable[str]) -> tuple[str, ...]:
    """Senseval's ``P`` (proper name) is a label only where no other tag stands beside it."""
    tags = tuple(dict.fromkeys(senses))
    return tuple(tag for tag in tags if tag != "P") or tags


@lru_cache(maxsize=4096)
def split_item(item: str) -> tuple[str, str]:
    """The lemma and part of speech of ``art.n``. A plain word has no part of speech."""
    parts = ITEM.fullmatch(item)
    return (parts[1], parts[2] or parts[3] or parts[4]) if parts else (item, "")


def place(file: str, line: int | str, worksheet: str = "") -> str:
    if worksheet:
        return f"{file}, sheet {worksheet!r}, row {line}"
    return f"{file}, {'row' if file == IN_MEMORY else 'line'} {line}"
