"""The answers for a list of instances, and what they say about each word."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from fastwsd._utils.files import StrPath
from fastwsd.data.instance import Instance, Prediction
from fastwsd.data.labels import DOUBTED_FLAG, FAR_FLAG, ONE_SENSE_FLAG
from fastwsd.data.output import write
from fastwsd.data.output_rows import to_rows
from fastwsd.data.sheets import ENCODER_COLUMN
from fastwsd.data.tabular import Tabular
from fastwsd.disambiguator.sense_index import rows_by_word
from fastwsd.graph.groups import Indices
from fastwsd.methods.accuracy import Estimate, estimate
from fastwsd.methods.examples import Flags, Floats
from fastwsd.methods.novelty import FAR

FLAG_COLUMN = "sense_flag"
LEFT_EMPTY = "left empty"
DOUBTED_SCORE = 0.7  # of another sense, found without the row's label
DOUBTED_LABELS = 3  # Of a sense with fewer, a held-out label says little.


class WordSummary(NamedTuple):
    """What is known of one word's answers. A figure is None where nothing supports it.

    Attributes
    ----------
    accuracy, low, high : float or None
        The estimated share of its unlabelled rows whose guess is right, and a 90% interval.
    far : int
        The rows far from every label.
    mean_score : float or None
        Of the predicted rows.
    cross_validated : float or None
        The accuracy on the labels. It is far too low for the other rows if the labels were chosen.
    """

    rows: int
    labels: int
    senses: tuple[str, ...]
    accuracy: float | None
    far: int
    mean_score: float | None
    low: float | None
    high: float | None
    cross_validated: float | None

    def describe_accuracy(self) -> str:
        if self.accuracy is not None and self.low is not None and self.high is not None:
            return str(Estimate(self.accuracy, self.low, self.high))
        if self.cross_validated is not None:
            return f"all labelled; {self.cross_validated:.0%} cross-validated"
        return "all labelled" if self.labels == self.rows else "no labels"


@dataclass(frozen=True, eq=False)
class Results(Tabular):
    """A row for each instance.

    Attributes
    ----------
    instances : list of Instance
    senses : dict
        Each word's labelled or defined senses, in the order of the columns of `probabilities`.
    encoded : array-like
        The encoder's vectors, for the rows of the words in `senses` only. See `vectors`.
    probabilities : array of shape (n, C)
        A row sums to less than 1: the rest is the chance of a sense that nobody labelled. For a
        `given` row they are found without its own label.
    best : array of shape (n,)
        The column of the best guess, or -1 where there is none.
    reached : bool array of shape (n,)
        False where the guess is only the word's most frequent sense.
    remoteness : array of shape (n,)
        The distance to the nearest other labelled row, over the word's usual distance.
    given : bool array of shape (n,)
        The rows whose labels were learnt from.
    taught : list of Instance
        The instances as they were learnt from, with a labeller's answers as labels.
    from_glossary : bool array of shape (n,)
        The rows whose guess is a sense that the glossary has and nobody labelled.
    encoder : str
        The name that the output records, if the encoder has one.
    calibrated : callable or None
        Gives the default method's `probabilities`, if these are another method's.
    """

    instances: Sequence[Instance] = field(repr=False)
    senses: Mapping[str, tuple[str, ...]] = field(repr=False)
    encoded: Any = field(repr=False)
    probabilities: Floats
    best: Indices
    reached: Flags
    remoteness: Floats
    given: Flags
    taught: Sequence[Instance] = field(repr=False)
    from_glossary: Flags
    min_score: float
    encoder: str
    calibrated: Callable[[], Floats] | None = field(default=None, repr=False)

    @property
    def vectors(self) -> Floats:
        """A new array of the encoder's vectors. A word without labels has zeros."""
        vectors = np.zeros((len(self.instances), self.encoded.shape[1]), np.float32)
        vectors[np.array([i.word in self.senses for i in self.instances], bool)] = self.encoded
        return vectors

    @cached_property
    def guesses(self) -> list[str]:
        """Each row's best guess, held out for a given row; empty where there is none."""
        pairs = zip(self.instances, self.best.tolist(), strict=True)
        return [self.senses[instance.word][best] if best >= 0 else "" for instance, best in pairs]

    @cached_property
    def scores(self) -> Floats:
        """The probability of each guess."""
        return self.probabilities[np.arange(len(self.best)), self.best]

    @cached_property
    def far(self) -> Flags:
        """The rows far from every label, which may have a sense that nobody labelled."""
        return (self.remoteness > FAR) & ~self.given

    @cached_property
    def doubted(self) -> Flags:
        """The given labels that the other labels contradict."""
        labelled = compress(self.taught, self.given)
        counts = Counter((i.word, sense) for i in labelled for sense in i.senses)
        doubted = self.given & (self.scores >= DOUBTED_SCORE)
        for row in np.flatnonzero(doubted).tolist():
            word, senses = self.taught[row].word, self.taught[row].senses
            is_common = all(counts[word, sense] >= DOUBTED_LABELS for sense in senses)
            doubted[row] = is_common and self.guesses[row] not in senses
        return doubted

    @cached_property
    def predictions(self) -> list[Prediction]:
        """The output's columns. A given row keeps its label, with a score of 1."""
        predictions = []
        scores = np.minimum(self.scores.astype(float).round(4), 0.9999).tolist()
        cases = [~self.reached, self.from_glossary]
        sources = np.select(cases, ["fallback", "glossary"], "propagated").tolist()
        rows = zip(self.guesses, scores, self.given, sources, strict=True)
        for row, (guess, score, is_given, source) in enumerate(rows):
            if is_given and (senses := self.instances[row].senses):
                predictions.append(Prediction(senses[0], senses[0], 1.0, "given"))
            elif is_given:
                answer = self.taught[row].senses[0]
                predictions.append(Prediction(answer, answer, None, "labeller"))
            elif guess:
                sense = guess if score >= self.min_score else ""
                predictions.append(Prediction(sense, guess, score, source))
            else:
                predictions.append(Prediction("", "", None, "none"))
        return predictions

    @cached_property
    def flags(self) -> list[str]:
        """Why a row deserves a look, or an empty string."""
        has_one_sense = [len(self.senses.get(i.word, ())) == 1 for i in self.instances]
        is_open = np.array([not instance.senses for instance in self.taught], bool)
        reasons = [self.doubted, is_open & self.far, is_open & np.array(has_one_sense, bool)]
        return np.select(reasons, [DOUBTED_FLAG, FAR_FLAG, ONE_SENSE_FLAG], "").tolist()

    @property
    def doubts(self) -> Counter[str]:
        """How many rows have each flag, and how many are `LEFT_EMPTY` for their low score."""
        rows = zip(self.instances, self.predictions, strict=True)
        empty = sum(bool(p.predicted) and not p.sense and not i.senses for i, p in rows)
        return Counter(filter(None, self.flags)) + Counter({LEFT_EMPTY: empty})

    @cached_property
    def words(self) -> dict[str, WordSummary]:
        rows = rows_by_word(self.instances)
        return {word: self._summarise(word, own) for word, own in rows.items()}

    @cached_property
    def calibrated_probabilities(self) -> Floats:
        """The default method's, by which estimates are made whatever the method."""
        return self.probabilities if self.calibrated is None else self.calibrated()

    @cached_property
    def _chances(self) -> Floats:
        return self.calibrated_probabilities[np.arange(len(self.best)), self.best]

    def _summarise(self, word: str, rows: Indices) -> WordSummary:
        senses, given = self.senses.get(word, ()), rows[self.given[rows]]
        hits = np.array([self.guesses[row] in self.taught[row].senses for row in given], bool)
        is_telling = 1 < len(senses) < len(given) - 1 and (self.best[given] >= 0).all()
        predicted = rows[~self.given[rows] & (self.best[rows] >= 0)]
        accuracy = low = high = None
        if len(given) and len(predicted):
            accuracy, low, high = estimate(
                self._chances[predicted],
                self.remoteness[predicted],
                hits,
                self.remoteness[given],
                len(senses),
                len(predicted),
            )
        return WordSummary(
            len(rows),
            len(given),
            senses,
            accuracy,
            far=int(self.far[rows].sum()),
            mean_score=float(self.scores[predicted].mean()) if len(predicted) else None,
            low=low,
            high=high,
            cross_validated=float(hits.mean()) if is_telling else None,
        )

    @property
    def columns(self) -> dict[str, list[str]]:
        """What the output table has beside the predictions."""
        recorded = {ENCODER_COLUMN: [self.encoder] * len(self.instances)} if self.encoder else {}
        return {FLAG_COLUMN: self.flags} | recorded

    def to_rows(self) -> list[dict[str, Any]]:
        """The output table. ``pandas.DataFrame`` takes it as it is."""
        return to_rows(self.instances, self.predictions, self.columns)

    def write(self, path: StrPath | None = None, *, force: bool = False) -> None:
        """Write the output table, as `fastwsd.write` does."""
        write(self.instances, path, self.predictions, columns=self.columns, force=force)
