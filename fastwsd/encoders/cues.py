"""Binary cue-word features, after Bhadane et al.: is this cue in the context, or not?"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastwsd._utils.files import StrPath
from fastwsd.data.instance import Instance, split_item, uncapitalise
from fastwsd.encoders.base import Encoder
from fastwsd.encoders.contexts import tokenize, unit_rows, windows
from fastwsd.encoders.vector_files import WordVectors
from fastwsd.errors import InputError
from fastwsd.graph.vectors import Vectors

WINDOW = 50
NEAR = 2  # Tokens this close are cues in their place as well: "+1 up" beside "up".


class CueEncoder(Encoder):
    """Gives each word its own list of cues, and each instance a 1 for those in its context.

    A column means another cue for each word. Cues are lower-case tokens within 50 of the target.

    Parameters
    ----------
    n_cues : int
        The most that a word gets.
    vectors : path, optional
        Word vectors. With them, the cues are the context words nearest to the word by cosine.
        Without, they are the most frequent, and a token within 2 of the target also counts
        together with its place.
    cues : mapping, optional
        Each word's cues, in place of fitting. Other words are still fitted.
    """

    def __init__(
        self,
        *,
        n_cues: int = 500,
        vectors: StrPath | None = None,
        cues: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        if not isinstance(n_cues, int) or n_cues < 1:
            raise InputError(f"n_cues={n_cues!r}: give a number of cue words, 1 or more.")
        self.n_cues, self.vectors = n_cues, vectors
        self._given = {uncapitalise(word): list(own) for word, own in (cues or {}).items()}
        self.cues, self.needs_fit = self._given, cues is None

    @property
    def settings(self) -> dict[str, Any]:
        """The keyword arguments that rebuild this encoder with its cues, as JSON."""
        cues = None if self.needs_fit else self.cues
        return {"model": "cues", "n_cues": self.n_cues, "cues": cues}

    def fitted_to(self, instances: Sequence[Instance]) -> Self:
        """Choose each word's cues from its labelled contexts, or from all if it has no label."""
        names, contexts = _candidates(instances)
        vectors = WordVectors(self.vectors) if self.vectors else None
        fitted = copy(self)
        fitted.cues, fitted.needs_fit = dict(self._given), False
        for word, rows in _rows_by_word(instances).items():
            if word in self._given:
                continue
            labelled = [row for row in rows if instances[row].senses] or rows
            seen, counts = np.unique(contexts[labelled], return_counts=True)
            candidates = [names[place] for place in seen if place]
            merit = _closeness(word, candidates, vectors) if vectors else counts[seen > 0]
            best = np.argsort(-merit, kind="stable")[: self.n_cues]
            fitted.cues[word] = [candidates[rank] for rank in best if merit[rank] > 0]
        return fitted

    def encode(self, instances: Iterable[Instance]) -> Vectors:
        """Return the features, shaped (n_instances, most cues). Fits first if it must."""
        instances = list(instances)
        if self.needs_fit:
            self.cues, self.needs_fit = self.fitted_to(instances).cues, False
        names, contexts = _candidates(instances)
        places = {name: place for place, name in enumerate(names)}
        width = max([1, *map(len, self.cues.values())])
        features = np.zeros((len(instances), width), np.float32)
        column_of = np.full(len(names), -1)
        for word, rows in _rows_by_word(instances).items():
            own = [places.get(cue, 0) for cue in self.cues.get(word, ())]
            column_of[own], column_of[0] = np.arange(len(own)), -1
            columns = column_of[contexts[rows]]
            features[np.array(rows)[np.nonzero(columns >= 0)[0]], columns[columns >= 0]] = 1
            column_of[own] = -1
        return features


def _candidates(instances: Sequence[Instance]) -> tuple[list[str], NDArray[np.intp]]:
    """Every possible cue, and for each instance the places of its own (0: none), once each."""
    names, left, right = windows(instances, WINDOW, str.lower)
    words, columns = names.copy(), [np.sort(np.hstack([left, right]), axis=1)]
    columns[0][:, 1:][np.diff(columns[0], axis=1) == 0] = 0
    for distance in range(1, NEAR + 1):
        for sign, side in ("-", left), ("+", right):
            seen, places = np.unique(side[:, distance - 1], return_inverse=True)
            columns.append(len(names) + places[:, None])
            names += [f"{sign}{distance} {words[place]}" for place in seen]
    return names, np.hstack(columns)


def _closeness(word: str, candidates: list[str], vectors: WordVectors) -> Vectors:
    """Above 0 for the candidates that have a vector, and larger for those nearer to `word`."""
    plain = ["" if " " in candidate else candidate for candidate in candidates]
    table = unit_rows(vectors.look_up(plain))
    target = unit_rows(vectors.look_up(tokenize(split_item(word)[0])).sum(axis=0, keepdims=True))
    return (2 + table @ target[0]) * table.any(axis=1)


def _rows_by_word(instances: Sequence[Instance]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, instance in enumerate(instances):
        rows[uncapitalise(instance.word)].append(row)
    return rows
