"""Builds a vector for every ambiguous sense, seen in training or not."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fastwsd.data.instance import Instance
from fastwsd.encoders import TransformerEncoder
from fastwsd.tagger.head import DROPOUT
from fastwsd.tagger.training.glosses import Glosses

DEFINITION_CHARACTERS = 240
ANCESTORS, RELATIVES = 4, 12
LEXICOGRAPHER_FILES = 45
HIDDEN = 1024
FORGETTING = 0.3
SENSES_AT_ONCE = 8192


class Descriptions(NamedTuple):
    """What WordNet says of each of `Lexicon.ambiguous_senses`."""

    features: Tensor  # Vectors of the lemma before its definition, and of the glosses around it.
    synsets: Tensor
    files: Tensor
    neighbors: Tensor  # Synsets: the ancestors, then other relatives.
    weights: Tensor


def describe(
    glosses: Glosses, encoder: TransformerEncoder, gloss_encoder: TransformerEncoder
) -> Descriptions:
    lexicon = glosses.lexicon
    synsets = lexicon.synsets[lexicon.ambiguous_senses].astype(np.int64)
    neighbors, weights = (table[synsets] for table in neighbors_of(glosses))
    meanings = gloss_vectors(glosses, gloss_encoder)
    headwords = headword_vectors(glosses, encoder, lexicon.ambiguous_senses)
    around = [
        functional.embedding_bag(
            neighbors[:, part], meanings, per_sample_weights=weights[:, part], mode="sum"
        )
        for part in (slice(ANCESTORS), slice(ANCESTORS, None))
    ]
    features = torch.cat([headwords, meanings[synsets], *around], dim=1)
    files = torch.tensor([synset.lexicographer_file for synset in glosses.synsets])[synsets]
    return Descriptions(features.half(), torch.from_numpy(synsets), files, neighbors, weights)


def gloss_vectors(glosses: Glosses, gloss_encoder: TransformerEncoder) -> Tensor:
    """One for each synset."""
    texts = [
        f"{', '.join(s.lemmas[:4])}: {s.definition[:DEFINITION_CHARACTERS]}".replace("_", " ")
        for s in glosses.synsets
    ]
    return _standard(gloss_encoder, [Instance("", text, 0, len(text)) for text in texts])


def headword_vectors(
    glosses: Glosses, encoder: TransformerEncoder, senses: Iterable[int]
) -> Tensor:
    """Of each sense's lemma, where it stands before its synonyms and its definition."""
    lexicon, headwords = glosses.lexicon, []
    for sense in senses:
        lemma = lexicon.keys[sense].partition("%")[0].replace("_", " ")
        others = "".join(f", {word}" for word in lexicon.synonyms(sense)[:3])
        lead = {"1": "the ", "2": "to "}.get(lexicon.keys[sense][len(lemma) + 1], " ")
        definition = glosses.synsets[lexicon.synsets[sense]].definition[:DEFINITION_CHARACTERS]
        text = f"{lead}{lemma}{others}: {definition}"
        headwords.append(Instance("", text, len(lead), len(lead + lemma)))
    return _standard(encoder, headwords)


def _standard(encoder: TransformerEncoder, instances: list[Instance]) -> Tensor:
    vectors = torch.from_numpy(encoder.encode(instances))
    return (vectors - vectors.mean(0)) / vectors.std(0).clamp(min=1e-6)


def neighbors_of(glosses: Glosses) -> tuple[Tensor, Tensor]:
    """Ancestors count less with distance, and relatives less the more there are."""
    neighbors = np.zeros((len(glosses.synsets), ANCESTORS + RELATIVES), np.int64)
    weights = np.zeros(neighbors.shape, np.float32)
    for number, links in enumerate(glosses.links):
        above = glosses.ancestors(number)[:ANCESTORS]
        neighbors[number, : len(above)] = above
        weights[number, : len(above)] = [0.7**level for level in range(1, len(above) + 1)]
        # Hyponyms come last, since there may be hundreds.
        ordered = sorted(links, key=lambda link: link[0][0] == "~")
        relatives = list(dict.fromkeys(to for _, to in ordered if to not in above))[:RELATIVES]
        places = slice(ANCESTORS, ANCESTORS + len(relatives))
        neighbors[number, places], weights[number, places] = (
            relatives,
            max(1, len(relatives)) ** -0.7,
        )
    return torch.from_numpy(neighbors), torch.from_numpy(weights)


class SenseNetwork(nn.Module):
    """A projection of a sense's description, plus what training taught it and its neighbours.

    The memories of neighbours carry evidence over WordNet's graph to senses that have none.
    """

    def __init__(self, descriptions: Descriptions, dimensions: int) -> None:
        super().__init__()
        count, width = descriptions.features.shape
        synsets = 1 + int(max(descriptions.synsets.max(), descriptions.neighbors.max()))
        self.descriptions = descriptions
        self.dropout = nn.Dropout(DROPOUT)
        self.direct = nn.Linear(width, dimensions, bias=False)
        self.expand = nn.Linear(width, HIDDEN)
        self.contract = nn.Linear(HIDDEN, dimensions, bias=False)
        self.files = nn.Parameter(torch.zeros(LEXICOGRAPHER_FILES, HIDDEN))
        self.sense_memories = nn.Parameter(torch.zeros(count, dimensions))
        self.synset_memories = nn.Parameter(torch.zeros(synsets, dimensions))

    def forward(self, candidates: Tensor) -> Tensor:
        features, synsets, files, neighbors, weights = (
            part[candidates] for part in self.descriptions
        )
        x = self.dropout(features.float())
        file = functional.one_hot(files, LEXICOGRAPHER_FILES).float() @ self.files
        described = self.direct(x) + self.contract(
            self.dropout(functional.gelu(self.expand(x) + file))
        )
        # Forgetting a sense now and then makes the rest fit to stand in for unseen ones.
        kept = torch.ones_like(weights[:, :1]).bernoulli_(1 - FORGETTING * self.training)
        shared = functional.embedding_bag(
            torch.cat([synsets[:, None], neighbors], dim=1),
            self.synset_memories,
            per_sample_weights=torch.cat([kept, weights], dim=1),
            mode="sum",
        )
        own = functional.embedding(candidates, self.sense_memories)
        return (described + shared + kept * own) / own.shape[1] ** 0.5
