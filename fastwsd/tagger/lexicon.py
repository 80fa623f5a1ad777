"""The facts of WordNet that tagging needs, in arrays that load at once.

An *entry* is a lemma with a part of speech. Its senses have consecutive numbers, most frequent
first. A *reading* says that a form is an entry, as it stands or inflected: 2 × entry + inflected.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from fastwsd.data.parts_of_speech import WORDNET_POS
from fastwsd.data.sense_keys import POS_OF_DIGIT, split_key
from fastwsd.tagger.words import Case, case_of, search_key

if TYPE_CHECKING:
    from fastwsd.corpora.wordnet import WordNet

POS = "".join(WORDNET_POS.values())
REMEMBERED_SENSES = 30_000
LexiconArrays = Mapping[str, NDArray[Any]]


class Lexicon:
    def __init__(self, arrays: LexiconArrays) -> None:
        self.arrays = arrays
        self.forms = unpack_lines(arrays["forms"])  # Sorted, with a line for each reading.
        self.form_readings = tuple(arrays["form_readings"].cumsum().tolist())
        self.keys = unpack_lines(arrays["keys"])
        self.entry_pos = arrays["entry_pos"]
        self.sense_counts = arrays["sense_counts"].astype(np.int64)
        self.first_senses = self.sense_counts.cumsum() - self.sense_counts
        self.sense_cases = arrays["sense_cases"]
        self.synsets = arrays["synsets"]
        self.synset_name = lru_cache(REMEMBERED_SENSES)(self._synset_name)
        self.relatives = lru_cache(REMEMBERED_SENSES)(self._relatives)

    @classmethod
    def from_wordnet(cls, wordnet: "WordNet") -> Self:
        synsets = wordnet.synsets()
        numbers = {address: number for number, address in enumerate(synsets)}
        entries = defaultdict(list)
        for sense in sorted(wordnet.senses(), key=lambda sense: (split_key(sense.key), sense.rank)):
            entries[split_key(sense.key)].append(sense)
        entry_numbers = {entry: number for number, entry in enumerate(entries)}
        readings = {(search_key(lemma), 2 * n) for (lemma, _), n in entry_numbers.items()}
        readings |= {
            (search_key(form), 2 * entry_numbers[lemma, pos] + 1)
            for form, lemma, pos in wordnet.irregular_forms()
            if (lemma, pos) in entry_numbers
        }
        forms, form_readings = zip(*sorted(readings), strict=True)
        senses = [(lemma, sense) for (lemma, _), found in entries.items() for sense in found]
        # A synset may hold a lemma twice, as "Earth" and "earth".
        written = [
            max(name for name in synsets[sense.synset].lemmas if name.lower() == lemma)
            for lemma, sense in senses
        ]
        places = [
            [name.lower() for name in synsets[sense.synset].lemmas].index(lemma)
            for lemma, sense in senses
        ]
        hypernyms = [
            next((numbers[to] for symbol, to in synset.pointers if symbol[0] == "@"), number)
            for number, synset in enumerate(synsets.values())
        ]
        arrays: LexiconArrays = {
            "forms": pack_lines(forms),
            "form_readings": np.diff(form_readings, prepend=0).astype(np.int32),
            "keys": pack_lines(sense.key for _, sense in senses),
            "entry_pos": np.array([POS.index(pos) for _, pos in entries], np.uint8),
            "sense_counts": np.array([len(found) for found in entries.values()], np.uint8),
            "sense_cases": np.array([case_of(name) for name in written], np.uint8),
            "capitalised": pack_lines("" if name == name.lower() else name for name in written),
            "synsets": np.array([numbers[sense.synset] for _, sense in senses], np.int32),
            "places": np.array(places, np.uint8),
            "hypernyms": np.array(hypernyms, np.int32) - np.arange(len(synsets), dtype=np.int32),
        }
        return cls(arrays)

    def readings(self, form: str) -> list[int]:
        """The entries that WordNet lists under a search key, irregular forms included."""
        first = last = bisect_left(self.forms, form)
        while last < len(self.forms) and self.forms[last] == form:
            last += 1
        return [*self.form_readings[first:last]]

    def has_prefix(self, prefix: str) -> bool:
        index = bisect_left(self.forms, prefix)
        return index < len(self.forms) and self.forms[index].startswith(prefix)

    def pos(self, reading: int) -> str:
        return POS[self.entry_pos[reading // 2]]

    def lemma(self, reading: int) -> str:
        return self.keys[self.first_senses[reading // 2]].partition("%")[0]

    def senses_of(
        self, entries: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
        """The entries' senses end to end, each one's place in `entries`, and the bounds."""
        counts = self.sense_counts[entries]
        bounds = np.concatenate([[0], counts.cumsum()])
        owners = np.repeat(np.arange(len(entries)), counts)
        senses = np.arange(bounds[-1]) + (self.first_senses[entries] - bounds[:-1])[owners]
        return senses, owners, bounds

    def capitalises(self, reading: int) -> bool:
        """Whether WordNet writes some sense of the entry as a name."""
        return bool(self.entry_cases[reading // 2] != 1 << Case.LOWER)

    def _synset_name(self, sense: int) -> str:
        """As NLTK spells it: the first synonym, and the synset's rank among that word's."""
        members, bounds = self._members
        head = members[bounds[self.synsets[sense]]]
        lemma, _, tail = self.keys[head].partition("%")
        candidates = self.keys[self.first_senses[self.sense_entries[head]] : head + 1]
        if tail[0] == "5":  # Adjective satellites are counted among themselves.
            return f"{lemma}.s.{sum('%5' in key for key in candidates):02}"
        return f"{lemma}.{POS_OF_DIGIT[tail[0]]}.{len(candidates):02}"

    def synonyms(self, sense: int) -> tuple[str, ...]:
        """The other words of the sense's synset."""
        members, bounds = self._members
        synset = self.synsets[sense]
        others = members[bounds[synset] : bounds[synset + 1]].tolist()
        return tuple(self._written(other) for other in others if other != sense)

    def hypernym(self, sense: int) -> str:
        """The first word of the synset above, if there is one."""
        members, bounds = self._members
        step = self.arrays["hypernyms"][self.synsets[sense]]
        return self._written(members[bounds[self.synsets[sense] + step]]) if step else ""

    def _relatives(self, sense: int) -> tuple[tuple[str, ...], str]:
        return self.synonyms(sense), self.hypernym(sense)

    @cached_property
    def sense_entries(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self.sense_counts)), self.sense_counts)

    @cached_property
    def entry_cases(self) -> NDArray[np.uint8]:
        """A bit for each `Case` in which WordNet writes some sense of the entry."""
        return np.bitwise_or.reduceat(1 << self.sense_cases, self.first_senses)

    @cached_property
    def ambiguous_senses(self) -> NDArray[np.int64]:
        """The senses that share their entry with another. Only they need vectors."""
        return np.flatnonzero(self.sense_counts[self.sense_entries] > 1)

    @cached_property
    def _members(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The senses in order of synset, and where each synset's begin."""
        order = np.argsort(self.synsets.astype(np.int64) * 256 + self.arrays["places"])
        return order, np.concatenate([[0], np.bincount(self.synsets).cumsum()])

    @cached_property
    def _capitalised(self) -> tuple[str, ...]:
        return unpack_lines(self.arrays["capitalised"])

    def _written(self, sense: int) -> str:
        return (self._capitalised[sense] or self.keys[sense].partition("%")[0]).replace("_", " ")


def pack_lines(lines: Iterable[str]) -> NDArray[np.uint8]:
    return np.frombuffer("\n".join(lines).encode(), np.uint8)


def unpack_lines(array: NDArray[np.uint8]) -> tuple[str, ...]:
    """The garbage collector would walk a list again and again."""
    return tuple(array.tobytes().decode().split("\n"))
