"""WordNet's database files, in a folder or in a zip archive.

NLTK's reader takes a second to import and wants a second download, so these few lines stand in.
Senses go by their keys, because copies of WordNet 3.0 differ in their offsets.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.resources.abc import Traversable
from typing import NamedTuple

from fastwsd._utils.decoding import decode
from fastwsd._utils.files import StrPath
from fastwsd._utils.unpacking import read_bytes
from fastwsd.data.installed import find_corpus, open_corpus
from fastwsd.data.sense_keys import POSITION_MARK, split_key
from fastwsd.errors import InputError

FILE_NAMES = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}

Address = tuple[str, str]  # A synset's part of speech and offset.


class Sense(NamedTuple):
    """One meaning of one lemma. `rank` counts from 1, most frequent first."""

    key: str
    synset: Address
    rank: int


class Synset(NamedTuple):
    """A set of synonyms, as written. `pointers` pairs WordNet's symbols with their targets."""

    lemmas: list[str]
    lexicographer_file: int
    pointers: list[tuple[str, Address]]
    definition: str
    examples: list[str]


class WordNet:
    """The copy of WordNet at `path`, or else the installed one. Files are read on first use."""

    def __init__(self, path: StrPath | None = None) -> None:
        self.folder: Traversable = open_corpus(path or find_corpus("wordnet") or "wordnet")
        for name in ("index.sense", *(f"data.{name}" for name in FILE_NAMES.values())):
            if not (self.folder / name).is_file():
                raise InputError(
                    f"{self.folder} has no {name}. Get a whole copy with: fastwsd download wordnet"
                )

    def senses(self) -> Iterator[Sense]:
        with self._parsing():
            for key, line in self._index.items():
                offset, rank, _ = line.split()
                yield Sense(key, (split_key(key)[1], offset), int(rank))

    def keys_by_lemma(self) -> dict[str, list[str]]:
        """Each lemma's sense keys in all parts of speech, the first senses first."""
        keys: dict[str, list[str]] = {}
        with self._parsing():
            for key in self._index:
                keys.setdefault(key.partition("%")[0], []).append(key)
            for own in keys.values():
                if len(own) > 1:
                    own.sort(key=lambda key: int(self._index[key].split()[1]))
        return keys

    def synsets(self) -> dict[Address, Synset]:
        with self._parsing():
            return {address: parse_synset(line) for address, line in self._data.items()}

    def synset(self, key: str) -> Synset | None:
        """The synset of a sense key, if this WordNet has it."""
        with self._parsing():
            if key not in self._index:
                return None
            return parse_synset(self._data[split_key(key)[1], self._index[key].split()[0]])

    def irregular_forms(self) -> Iterator[tuple[str, str, str]]:
        """Each irregular form with a lemma of it and their part of speech."""
        for pos, name in FILE_NAMES.items():
            for form, *lemmas in map(str.split, self._lines(f"{name}.exc")):
                yield from ((form, lemma, pos) for lemma in lemmas if lemma != form)

    @cached_property
    def notice(self) -> str:
        """The licence, which heads every data file."""
        head = (line for line in self._lines("data.adv") if line.startswith(" "))
        return "\n".join(line.strip().partition(" ")[2] for line in head)

    @cached_property
    def _index(self) -> dict[str, str]:
        return dict(line.split(" ", 1) for line in self._lines("index.sense"))

    @cached_property
    def _data(self) -> dict[Address, str]:
        return {
            (pos, line[:8]): line
            for pos, name in FILE_NAMES.items()
            for line in self._lines(f"data.{name}")
            if not line.startswith(" ")
        }

    def _lines(self, name: str) -> list[str]:
        text = decode(read_bytes(self.folder / name), self.folder / name)
        if text and not text.endswith("\n"):
            raise InputError(f"{self.folder / name} is cut short. Copy WordNet again.")
        return [line for line in text.splitlines() if line.strip()]

    @contextmanager
    def _parsing(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (ValueError, LookupError) as error:
            raise InputError(
                f"{self.folder} has a damaged line ({error}). Copy WordNet again."
            ) from None


def parse_synset(line: str) -> Synset:
    head, _, gloss = line.partition("|")
    fields = head.split()
    after_lemmas = 4 + 2 * int(fields[3], 16)
    lemmas = [POSITION_MARK.sub("", lemma) for lemma in fields[4:after_lemmas:2]]
    pointers = [
        (fields[at], (fields[at + 2].replace("s", "a"), fields[at + 1]))
        for at in range(after_lemmas + 1, after_lemmas + 1 + 4 * int(fields[after_lemmas]), 4)
    ]
    definition = re.split(r'[;:]\s*"', gloss, maxsplit=1)[0]
    examples = re.findall(r'"([^"]+)"', gloss[len(definition) :])
    return Synset(lemmas, int(fields[1]), pointers, definition.strip(" ;"), examples)
