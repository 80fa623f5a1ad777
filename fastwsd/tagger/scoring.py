"""Runs the encoder and the small networks on the matches of some passages."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastwsd.encoders.threads import worker_pool
from fastwsd.encoders.transformer import batches
from fastwsd.encoders.transformer.passages import Passage, TargetSpan
from fastwsd.encoders.transformer.runtime import Runtime
from fastwsd.errors import ModelError
from fastwsd.methods.batches import one_blas_thread
from fastwsd.tagger.batch import MatchedPassage, SpanBatch, SubwordTokenizer
from fastwsd.tagger.coverage import meanings_of
from fastwsd.tagger.head import run_head, standardised
from fastwsd.tagger.model_file import TaggerModel
from fastwsd.tagger.operations import NUMPY, Weights, sigmoid
from fastwsd.tagger.quantized import Float32s
from fastwsd.tagger.reranker import RerankerFeatures, look_up, rerank

SPANS_AT_ONCE = 256  # Larger arrays leave the caches, and holes in the heap.


class SpanScores(NamedTuple):
    """A row for each span."""

    contexts: Float32s
    meanings: Float32s  # No columns, if the tagger has no model of coverage.
    worth: Float32s  # The probability of having a sense.
    readings: Float32s  # Given that, the probability of each reading.


class Scorer:
    """Computes in float64: float32 rounds a row by its place, and so by its neighbours' texts."""

    def __init__(self, model: TaggerModel, runtime: Runtime) -> None:
        self.lexicon, self.runtime = model.lexicon, runtime
        tables = {name: getattr(self.lexicon, name) for name in ("entry_pos", "entry_cases")}
        self.head = {**_widened(model.part("head")), **tables}
        self.reranker, self.coverage = (_widened(model.part(n)) for n in ("reader", "coverage"))
        self.tokenizer = SubwordTokenizer(runtime.splitter)
        self.tallies = model.arrays.get("tallies")
        if len(self.head["centre"]) != runtime.network.width:
            raise ModelError(
                "The tagger is damaged, or its weights do not fit its encoder. Copy it again."
            )

    def score(self, vectors: Float32s, spans: SpanBatch) -> SpanScores:
        score_some, parts = partial(self._score_some, vectors), divide(spans)
        with one_blas_thread(), worker_pool(min(self.runtime.threads, len(parts))) as pool:
            scored = list(pool.map(score_some, parts))
        return SpanScores(*map(np.concatenate, zip(*scored, strict=True)))

    def encode(self, group: Sequence[MatchedPassage]) -> Float32s:
        """A row for each word, filled where a match begins or ends, or the passage wants one."""
        spelt = self.tokenizer.spell([passage.forms for passage in group])
        inputs, total = [], 0
        for passage, (ids, bounds) in zip(group, spelt, strict=True):
            ends = (*(match[:2] for match in passage.matches), *passage.wanted)
            words = sorted({word for pair in ends for word in pair})
            targets = [TargetSpan(total + n, bounds[n], bounds[n + 1]) for n in words]
            inputs.append(Passage(ids, targets))
            total += len(passage.forms)
        vectors = np.zeros((total, self.runtime.network.width), np.float32)
        for rows, found in batches.run(self.runtime.network, inputs, self.runtime.threads):
            if not np.isfinite(found).all():
                raise ModelError(
                    "The encoder gave infinite or NaN vectors. Use precision 'float32'."
                )
            vectors[rows] = found
        return vectors

    def examine(self, vectors: Float32s, spans: SpanBatch) -> tuple[Any, RerankerFeatures]:
        """The head's contexts, and the reranker's clues."""
        ends = vectors[spans.words]
        contexts, logits = run_head(self.head, ends.mean(1), spans.shapes, spans.readings)
        ends = standardised(self.head, ends)
        return contexts, RerankerFeatures.gather(spans, ends, logits, self.lexicon)

    def _score_some(self, vectors: Float32s, spans: SpanBatch) -> list[Float32s]:
        contexts, clues = self.examine(vectors, spans)
        logits = clues.logits
        if self.reranker:
            logits = rerank(self.reranker, clues, np.log1p(look_up(self.tallies, spans.readings)))
        meanings = (
            meanings_of(self.coverage, clues.ends.mean(1)) if self.coverage else logits[:, :0]
        )
        total = NUMPY.log_sum_exp(logits[:, 1:])
        worth, readings = sigmoid(total - logits[:, 0]), np.exp(logits[:, 1:] - total[:, None])
        return [part.astype(np.float32) for part in (contexts, meanings, worth, readings)]


def divide(spans: SpanBatch) -> list[SpanBatch]:
    starts = range(0, len(spans.words), SPANS_AT_ONCE)
    return [SpanBatch(*(part[low : low + SPANS_AT_ONCE] for part in spans)) for low in starts]


def _widened(arrays: Weights) -> Weights:
    return {name: a.astype(np.float64) for name, a in arrays.items() if a.dtype.kind == "f"}
