"""Precision, recall and F1, by the rules of Senseval's scorer and of the all-words framework's."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, get_args

from fastwsd._utils.files import StrPath
from fastwsd.corpora.answers import Entry, Rules, pair_up
from fastwsd.data.formats.key import read_key_file
from fastwsd.data.instance import place, split_item
from fastwsd.data.options import ReadOptions
from fastwsd.data.reading import is_path
from fastwsd.data.sense_keys import SENSE_KEY, split_key
from fastwsd.errors import InputError

Grain = Literal["fine", "coarse"]


@dataclass(frozen=True)
class Score:
    """Counts pooled over instances. A partial answer makes `correct` and `attempted` fractional."""

    correct: float
    attempted: float
    total: int
    by_word: Mapping[str, "Score"] = field(default_factory=dict, repr=False, compare=False)
    by_pos: Mapping[str, "Score"] = field(default_factory=dict, repr=False, compare=False)

    @property
    def precision(self) -> float:
        return self.correct / self.attempted if self.attempted else 0.0

    @property
    def recall(self) -> float:
        return self.correct / self.total

    @property
    def f1(self) -> float:
        return 2 * self.correct / (self.attempted + self.total)

    def __repr__(self) -> str:
        names = ("f1", "precision", "recall", "correct", "attempted", "total")
        return f"Score({', '.join(f'{name}={round(getattr(self, name), 4)}' for name in names)})"


def score(
    gold: Any,
    answers: Any,
    *,
    grain: Grain | None = None,
    sense_map: StrPath | None = None,
    rules: Rules | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Score:
    """Score `answers` against `gold`, over all instances, by word and by part of speech.

    Parameters
    ----------
    gold, answers
        Paths of keys, tables or lexical samples; pandas frames; or lists of instances. `answers`
        may also be a list of senses or predictions, one for each gold instance.
    grain : {"fine", "coarse"}, optional
        Coarse replaces each sense by its top ancestor. The default is fine without a `sense_map`.
    sense_map : path, optional
        Senseval's map of senses to their ancestors. The default is the one beside `gold`.
    rules : {"senseval", "all-words"}, optional
        By default the layout of the key decides.
    encoding, columns
        As for `fastwsd.read`.

    Returns
    -------
    Score
        Has ``precision``, ``recall`` and ``f1``, from 0 to 1, and ``by_word`` and ``by_pos``.

    Examples
    --------
    >>> from fastwsd import Instance
    >>> gold = [Instance("bank", "a bank", 2, 6, senses=(s,)) for s in ("money", "river")]
    >>> score(gold, ["money", "money"]).f1
    0.5
    """
    for value, choices in ((grain, get_args(Grain)), (rules, get_args(Rules))):
        if value not in (None, *choices):
            raise InputError(f"Unknown choice {value!r}. Choose {' or '.join(choices)}.")
    coarse = grain == "coarse" or (grain is None and sense_map is not None)
    top = read_sense_map(sense_map or sense_map_beside(gold)) if coarse else {}
    pairs, rules = pair_up(gold, answers, rules, ReadOptions(encoding, columns))
    scores = [score_instance(entry, answer, top, rules) for entry, answer in pairs]
    words = [word_of(entry) for entry, _ in pairs]
    parts = parts_of_speech([entry for entry, _ in pairs], words)
    return replace(pool(scores), by_word=pool_by(words, scores), by_pos=pool_by(parts, scores))


def score_instance(
    gold: Entry, answer: Entry | None, top: Mapping[str, str], rules: Rules
) -> tuple[float, float]:
    """The weight that an answer puts on right senses, and on any."""
    if not answer or not answer.senses:
        return 0, 0
    right = {top.get(sense, sense) for sense in gold.senses}
    senses = [top.get(sense, sense) for sense in answer.senses]
    if rules == "all-words":
        return len(right & set(senses)) / len(set(senses)), 1
    weights = answer.weights or [1] * len(senses)
    scale = max(sum(weights), 1)  # A sum below 1 is a partial attempt.
    on_right = sum(weight for sense, weight in zip(senses, weights, strict=True) if sense in right)
    return on_right / scale, sum(weights) / scale


def pool(scores: list[tuple[float, float]]) -> Score:
    correct, attempted = map(math.fsum, zip(*scores, strict=True))
    return Score(correct, attempted, len(scores))


def pool_by(names: Iterable[str], scores: list[tuple[float, float]]) -> dict[str, Score]:
    groups = defaultdict(list)
    for name, instance_score in zip(names, scores, strict=True):
        groups[name].append(instance_score)
    return {name: pool(groups[name]) for name in sorted(groups) if name}


def word_of(gold: Entry) -> str:
    """An all-words key names no word, but its WordNet sense keys do."""
    if not gold.word and SENSE_KEY.fullmatch(gold.senses[0]):
        return ".".join(split_key(gold.senses[0]))
    return gold.word


def parts_of_speech(entries: list[Entry], words: list[str]) -> list[str]:
    """From the row or the item's name; otherwise the commonest among the word's sense keys."""
    votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for entry, word in zip(entries, words, strict=True):
        votes[word].update(split_key(key)[1] for key in filter(SENSE_KEY.fullmatch, entry.senses))
    of_word = {
        word: split_item(word)[1] or max(counts, key=counts.__getitem__, default="")
        for word, counts in votes.items()
    }
    return [entry.pos or of_word[word] for entry, word in zip(entries, words, strict=True)]


def read_sense_map(path: StrPath) -> dict[str, str]:
    """Each sense's top ancestor, from lines of ``sense [branching parent]…``."""
    top = {}
    for line, fields in read_key_file(path):
        if len(fields) % 2 == 0 or not all(count.isdigit() for count in fields[1::2]):
            raise InputError(
                f"{place(str(path), line)}: expected 'sense [count parent]…'. Is it a sense map?"
            )
        top[fields[0]] = fields[-1]
    # A table's senses are compared without regard to case.
    return {sense.casefold(): parent.casefold() for sense, parent in top.items()} | top


def sense_map_beside(gold: Any) -> Path:
    found = list(Path(gold).parent.glob("*sensemap")) if is_path(gold) else []
    if len(found) != 1:
        raise InputError("Coarse grain needs a sense map. Name one with --sense-map (sense_map=).")
    return found[0]
