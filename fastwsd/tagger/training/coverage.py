"""Learns where a use and a synset lie in one space, over a finished encoder."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from fastwsd.encoders import TransformerEncoder
from fastwsd.tagger.coverage import SHAPES, Coverage, meanings_of
from fastwsd.tagger.head import DROPOUT
from fastwsd.tagger.lexicon import Lexicon
from fastwsd.tagger.quantized import Float32s, QuantizedVectors
from fastwsd.tagger.training.examples import UNKNOWN
from fastwsd.tagger.training.fitting import descend
from fastwsd.tagger.training.glosses import Glosses
from fastwsd.tagger.training.operations import Trainable
from fastwsd.tagger.training.senses import (
    FORGETTING,
    SENSES_AT_ONCE,
    gloss_vectors,
    neighbors_of,
)
from fastwsd.tagger.training.uses import CorpusUses, Uses, Written

DIMENSIONS, HIDDEN, SYNSET_HIDDEN = 64, 128, 128
INVERSE_TEMPERATURE = 16.0
EPOCHS, BATCH_USES = 3, 512
LISTED_WEIGHT = 3.0
WRITTEN_REPEATS = 3
UNLISTED_SHARE = 0.06  # Of the words of today's text.


def describe_synsets(glosses: Glosses, gloss_encoder: TransformerEncoder) -> Tensor:
    """The vector of each one's gloss, and of the glosses around it."""
    own, (neighbors, weights) = gloss_vectors(glosses, gloss_encoder), neighbors_of(glosses)
    around = functional.embedding_bag(neighbors, own, per_sample_weights=weights, mode="sum")
    return torch.cat([own, around / 2], dim=1).half()


class CoverageNetwork(nn.Module):
    descriptions: Tensor

    def __init__(self, descriptions: Tensor, width: int) -> None:
        super().__init__()
        layers = {name: shape for name, shape in SHAPES.items() if "." in name}
        self.uses = Trainable(layers, width=width, meaning=DIMENSIONS + 1, meaning_hidden=HIDDEN)
        self.register_buffer("descriptions", descriptions)
        self.described = nn.Sequential(
            nn.Dropout(DROPOUT),
            nn.Linear(descriptions.shape[1], SYNSET_HIDDEN),
            nn.GELU(),
            nn.Dropout(DROPOUT),
            nn.Linear(SYNSET_HIDDEN, DIMENSIONS + 1),
        )
        self.memories = nn.Parameter(torch.zeros(len(descriptions), DIMENSIONS))

    def synsets(self, numbers: Tensor) -> tuple[Tensor, Tensor]:
        """Their vectors and biases."""
        output = self.described(self.descriptions[numbers].float()).float()
        kept = torch.ones_like(output[:, :1]).bernoulli_(1 - FORGETTING * self.training)
        vectors = output[:, :-1] + kept * functional.embedding(numbers, self.memories)
        return INVERSE_TEMPERATURE * functional.normalize(vectors), output[:, -1]

    def loss(self, uses: Uses, lexicon: Lexicon) -> Tensor:
        """A use should be nearest to its meaning, and fit its entry well only if it is listed."""
        own, owners, _ = lexicon.senses_of(uses.entries)
        known = np.flatnonzero(uses.senses != UNKNOWN)
        synsets, places = np.unique(
            lexicon.synsets[np.r_[own, uses.senses[known]]], return_inverse=True
        )
        arrays = uses.vectors, uses.is_listed, synsets, owners, known, *np.split(places, [len(own)])
        x, is_listed, numbers, rows, meant, columns, answers = (
            torch.from_numpy(array).to(self.memories.device) for array in arrays
        )
        meanings = meanings_of(self.uses.weights, x.float(), self.uses.ops)
        vectors, biases = self.synsets(numbers)
        with torch.autocast(x.device.type, enabled=False):
            products = meanings[:, :-1] @ vectors.T
        is_own = torch.zeros_like(products, dtype=torch.bool)
        is_own[rows, columns] = True
        best = (products + biases).where(is_own, -torch.inf).amax(1)
        logits = best + meanings[:, -1] - INVERSE_TEMPERATURE / 2
        listed = functional.binary_cross_entropy_with_logits(logits, is_listed.float())
        nearest = functional.cross_entropy(products[meant], answers, reduction="sum") / len(x)
        return nearest + LISTED_WEIGHT * listed


def learn_coverage(
    corpus: CorpusUses,
    words: Written,
    expressions: Written,
    descriptions: Tensor,
    lexicon: Lexicon,
    device: str,
) -> dict[str, NDArray[Any]]:
    """The arrays for the model file. Words that training never saw calibrate it."""
    taught = [corpus.tagged, corpus.substituted]
    for written in words, expressions:
        taught += WRITTEN_REPEATS * [written.targets.take(~written.is_held_back)]
        taught.append(written.around.take(~written.is_beside_held_back))
    held_back = [
        words.targets.take(words.is_held_back),
        words.around.take(words.is_beside_held_back),
    ]
    held_back.append(corpus.held_back.take(slice(None, None, 4)))
    uses, tests = (Uses.joined(parts) for parts in (taught, held_back))
    arrays = fit_coverage(uses.take(uses.entries != UNKNOWN), descriptions, lexicon, device)
    listed = calibrate_coverage(arrays, tests.take(tests.entries != UNKNOWN), lexicon)
    return arrays | {"listed": listed}


def fit_coverage(
    uses: Uses, descriptions: Tensor, lexicon: Lexicon, device: str
) -> dict[str, NDArray[Any]]:
    network = CoverageNetwork(descriptions, uses.vectors.shape[1]).to(device)
    order = torch.cat([torch.randperm(len(uses.entries)) for _ in range(EPOCHS)])
    steps = [rows.numpy() for rows in order.split(BATCH_USES)]
    descend(network, steps, lambda rows: network.loss(uses.take(rows), lexicon), "Coverage")
    with torch.no_grad():
        parts = map(
            network.synsets, torch.arange(len(descriptions), device=device).split(SENSES_AT_ONCE)
        )
        vectors, biases = (torch.cat(part).cpu().numpy() for part in zip(*parts, strict=True))
    return network.uses.stored() | QuantizedVectors.of(vectors, biases)._asdict()


def features_of(arrays: dict[str, NDArray[Any]], uses: Uses, lexicon: Lexicon) -> Float32s:
    """What `Coverage.listed` weighs."""
    coverage = Coverage.of({"listed": np.zeros(0)} | arrays, lexicon)
    meanings = meanings_of(arrays, uses.vectors.astype(np.float32))
    return coverage.features(uses.entries, meanings)


def calibrate_coverage(arrays: dict[str, NDArray[Any]], held_back: Uses, lexicon: Lexicon) -> Any:
    """The array `listed`."""
    from sklearn.linear_model import LogisticRegression

    is_listed, features = held_back.is_listed, features_of(arrays, held_back, lexicon)
    model = LogisticRegression(class_weight="balanced").fit(features[:, :-1], is_listed)
    prior = np.log((1 - UNLISTED_SHARE) / UNLISTED_SHARE)
    return np.r_[model.coef_[0], model.intercept_ + prior].astype(np.float16)
