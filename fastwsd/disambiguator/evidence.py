"""A glossary as evidence: its entries are labelled rows, and its definitions give priors."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np

from fastwsd.data.glossary import Glossary
from fastwsd.data.instance import Instance, uncapitalise
from fastwsd.disambiguator.sense_index import SenseIndex
from fastwsd.encoders.base import Encoder
from fastwsd.encoders.definitions import (
    SenseVectors,
    headword,
    passage,
    sense_vectors,
    sentence_encoder,
    sentence_vectors,
)
from fastwsd.methods.examples import Examples, Floats, rows_by_group
from fastwsd.methods.ridge import softmax


class Entries(NamedTuple):
    """A glossary's definitions and examples as labelled instances."""

    texts: dict[str, dict[str, str]]  # the definitions of each word that has an entry
    instances: list[Instance]  # The definitions come first, in that order.

    @classmethod
    def of(cls, glossary: Glossary | None, words: Sequence[str]) -> Self:
        texts: dict[str, dict[str, str]] = {}
        definitions, examples = [], []
        for word in words:
            for sense, entry in glossary.entries_of(word).items() if glossary else ():
                if entry.definition:
                    texts.setdefault(word, {})[sense] = entry.definition
                    definitions.append(replace(headword(word, entry.definition), senses=(sense,)))
                for example in entry.examples:
                    texts.setdefault(word, {})
                    examples.append(replace(example, word=word, senses=(sense,)))
        return cls(texts, definitions + examples)


class Definitions:
    """What it takes to match new rows: `texts`, a row of `vectors` for each, and their encoder."""

    def __init__(
        self, texts: dict[str, dict[str, str]], vectors: SenseVectors, encoder: Encoder | None
    ) -> None:
        self.texts, self.vectors, self.sentence_encoder = texts, vectors, encoder
        ends = accumulate(map(len, texts.values()))
        self._places = {
            uncapitalise(word): (list(own), slice(end - len(own), end))
            for (word, own), end in zip(texts.items(), ends, strict=True)
        }

    def passages(self, instances: Sequence[Instance]) -> Floats:
        """Their sentence vectors, where there is a definition to compare them with."""
        vectors = np.zeros((len(instances), self.vectors.sentences.shape[1]), np.float32)
        places = (self._places.get(uncapitalise(one.word)) for one in instances)
        if rows := [row for row, place in enumerate(places) if place and place[0]]:
            texts = [passage(instances[row]) for row in rows]
            vectors[rows] = sentence_vectors(self.sentence_encoder, texts)
        return vectors

    def with_priors(self, examples: Examples, passages: Floats, index: SenseIndex) -> Examples:
        """A sense without a definition gets an even share, and the others divide the rest."""
        priors = np.zeros((len(examples.groups), index.columns), np.float32)
        for group, rows in rows_by_group(examples.groups):
            word = index.words[group]
            if place := self._places.get(uncapitalise(word)):
                (defined, own), senses = place, index.senses[word]
                priors[rows, : len(senses)] = 1 / len(senses)
                if defined:
                    vectors = SenseVectors._make(part[own] for part in self.vectors)
                    shares = softmax(vectors.match(examples.vectors[rows], passages[rows]))
                    columns = [senses.index(sense) for sense in defined]
                    priors[rows[:, None], columns] = shares * len(defined) / len(senses)
        return examples._replace(priors=priors)


class Evidence(NamedTuple):
    """Entries with their vectors."""

    definitions: Definitions
    entries: list[Instance]
    vectors: Floats
    passages: Floats

    @classmethod
    def encode(cls, entries: Entries, encoder: Encoder) -> Self | None:
        if not entries.instances:
            return None
        texts = [text for own in entries.texts.values() for text in own.values()]
        examples = entries.instances[len(texts) :]
        vectors = encoder.without_dropping().encode(entries.instances)
        sentences = sentence_encoder(encoder)
        passages = sentence_vectors(sentences, [*texts, *map(passage, examples)])
        senses = sense_vectors(encoder.settings, vectors[: len(texts)], passages[: len(texts)])
        return cls(
            Definitions(entries.texts, senses, sentences), entries.instances, vectors, passages
        )


def examples_of(
    instances: Sequence[Instance],
    vectors: Any,
    evidence: Evidence | None,
    passages: Floats | None = None,
) -> tuple[SenseIndex, Examples]:
    """The instances, and after them the entries."""
    if evidence is None:
        index = SenseIndex.of(instances)
        return index, index.examples(instances, vectors)
    if passages is None:
        passages = evidence.definitions.passages(instances)
    index = SenseIndex.of(everything := [*instances, *evidence.entries])
    vectors = np.concatenate([vectors, evidence.vectors]) if instances else evidence.vectors
    examples = index.examples(everything, vectors)
    examples = examples._replace(entries=np.arange(len(everything)) >= len(instances))
    passages = np.concatenate([passages, evidence.passages])
    return index, evidence.definitions.with_priors(examples, passages, index)
