"""Everything that learns: an adapter on the frozen encoder, the head, and the sense vectors."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize

from fastwsd.encoders.transformer.network import EncoderNetwork
from fastwsd.tagger.batch import SubwordTokenizer, stack_spans
from fastwsd.tagger.head import KINDS, SHAPES, WRITTEN_CASES, run_head
from fastwsd.tagger.lexicon import Lexicon
from fastwsd.tagger.model_file import quantize_adapter
from fastwsd.tagger.recipe import Recipe
from fastwsd.tagger.training.examples import UNKNOWN, TrainingExample
from fastwsd.tagger.training.operations import Trainable
from fastwsd.tagger.training.senses import Descriptions, SenseNetwork
from fastwsd.tagger.words import Case

EXAMPLES_AT_ONCE = 200_000  # Sorted by length together. More would only take more memory.


class Batch(NamedTuple):
    lengths: list[int]
    ids: Tensor
    numbers: Tensor  # Each span's place among those of all the examples.
    pieces: Tensor  # Those of each span's first word, then of its last.
    bags: Tensor  # Where each of those words begins in `pieces`.
    shapes: Tensor
    readings: Tensor
    columns: Tensor  # The right reading of each span.
    presumed: Tensor  # Whether a span is taken to have a sense, rather than taught to.
    ambiguous: Tensor  # The spans with a sense to choose.
    candidates: Tensor  # All the senses of their entries, as places in `Lexicon.ambiguous_senses`.
    answers: Tensor  # The right sense of each ambiguous span, as a place in `candidates`.

    def to(self, device: str | torch.device) -> Self:
        return type(self)(self.lengths, *(part.to(device, non_blocking=True) for part in self[1:]))

    def span_vectors(self, encoder: EncoderNetwork) -> Tensor:
        """Pooled as the encoder pools its targets."""
        states = encoder(self.ids, self.lengths, self.pieces).float()
        places = torch.arange(len(self.pieces), device=states.device)
        means = torch.stack([functional.embedding_bag(places, s, self.bags) for s in states])
        return functional.normalize(means, dim=2).mean(0).unflatten(0, (-1, 2)).mean(1)


def make_batches(
    examples: Iterable[TrainingExample], tokenizer: SubwordTokenizer, lexicon: Lexicon, size: int
) -> Iterator[Batch]:
    """Passages of one length go together, because attention runs once for each length."""
    remaining, done = iter(examples), 0
    while chunk := list(islice(remaining, EXAMPLES_AT_ONCE)):
        spelt = tokenizer.spell([example.passage.forms for example in chunk])
        lengths = np.array([len(ids) for ids, _ in spelt])
        order = np.argsort(lengths, kind="stable")
        cuts = np.flatnonzero(np.diff(lengths[order].cumsum() // size)) + 1
        bounds = done + np.cumsum([0, *(len(example.senses) for example in chunk)])
        done = bounds[-1]
        for part in np.split(order, cuts):
            numbers = np.concatenate([np.arange(bounds[n], bounds[n + 1]) for n in part])
            yield _batch([chunk[n] for n in part], [spelt[n] for n in part], numbers, lexicon)


def _batch(
    examples: list[TrainingExample], spelt: list[tuple[Any, Any]], numbers: Any, lexicon: Lexicon
) -> Batch:
    spans = stack_spans([example.passage for example in examples])
    lengths = [len(ids) for ids, _ in spelt]
    bounds = [
        np.add(found, at) for (_, found), at in zip(spelt, np.cumsum([0, *lengths]), strict=False)
    ]
    starts = np.concatenate([b[:-1] for b in bounds])[spans.words.ravel()]
    sizes = np.concatenate([b[1:] for b in bounds])[spans.words.ravel()] - starts
    bags = sizes.cumsum() - sizes
    senses = np.concatenate([example.senses for example in examples])
    entries = lexicon.sense_entries[senses]
    ambiguous = np.flatnonzero((senses != UNKNOWN) & (lexicon.sense_counts[entries] > 1))
    candidates = np.flatnonzero(
        np.isin(lexicon.sense_entries[lexicon.ambiguous_senses], entries[ambiguous])
    )
    # Or every "on" and "has" in a text that looks like WordNet's examples would get a sense.
    presumed = np.repeat(
        [one.is_partial for one in examples], [len(one.senses) for one in examples]
    )
    presumed &= (senses != UNKNOWN) & (lexicon.sense_cases[senses] == Case.LOWER)
    presumed &= spans.words[:, 0] == spans.words[:, 1]
    arrays = (
        np.concatenate([ids for ids, _ in spelt]),
        numbers,
        np.arange(sizes.sum()) + (starts - bags).repeat(sizes),
        bags,
        spans.shapes,
        spans.readings,
        np.concatenate([example.columns for example in examples]),
        presumed,
        ambiguous,
        candidates,
        np.searchsorted(lexicon.ambiguous_senses[candidates], senses[ambiguous]),
    )
    return Batch(lengths, *map(torch.from_numpy, arrays))


class LowRank(nn.Module):
    """Adds a product of two thin matrices to a frozen weight (LoRA)."""

    def __init__(self, linear: nn.Linear, rank: int) -> None:
        super().__init__()
        self.up = nn.Parameter(torch.zeros(linear.out_features, rank))
        self.down = nn.Parameter(torch.randn(rank, linear.in_features) / linear.in_features**0.5)

    def forward(self, weight: Tensor) -> Tensor:
        return torch.addmm(weight, self.up, self.down)


class Head(Trainable):
    def __init__(self, lexicon: Lexicon, width: int, hidden: int, dimensions: int) -> None:
        fixed = {
            "centre": torch.zeros(width),
            "scale": torch.ones(width),
            "sharpness": torch.ones(1),
        }
        super().__init__(
            {name: shape for name, shape in SHAPES.items() if name not in fixed},
            width=width,
            hidden=hidden,
            outputs=KINDS + dimensions,
            readings=2 * len(lexicon.entry_pos),
        )
        for name, tensor in fixed.items():
            self.register_buffer(name, tensor)
        for name in ("entry_pos", "entry_cases"):
            self.register_buffer(
                name, torch.tensor(getattr(lexicon, name)).long(), persistent=False
            )

    def forward(self, vectors: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        return run_head(self.weights, vectors, batch.shapes, batch.readings, self.ops)


class ContextNetwork(nn.Module):
    """The side that reads text."""

    def __init__(self, encoder: EncoderNetwork, lexicon: Lexicon, recipe: Recipe) -> None:
        super().__init__()
        self.encoder = deepcopy(encoder).cpu().requires_grad_(False)
        linears = {n: m for n, m in self.encoder.named_modules() if isinstance(m, nn.Linear)}
        self.adapters = {n: LowRank(m, recipe.rank) for n, m in linears.items() if recipe.rank}
        for name, adapter in self.adapters.items():
            parametrize.register_parametrization(linears[name], "weight", adapter, unsafe=True)
        self.head = Head(lexicon, encoder.width, recipe.hidden, recipe.dimensions)

    def stored(self) -> dict[str, NDArray[Any]]:
        arrays = {f"head/{name}": array for name, array in self.head.stored().items()}
        for name, adapter in self.adapters.items():
            arrays |= quantize_adapter(
                name, *(w.numpy(force=True) for w in (adapter.up, adapter.down))
            )
        return arrays


class TrainingNetwork(ContextNetwork):
    entries: Tensor
    written: Tensor

    def __init__(
        self, encoder: EncoderNetwork, lexicon: Lexicon, descriptions: Descriptions, recipe: Recipe
    ) -> None:
        super().__init__(encoder, lexicon, recipe)
        self.senses = SenseNetwork(descriptions, recipe.dimensions)
        self.register_buffer(
            "entries", torch.tensor(lexicon.sense_entries[lexicon.ambiguous_senses])
        )
        self.register_buffer(
            "written", torch.tensor(lexicon.sense_cases[lexicon.ambiguous_senses]).long()
        )

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The logits of each span's readings, and of each ambiguous span's senses."""
        contexts, readings = self.head(batch.span_vectors(self.encoder), batch)
        no_sense = readings[:, :1].masked_fill(batch.presumed[:, None], -torch.inf)
        readings = torch.cat([no_sense, readings[:, 1:]], dim=1)
        senses = (contexts[batch.ambiguous] @ self.senses(batch.candidates).T).float()
        cases = functional.one_hot(batch.shapes[batch.ambiguous, 0], len(Case)).float()
        written = functional.one_hot(self.written[batch.candidates], WRITTEN_CASES).float()
        senses = senses + cases @ self.head.weights["sense_case_biases"] @ written.T
        entries = self.entries[batch.candidates]
        return readings, senses.masked_fill(entries[batch.answers, None] != entries, -torch.inf)
