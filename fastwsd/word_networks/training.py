"""Trains Bhadane et al.'s networks on a 6:2:2 split of each word's instances."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from fastwsd._utils.files import StrPath
from fastwsd.corpora.all_words import read_sentences
from fastwsd.corpora.scoring import Score, score
from fastwsd.data.instance import Instance
from fastwsd.data.sense_keys import SENSE_KEY
from fastwsd.encoders import Encoder
from fastwsd.errors import InputError
from fastwsd.methods.examples import Examples, label_matrix
from fastwsd.methods.network import Network
from fastwsd.word_networks.model import WordNetworks, highly_ambiguous_words, wordnet_entry

TRAINING, VALIDATION, TEST = range(3)
SPLIT = (TRAINING, TEST, TRAINING, VALIDATION, TRAINING)  # dealt in turn


class Split(NamedTuple):
    senses: dict[str, list[str]]  # by lemma
    instances: list[Instance]
    part_of: np.ndarray

    def part(self, *parts: int) -> list[Instance]:
        return [self.instances[row] for row in np.flatnonzero(np.isin(self.part_of, parts))]


class Trained(NamedTuple):
    networks: WordNetworks
    split: Split
    examples: Examples  # of the training and validation parts


def split_corpora(corpora: Iterable[StrPath], *, min_senses: int = 10, seed: int = 0) -> Split:
    """Stream the corpora, and keep the instances of the highly ambiguous words.

    Every word is kept in a corpus whose senses are not WordNet's, such as line/hard/serve.
    """
    ambiguous = cache(lambda: highly_ambiguous_words(min_senses=min_senses))
    by_lemma = defaultdict(list)
    for sentence in (
        sentence for corpus in corpora for sentence in read_sentences(corpus, keys=True)
    ):
        for one in sentence.instances():
            lemma = wordnet_entry(one)[0]
            if one.senses and (
                not SENSE_KEY.fullmatch(one.senses[0])
                or all(sense in ambiguous().get(lemma, ()) for sense in one.senses)
            ):
                by_lemma[lemma].append(one)
    if not by_lemma:
        raise InputError(f"No labelled word has {min_senses} senses. Name another corpus.")
    random, senses, instances, parts = np.random.default_rng(seed), {}, [], []
    for lemma, own in sorted(by_lemma.items()):
        seen = sorted({sense for one in own for sense in one.senses})
        listed = ambiguous()[lemma] if any(map(SENSE_KEY.fullmatch, seen)) else []
        senses[lemma] = list(dict.fromkeys(listed + seen))
        instances += [own[place] for place in random.permutation(len(own))]
        parts.append(np.resize(SPLIT, len(own)))
    return Split(senses, instances, np.concatenate(parts))


def encode_split(split: Split, encoder: Encoder) -> tuple[Examples, np.ndarray, Encoder]:
    """The training and the validation rows, which are the latter, and the fitted encoder."""
    numbers = {lemma: number for number, lemma in enumerate(split.senses)}
    used = [replace(i, word=wordnet_entry(i)[0]) for i in split.part(TRAINING, VALIDATION)]
    is_validation = split.part_of[split.part_of != TEST] == VALIDATION
    encoder = encoder.fitted_to([used[row] for row in np.flatnonzero(~is_validation)])
    labels = label_matrix([[split.senses[i.word].index(s) for s in i.senses] for i in used])
    labels = np.pad(labels, ((0, 0), (0, max(map(len, split.senses.values())) - labels.shape[1])))
    groups = np.array([numbers[one.word] for one in used])
    return Examples(encoder.encode(used), labels, groups, groups), is_validation, encoder


def train_networks(split: Split, encoder: Encoder, network: Network) -> Trained:
    """Train on six tenths, and stop each word early by another two."""
    examples, is_validation, encoder = encode_split(split, encoder)
    n_senses = [len(senses) for senses in split.senses.values()]
    network.fit(*examples[:3], validation=is_validation, n_senses=n_senses)
    seen = examples._replace(labels=examples.labels * ~is_validation[:, None]).label_counts() > 0
    return Trained(WordNetworks(encoder, network, split.senses, seen), split, examples)


def held_out_scores(trained: Trained) -> dict[str, Score]:
    """The networks' and the most frequent sense's, on the last two tenths."""
    if not (test := trained.split.part(TEST)):
        return {}
    return {
        "networks": score(test, trained.networks.predict(test)),
        "most frequent sense": score(test, most_frequent(trained.split.part(TRAINING), test)),
    }


def most_frequent(training: Sequence[Instance], test: Sequence[Instance]) -> list[str]:
    """Each instance's commonest sense in its part of speech, or else in any."""
    counts: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for one in training:
        word = wordnet_entry(one)
        counts[word].update(one.senses)
        counts[word[:1]].update(one.senses)
    return [
        (counts[word] or counts[word[:1]]).most_common(1)[0][0] for word in map(wordnet_entry, test)
    ]
