"""What a user can state about their files, where it would otherwise have to be guessed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fastwsd.data.words.languages import language_code
from fastwsd.errors import InputError

OFFSET_COLUMNS = ("start", "end", "byte_start", "byte_end")
KNOWN_COLUMNS = ("id", "word", "pos", "text", "sense", "given_sense", *OFFSET_COLUMNS)
GLOSSARY_COLUMNS = ("definition", "examples")
MAPPED_COLUMNS = (*KNOWN_COLUMNS, "span", *GLOSSARY_COLUMNS)


@dataclass(frozen=True)
class ReadOptions:
    """How to read a user's files.

    Attributes
    ----------
    encoding : str or None
        Of the files that are not UTF-8 and have no byte-order mark.
    columns : mapping or None
        From our name for a column to its name in the files.
    language : str or None
        Of the rows' texts, by whose rules their words are found in them.
    our_names : dict
        The reverse, from their name in lower case.
    """

    encoding: str | None = None
    columns: Mapping[str, str] | None = None
    language: str | None = None
    our_names: dict[str, str] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if self.language:
            object.__setattr__(self, "language", language_code(self.language))
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"Unknown encoding {self.encoding!r}. Give a name such as cp1252, cp1250 or gbk."
            ) from None
        for ours, theirs in (self.columns or {}).items():
            if (ours := ours.strip().lower()) not in MAPPED_COLUMNS:
                raise InputError(
                    f"{ours!r} is not one of fastwsd's columns: {', '.join(MAPPED_COLUMNS)}. "
                    "Write ours first, as in --column text=sentence."
                )
            theirs = theirs.strip().lower()
            names = {ours, self.our_names.get(theirs, ours)}
            if names in ({"span"}, {"start", "end"}):  # The column start may hold a whole span.
                ours = "start"
            elif len(names) > 1:
                raise InputError(f"{theirs!r} cannot be both {' and '.join(sorted(names))}.")
            self.our_names[theirs] = ours


DEFAULTS = ReadOptions()
