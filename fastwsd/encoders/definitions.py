"""Vectors of definitions, and how well a use matches each of them.

Two scores add up. Fine senses need the first: the use's vector against a sense vector, which a
linear map makes of the definition. Topical senses need the second: the cosine of the sentence
vectors of the passage and of the definition.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastwsd.data.instance import Instance, split_item
from fastwsd.encoders.base import Encoder
from fastwsd.encoders.contexts import unit_rows
from fastwsd.encoders.presets import ENGLISH_SENTENCES, MULTILINGUAL_SENTENCES, PRESETS
from fastwsd.encoders.transformer import topics
from fastwsd.encoders.transformer.adapters import bundled_file
from fastwsd.graph.vectors import Vectors

LEADS = {"n": "the ", "v": "to "}
DEFINITION_CHARACTERS = 240
PASSAGE_CHARACTERS = 150  # on each side of the target
PER_SQUARED_COSINE = 28  # Low cosines are mostly noise, and squaring them damps it.


class SenseVectors(NamedTuple):
    """A row for each definition. A part that the encoder lacks has no columns."""

    targets: Vectors  # for the encoder's vector of a use
    biases: Vectors
    sentences: Vectors

    def match(self, vectors: Vectors, passages: Vectors) -> Vectors:
        """Logits of shape (uses, definitions)."""
        fine = target_part(vectors, self.targets.shape[1]) @ self.targets.T + self.biases
        return fine + PER_SQUARED_COSINE * np.square((passages @ self.sentences.T).clip(0))


def headword(word: str, definition: str) -> Instance:
    """The definition as a use of its word, as a dictionary would print it."""
    lemma, pos = split_item(word)
    lead, lemma = LEADS.get(pos, " "), lemma.replace("_", " ")
    text = f"{lead}{lemma}: {definition[:DEFINITION_CHARACTERS]}"
    return Instance(word, text, len(lead), len(lead + lemma))


def passage(use: Instance) -> str:
    """A sentence is read whole, so that its uses share one pass."""
    if len(use.text) <= 3 * PASSAGE_CHARACTERS:
        return use.text
    return use.text[max(0, use.start - PASSAGE_CHARACTERS) : use.end + PASSAGE_CHARACTERS]


def sentence_encoder(encoder: Encoder) -> Encoder | None:
    """The one that goes with an encoder that has a short name."""
    settings = encoder.settings
    if settings.get("model") == PRESETS["multilingual"]["model"]:
        return encoder.alongside(MULTILINGUAL_SENTENCES)
    return encoder.alongside(ENGLISH_SENTENCES) if "adapter" in settings else None


def sentence_vectors(encoder: Encoder | None, texts: Sequence[str]) -> Vectors:
    if encoder is None:
        return np.zeros((len(texts), 0), np.float32)
    return encoder.encode(Instance("", text, 0, len(text)) for text in texts)


def sense_vectors(
    settings: Mapping[str, Any], headwords: Vectors, sentences: Vectors
) -> SenseVectors:
    """From the definitions' vectors by the encoder of these settings, and as sentences."""
    name = tagger_of(settings)
    can_find_target = settings.get("topic") or not settings.get("pos")
    if not (name and can_find_target):
        return SenseVectors(headwords[:, :0], np.zeros(len(headwords), np.float32), sentences)
    with np.load(map_file(name)) as archive:
        to_sense, to_target = (archive[key].astype(np.float32) for key in ("senses", "targets"))
    features = np.hstack([target_part(headwords, to_target.shape[1] - 1), sentences])
    mapped = features @ to_sense @ to_target
    return SenseVectors(mapped[:, :-1], mapped[:, -1], sentences)


def tagger_of(settings: Mapping[str, Any]) -> str:
    """The bundled tagger whose vectors an encoder of these settings gives, if any."""
    name = settings.get("adapter", "").partition("@")[0]
    return name if name and settings["layers"] == [*PRESETS[name]["layers"]] else ""


def map_file(name: str) -> Path:
    return bundled_file(f"{name}-definitions")


def target_part(vectors: Vectors, width: int) -> Vectors:
    """Without any tags before it and topic after it."""
    end = max(width, vectors.shape[1] - min(width, topics.WIDTH))
    return unit_rows(vectors[:, end - width : end].copy())
