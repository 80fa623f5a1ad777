"""A fitted model on plain strings: finds its words, and gives each use a sense."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from fastwsd.data.instance import Instance, Prediction
from fastwsd.data.words.passages import cut_passage
from fastwsd.data.words.search import Search
from fastwsd.errors import InputError

TEXTS_AT_ONCE = USES_AT_ONCE = 512

Predict = Callable[[list[Instance]], list[Prediction]]


class Use(NamedTuple):
    """One occurrence of a fitted word.

    Attributes
    ----------
    text : str
        As it stands in the original, at ``[start:end]``.
    word : str
        As it was fitted.
    sense : str
        Empty if the score is below the model's `min_score`.
    score : float
    """

    text: str
    start: int
    end: int
    word: str
    sense: str
    score: float


def uses_in(texts: Iterable[str], search: Search, predict: Predict) -> Iterator[list[Use]]:
    """The uses in each text. The texts are read only a little ahead of the answers."""
    waiting: list[list[tuple[str, int, int, str]]] = []
    instances: list[Instance] = []

    def finish() -> Iterator[list[Use]]:
        answers = iter(predict(instances) if instances else ())
        for places in waiting:
            pairs = zip(places, answers, strict=False)
            yield [Use(*place, answer.sense, answer.score or 0.0) for place, answer in pairs]
        waiting.clear()
        instances.clear()

    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"Expected a text, but got {text!r:.60}. Give strings only.")
        waiting.append(places := [])
        for word, start, end in search.occurrences(text, search.languages_of(text)):
            before, target, after = cut_passage(text, start, end)  # as `find` and `predict` do
            places.append((text[start:end], start, end, word))
            instances.append(
                Instance(word, before + target + after, len(before), len(before + target))
            )
        if len(instances) >= USES_AT_ONCE or len(waiting) >= TEXTS_AT_ONCE:
            yield from finish()
    yield from finish()
