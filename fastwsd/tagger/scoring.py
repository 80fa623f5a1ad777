"""Runs the encoder, the head and the reranker on the matches of some passages."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fastwsd.encoders.threads import torch_threads, worker_pool
from fastwsd.encoders.transformer import batches, passages
from fastwsd.encoders.transformer.runtime import Runtime
from fastwsd.errors import ModelError
from fastwsd.tagger.batch import MatchedPassage, SpanBatch, SubwordTokenizer
from fastwsd.tagger.head import Head
from fastwsd.tagger.model_file import Float32s, TaggerModel
from fastwsd.tagger.reranker import Reranker, RerankerFeatures, look_up

SPANS_AT_ONCE = 256  # Larger arrays leave the caches, and holes in the heap.
Module = TypeVar("Module", bound=nn.Module)


class Scorer:
    """Computes in float64: float32 rounds a row by its place, and so by its neighbours' texts."""

    def __init__(self, model: TaggerModel, runtime: Runtime) -> None:
        self.lexicon, self.runtime, width = model.lexicon, runtime, runtime.network.width
        sizes = (model.about["recipe"][name] for name in ("hidden", "dimensions"))
        with torch.random.fork_rng([]), torch_threads(1):
            self.head = _load(Head(self.lexicon, width, *sizes), model.head())
            self.reranker = _load(Reranker(width), model.reranker()) if model.reranker() else None
        self.tallies = (
            torch.from_numpy(model.arrays["tallies"]) if self.reranker else torch.empty(0)
        )

    def score(self, vectors: Float32s, spans: SpanBatch) -> tuple[Float32s, Float32s, Float32s]:
        """Each span's context, its probability of having a sense, and then of each reading."""
        score_some, parts = partial(self._score_some, vectors), divide(spans)
        with worker_pool(min(self.runtime.threads, len(parts))) as pool:
            scored = list(pool.map(score_some, parts))
        contexts, worth, readings = map(np.concatenate, zip(*scored, strict=True))
        return contexts, worth, readings

    def encode(self, group: Sequence[MatchedPassage]) -> Float32s:
        """A row for each word, filled where a match begins or ends, or the passage wants one."""
        texts, wanted, total = [], [], 0
        for passage in group:
            parts, whole = defaultdict(list), (0, len(passage.forms))
            ends = [match[:2] for match in passage.matches]
            for word in sorted({word for pair in (*ends, *passage.wanted) for word in pair}):
                parts[passage.apart.get(word, whole)].append(word)
            for (low, high), words in parts.items():
                texts.append(passage.forms[low:high])
                wanted.append([(total + word, word - low) for word in words])
            total += len(passage.forms)
        spelt = SubwordTokenizer(self.runtime.splitter).spell(texts)
        inputs = [
            passages.Passage(
                ids, [passages.TargetSpan(row, *bounds[n : n + 2]) for row, n in places]
            )
            for (ids, bounds), places in zip(spelt, wanted, strict=True)
        ]
        vectors = np.zeros((total, self.runtime.network.width), np.float32)
        for rows, found in batches.run(self.runtime.network, inputs, self.runtime.threads):
            if not np.isfinite(found).all():
                raise ModelError(
                    "The encoder gave infinite or NaN vectors. Use precision 'float32'."
                )
            vectors[rows] = found
        return vectors

    def examine(self, vectors: Float32s, spans: SpanBatch) -> tuple[Tensor, RerankerFeatures]:
        """The head's contexts, and the reranker's clues."""
        arrays = vectors[spans.words], spans.shapes, spans.readings
        ends, shapes, readings = map(torch.from_numpy, arrays)
        contexts, logits = self.head(ends.mean(1), shapes, readings)
        ends = (ends - self.head.centre) * self.head.scale
        return contexts, RerankerFeatures.gather(spans, ends, logits, self.lexicon)

    @torch.inference_mode()
    def _score_some(self, vectors: Float32s, spans: SpanBatch) -> list[Float32s]:
        contexts, clues = self.examine(vectors, spans)
        logits = clues.logits
        if self.reranker:
            logits = self.reranker(clues, look_up(self.tallies, clues.readings))
        worth = (logits[:, 1:].logsumexp(1) - logits[:, 0]).sigmoid()
        return [part.float().numpy() for part in (contexts, worth, logits[:, 1:].softmax(1))]


def divide(spans: SpanBatch) -> list[SpanBatch]:
    starts = range(0, len(spans.words), SPANS_AT_ONCE)
    return [SpanBatch(*(part[low : low + SPANS_AT_ONCE] for part in spans)) for low in starts]


def _load(module: Module, weights: dict[str, NDArray[Any]]) -> Module:
    tensors = {name: torch.from_numpy(array.astype(np.float64)) for name, array in weights.items()}
    try:
        module.load_state_dict(tensors, assign=True)
    except RuntimeError as error:
        raise ModelError(
            "The tagger's file is damaged, or its weights do not fit its encoder. Copy it again."
        ) from error
    return module.eval()
