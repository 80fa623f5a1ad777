"""Turns the bundled glossary's examples into a vector for each of its senses."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastwsd.data.glossary import Glossary
from fastwsd.data.instance import Instance, split_item
from fastwsd.data.sense_keys import WORDNET
from fastwsd.data.words.lemmas import inflections
from fastwsd.tagger.lexicon import Lexicon, pack_lines
from fastwsd.tagger.new_senses import NewSense
from fastwsd.tagger.quantized import Float32s, QuantizedVectors
from fastwsd.tagger.training.uses import Uses

RIDGE = 0.05
MOST_OLD_USES = 100  # Of a word, from the corpora.
# A logit is INVERSE_TEMPERATURE × (score - THRESHOLD), for scores that are fitted to 0 and 1.
INVERSE_TEMPERATURE, THRESHOLD = 12.0, 0.5


def examples_in(glossary: Glossary) -> list[Instance]:
    return [
        replace(example, word=word, senses=(sense,))
        for word in glossary.words
        for sense, entry in glossary.entries_of(word).items()
        for example in entry.examples
    ]


def fit_new_senses(
    glossary: Glossary, examples: Sequence[Instance], written: Uses, old: Uses, lexicon: Lexicon
) -> dict[str, NDArray[Any]]:
    """Each sense against the word's others, WordNet's included. `written` has the `examples`."""
    rows, old_rows = defaultdict(list), defaultdict(list)
    for row, example in enumerate(examples):
        rows[split_item(example.word)[0]].append(row)
    for row in np.random.default_rng(0).permutation(len(old.entries)).tolist():
        old_rows[lexicon.lemma(2 * old.entries[row])].append(row)
    senses: list[NewSense] = []
    forms: dict[str, tuple[int, int]] = {}
    weights, bounds = [], {}
    for lemma, own in rows.items():
        labels = [(examples[row].word, examples[row].senses[0]) for row in own]
        new = [label for label in dict.fromkeys(labels) if label[1] != WORDNET]
        X = np.r_[written.vectors[own], old.vectors[old_rows[lemma][:MOST_OLD_USES]]]
        Y = np.zeros((len(X), len(new)))
        Y[: len(own)] = [[label == sense for sense in new] for label in labels]
        weights.append(_ridge(X.astype(np.float64), Y))
        bounds[lemma] = len(senses), len(senses) + len(new)
        for word, name in new:
            pos = split_item(word)[1]
            senses.append(NewSense(lemma, pos, name, glossary.senses_of(word)[name]))
            forms |= dict.fromkeys(sorted(inflections(lemma, pos)), bounds[lemma])
        forms |= {
            examples[row].target.lower(): bounds[lemma] for row in own if not written.is_listed[row]
        }
    forms |= bounds  # "mining" is a word of its own before it is a form of "mine".
    logits = INVERSE_TEMPERATURE * np.concatenate(weights)
    vectors = QuantizedVectors.of(logits[:, :-1], logits[:, -1] - INVERSE_TEMPERATURE * THRESHOLD)
    return {
        **vectors._asdict(),
        "forms": pack_lines(forms),
        "form_senses": np.array([*forms.values()], np.int32),
        "senses": pack_lines(map("\t".join, senses)),
    }


def _ridge(X: Any, Y: Any) -> Float32s:
    """A row of weights for each column of `Y`, with a free bias last."""
    centre, shares = X.mean(axis=0), Y.mean(axis=0)
    X = X - centre
    weights = np.linalg.solve(X @ X.T + RIDGE * X.shape[1] * np.eye(len(X)), Y - shares).T @ X
    return np.c_[weights, shares - weights @ centre].astype(np.float32)
