"""The trained networks: predicting, saving and loading."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastwsd._utils.archive import (
    NETWORKS,
    check_model_path,
    open_model,
    typed,
    write_model,
)
from fastwsd._utils.array_checks import check_shapes
from fastwsd._utils.files import StrPath
from fastwsd.corpora.wordnet import WordNet
from fastwsd.data.instance import Instance, Prediction, split_item
from fastwsd.data.parts_of_speech import wordnet_pos
from fastwsd.data.reading import read
from fastwsd.data.sense_keys import SENSE_KEY, split_key
from fastwsd.data.words.matcher import Matcher
from fastwsd.disambiguator.saving import checked_sense_counts
from fastwsd.encoders import Encoder
from fastwsd.encoders.saved import check_settings, saved_encoder
from fastwsd.errors import InputError
from fastwsd.methods.network import Network


def highly_ambiguous_words(
    wordnet: WordNet | None = None, min_senses: int = 10
) -> dict[str, list[str]]:
    """The lemmas that have `min_senses` or more, with their sense keys."""
    senses = (wordnet or WordNet()).keys_by_lemma()
    return {lemma: keys for lemma, keys in sorted(senses.items()) if len(keys) >= min_senses}


def wordnet_entry(instance: Instance) -> tuple[str, str]:
    lemma, pos = split_item(instance.word)
    return "_".join(lemma.lower().split()), wordnet_pos(pos or instance.pos)


class WordNetworks:
    """A small network for each highly ambiguous word (Bhadane et al.), else the first sense.

    Get one from `WordNetworks.load` or `fastwsd.word_networks.training.train_networks`.
    One network serves all of a lemma's parts of speech. Where an instance's is known, it only
    chooses among those senses.

    Attributes
    ----------
    senses : mapping
        Each lemma that has a network, with its senses.
    seen : bool array of shape (lemmas, most senses)
        Whether each sense had a training example.
    min_score : float
        A network's answer with a lower score is left empty.
    """

    def __init__(
        self,
        encoder: Encoder,
        network: Network,
        senses: Mapping[str, Sequence[str]],
        seen: np.ndarray,
        min_score: float = 0,
    ) -> None:
        self.encoder, self.network, self.senses = encoder, network, senses
        self.seen = seen  # by word and sense: whether it had a training example
        self.min_score = min_score
        self._numbers = {lemma: number for number, lemma in enumerate(senses)}

    def predict(self, *sources: Any) -> list[Prediction]:
        """A prediction for each instance.

        Parameters
        ----------
        *sources
            Whatever `fastwsd.read` takes: paths, frames, or lists of rows or of instances.

        Returns
        -------
        list of Prediction
            Its ``source`` is "propagated" for a network, and "fallback" for the first sense.
        """
        instances = read(*sources)
        words = [wordnet_entry(one) for one in instances]
        allowed = {word: self._allowed(*word) for word in set(words)}
        rows = [row for row, word in enumerate(words) if allowed[word].any()]
        answers = {}
        if rows:
            X = self.encoder.encode([replace(instances[row], word=words[row][0]) for row in rows])
            scores = self.network.predict_proba(X, [self._numbers[words[row][0]] for row in rows])
            for row, own in zip(rows, scores * [allowed[words[row]] for row in rows], strict=True):
                guess = self.senses[words[row][0]][own.argmax()]
                score = float(own.max() / own.sum())
                sense = guess if score >= self.min_score else ""
                answers[row] = Prediction(sense, guess, score, "propagated")
        return [answers.get(row) or self._back_off(*word) for row, word in enumerate(words)]

    def answer(self, sentence: str) -> list[tuple[Instance, Prediction]]:
        """The senses of the words in a sentence that have a network, in their order.

        Parameters
        ----------
        sentence : str

        Returns
        -------
        list of (Instance, Prediction)
        """
        longest_last = sorted(
            self._matcher.find(sentence), key=lambda one: (len(one.word), one.word)
        )
        spans = {(start, end): lemma for lemma, start, end in longest_last}
        found = [Instance(spans[span], sentence, *span) for span in sorted(spans)]
        return list(zip(found, self.predict(found), strict=True)) if found else []

    def save(self, path: StrPath, *, force: bool = False) -> None:
        """Write one file with the weights, senses and encoder's settings.

        Parameters
        ----------
        path : path
            Replaced whole or not at all.
        force : bool
            Replace the file even if it is no earlier model.
        """
        check_model_path(path, NETWORKS, force=force)
        header = {"encoder": self.encoder.settings, "senses": self.senses}
        write_model(path, NETWORKS, header, self.network.arrays() | {"seen_senses": self.seen})

    @classmethod
    def load(cls, path: StrPath, *, min_score: float = 0, **options: Any) -> Self:
        """Read saved networks.

        Parameters
        ----------
        path : path
            Written by `save` or ``fastwsd train networks``.
        min_score : float
            A network's answer with a lower score is left empty.
        **options
            For the encoder, such as `device`.

        Returns
        -------
        WordNetworks
        """
        if not 0 <= min_score <= 1:
            raise InputError(f"The lowest score must be from 0 to 1, not {min_score!r}.")
        with open_model(path, NETWORKS) as (header, arrays):
            check_settings(header["encoder"])
            senses = typed(header["senses"], dict[str, list[str]])
            sizes = check_shapes(arrays, {"seen_senses": "bool words columns"}, words=len(senses))
            network = Network.from_arrays(
                arrays, checked_sense_counts(senses), columns=sizes["columns"]
            )
        encoder = saved_encoder(path, header["encoder"], **options)
        return cls(encoder, network, senses, arrays["seen_senses"], min_score)

    def _allowed(self, lemma: str, pos: str) -> np.ndarray:
        """The senses that the lemma's network has seen in this part of speech."""
        allowed = np.zeros(self.seen.shape[1], bool)
        if lemma in self.senses:
            fits = [_has_pos(sense, pos) for sense in self.senses[lemma]]
            allowed[: len(fits)] = self.seen[self._numbers[lemma], : len(fits)] & fits
        return allowed

    def _back_off(self, lemma: str, pos: str) -> Prediction:
        for sense in self._wordnet.get(lemma, ()):
            if _has_pos(sense, pos):
                return Prediction(sense, sense, None, "fallback")
        return Prediction("", "", None, "none")

    @cached_property
    def _wordnet(self) -> dict[str, list[str]]:
        """Empty for networks with senses of their own."""
        uses_wordnet = any(SENSE_KEY.fullmatch(own[0]) for own in self.senses.values())
        return WordNet().keys_by_lemma() if uses_wordnet else {}

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(list(self.senses))


def _has_pos(sense: str, pos: str) -> bool:
    is_known = pos and SENSE_KEY.fullmatch(sense)
    return not is_known or split_key(sense)[1] == pos
