"""Fits the bundled maps from definitions to sense vectors, with FASTWSD_DATA naming the corpora.

    python -m scripts.train_definitions base fast

One ridge takes a WordNet definition to the tagger's vector of its sense. Another stands in for the
tagger's head, on SemCor's contexts. No word of Senseval or of line/hard/serve is used.
"""

import os
import random
import re
import sys
from pathlib import Path

import numpy as np

import fastwsd
from benchmarks.accuracy import load
from fastwsd.corpora.wordnet import WordNet
from fastwsd.data.instance import split_item
from fastwsd.encoders import definitions, make_encoder
from fastwsd.methods.examples import rows_by_group
from fastwsd.tagger.head import run_head
from fastwsd.tagger.model_file import TaggerModel, load_model

DATA = Path(os.environ["FASTWSD_DATA"])
SENSES, CONTEXTS = 16_000, 5_000
SENSE_RIDGE, CONTEXT_RIDGE = 3, 300
HEADWORD_WEIGHT, SENTENCE_WEIGHT, BIAS_WEIGHT = 1 / 28, 2, 2.5
SHARPNESS = 1.2  # makes up for what the ridges shrink


def held_out_words() -> set[str]:
    corpora = ("senseval2", "senseval3", "line-hard-serve")
    return {split_item(one.word)[0] for name in corpora for one in load(name)[0]}


def defined_senses(model: TaggerModel, held_out: set[str]) -> list[tuple[int, str, str]]:
    """Sense, word and definition, for the commonest entries and in three styles."""
    lexicon, wordnet, draw = model.lexicon, WordNet(DATA / "wordnet"), random.Random(0).random
    entries = lexicon.sense_entries[lexicon.ambiguous_senses]
    commonness = np.full(entries.max() + 1, -9.0)
    np.maximum.at(commonness, entries, model.arrays["sense_biases"].astype(np.float32))
    found = []
    for entry in np.argsort(-commonness):
        if (lemma := lexicon.lemma(2 * entry)) in held_out or len(found) > SENSES:
            continue
        style, word = draw(), f"{lemma}.{lexicon.pos(2 * entry)}" if draw() < 0.7 else lemma
        for sense in lexicon.first_senses[entry] + np.arange(lexicon.sense_counts[entry]):
            text = wordnet.synset(lexicon.keys[sense]).definition
            if style < 0.45 and (synonyms := ", ".join(lexicon.synonyms(sense)[:3])):
                text = f"{synonyms}: {text}"
            elif style >= 0.8:
                text = " ".join(re.split("[;(]", text)[0].split()[:6]) or text
            found.append((sense, word, text))
    return found


def ridge(X: np.ndarray, Y: np.ndarray, strength: float) -> np.ndarray:
    return np.linalg.solve(X.T @ X + strength * np.eye(X.shape[1]), X.T @ Y)


def train(name: str, held_out: set[str]) -> None:
    model, encoder = load_model(name), make_encoder(name)
    head = {key: array.astype(np.float32) for key, array in model.part("head").items()}
    head |= {key: getattr(model.lexicon, key) for key in ("entry_pos", "entry_cases")}
    centre, scale = head["centre"], head["scale"]

    senses, words, texts = zip(*defined_senses(model, held_out), strict=True)
    sentences = definitions.sentence_vectors(definitions.sentence_encoder(encoder), texts)
    scales = np.append(HEADWORD_WEIGHT * scale, [SENTENCE_WEIGHT] * sentences.shape[1])
    whole = make_encoder(name, drop=False, topic=0)
    X = (
        np.hstack([whole.encode(map(definitions.headword, words, texts, strict=True)), sentences])
        * scales
    )
    rows = np.searchsorted(model.lexicon.ambiguous_senses, senses)
    Y = np.c_[model.senses.vectors(rows), model.senses.biases[rows]]
    # Only the differences between one word's senses matter.
    for _, own in rows_by_group(model.lexicon.sense_entries[list(senses)].astype(np.int64)):
        X[own], Y[own] = X[own] - X[own].mean(axis=0), Y[own] - Y[own].mean(axis=0)
    to_sense = SHARPNESS * scales[:, None] * ridge(X, Y, SENSE_RIDGE)

    uses = [one for one in fastwsd.read(DATA / "semcor") if one.word not in held_out]
    vectors = encoder.encode(random.Random(0).sample(uses, CONTEXTS))
    vectors = definitions.target_part(vectors, len(scale))
    plain = np.zeros((CONTEXTS, 5), int)  # a lower-case word among others
    contexts = run_head(head, vectors, plain, plain)[0]
    linear = ridge(np.c_[(vectors - centre) * scale, np.ones(CONTEXTS)], contexts, CONTEXT_RIDGE)
    slopes = scale[:, None] * linear[:-1]
    to_target = np.c_[np.r_[slopes, [linear[-1] - centre @ slopes]], np.zeros(len(scale) + 1)].T
    to_target[-1, -1] = BIAS_WEIGHT
    arrays = {"senses": to_sense.astype(np.float16), "targets": to_target.astype(np.float16)}
    np.savez_compressed(definitions.map_file(name), **arrays)


if __name__ == "__main__":
    for bundled in sys.argv[1:]:
        train(bundled, held_out_words())
