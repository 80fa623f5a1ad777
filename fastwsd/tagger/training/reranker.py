"""Fits the reranker to fully tagged text, over a finished encoder and head."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from fastwsd._utils.array_checks import Arrays
from fastwsd._utils.progress import progress
from fastwsd.data.sentences import NO_SENSE, Sentence
from fastwsd.encoders.threads import torch_threads
from fastwsd.tagger.batch import NO_READING, Joint, SpanBatch, stack_spans
from fastwsd.tagger.recipe import Recipe
from fastwsd.tagger.reranker import (
    LOST,
    OUTCOMES,
    SENSELESS,
    SHAPES,
    WON,
    RerankerFeatures,
    look_up,
    rerank,
)
from fastwsd.tagger.scoring import Scorer, divide
from fastwsd.tagger.training.examples import UNKNOWN, ExampleMaker, TrainingExample
from fastwsd.tagger.training.fitting import rise_and_fall
from fastwsd.tagger.training.operations import Trainable

LEAST_JUDGED = 0.8  # Of a text's tokens.
MOST_TOKENS = 500_000
PASSAGES_AT_ONCE = 256
FOLDS = 20
EPOCHS, BATCH_SPANS = 2, 512
LEARNING_RATE, WEIGHT_DECAY = 3e-3, 0.05


def fully_tagged(texts: Iterable[Sentence]) -> Iterator[Sentence]:
    """The first texts that judge nearly every word, and say which have no sense."""
    total = 0
    for text in texts:
        judged = [token.pos for token in text.tokens if token.pos]
        if NO_SENSE in judged and len(judged) >= LEAST_JUDGED * len(text.tokens):
            yield text
            total += len(text.tokens)
        if total >= MOST_TOKENS:
            return


def fit_reranker(scorer: Scorer, texts: list[Sentence], recipe: Recipe) -> tuple[Arrays, Arrays]:
    """The reranker's weights and its tallies; none if the texts teach nothing."""
    maker = ExampleMaker(scorer.lexicon, recipe.seed)
    by_text = [list(maker.examples([text])) for text in texts]
    examples = [example for found in by_text for example in found]
    if not examples:
        return {}, {}
    spans = stack_spans([example.passage for example in examples])
    columns = np.concatenate([example.columns for example in examples])
    owners = np.repeat(np.arange(len(examples)), [len(example.columns) for example in examples])
    folds = np.repeat(np.arange(len(texts)) % FOLDS, [*map(len, by_text)])[owners]
    tallies, outcomes = tally(spans, columns, folds, 2 * len(scorer.lexicon.entry_pos))

    stride = -(-len(examples) // recipe.reader_passages)
    kept = owners % stride == 0
    with torch_threads(1), torch.random.fork_rng([]):
        clues = _examine(scorer, examples[::stride], spans.readings.shape[1])
        torch.manual_seed(recipe.seed)
        log_outcomes = torch.from_numpy(outcomes[kept]).float().log1p()
        reranker = _fit(clues, log_outcomes, torch.from_numpy(columns[kept]))
    return reranker.stored(), {"tallies": tallies.astype(np.float16)}


def tally(
    spans: SpanBatch, columns: NDArray[np.int64], folds: NDArray[np.int64], size: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each reading's outcomes in all, and for each span those outside its own fold.

    A span must not see its own answer, or the reranker would trust rare counts blindly.
    """
    answers = columns[:, None] - 1
    outcome = np.where(np.arange(spans.readings.shape[1]) == answers, WON, LOST)
    cells = len(OUTCOMES) * spans.readings + np.where(answers < 0, SENSELESS, outcome)
    is_counted = (columns != UNKNOWN) & (spans.joints != Joint.SPLIT)

    def count(rows: NDArray[np.bool_]) -> NDArray[np.int64]:
        found = cells[(rows & is_counted)[:, None] & (spans.readings != NO_READING)]
        return np.bincount(found, minlength=size * len(OUTCOMES)).reshape(size, -1)

    total, readings = count(is_counted), spans.readings
    outcomes = look_up(total, readings)
    for rows in (folds == fold for fold in np.unique(folds)):
        outcomes[rows] -= look_up(count(rows), readings[rows])
    return total, outcomes


def _examine(
    scorer: Scorer, examples: list[TrainingExample], most_readings: int
) -> RerankerFeatures:
    parts = []
    with progress("Encoding for the reranker", len(examples)) as advance:
        for low in range(0, len(examples), PASSAGES_AT_ONCE):
            group = [example.passage for example in examples[low : low + PASSAGES_AT_ONCE]]
            vectors = scorer.encode(group)
            for spans in divide(stack_spans(group, most_readings)):
                _, clues = scorer.examine(vectors, spans)
                ends, logits = clues.ends.astype(np.float16), clues.logits.astype(np.float32)
                parts.append(clues._replace(ends=ends, logits=logits))
            advance(len(group))
    return RerankerFeatures(
        *(torch.from_numpy(np.concatenate(p)) for p in zip(*parts, strict=True))
    )


def _fit(clues: RerankerFeatures, log_outcomes: Tensor, columns: Tensor) -> Trainable:
    reranker = Trainable(SHAPES, ends=2 * clues.ends.shape[2])
    nn.init.normal_(reranker.get_parameter("traits"), std=1 / 16)
    for name, parameter in reranker.named_parameters():
        if name.startswith("by_"):  # Untrained, it changes nothing.
            nn.init.zeros_(parameter)
    order = torch.cat([torch.randperm(len(columns)) for _ in range(EPOCHS)])
    batches = order[columns[order] != UNKNOWN].split(BATCH_SPANS)
    optimizer = torch.optim.AdamW(
        reranker.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, rise_and_fall(len(batches)))
    for rows in batches:
        some = RerankerFeatures(*(part[rows] for part in clues))
        some = some._replace(ends=some.ends.float())
        logits = rerank(reranker.weights, some, log_outcomes[rows], reranker.ops)
        optimizer.zero_grad()
        functional.cross_entropy(logits, columns[rows]).backward()
        optimizer.step()
        schedule.step()
    return reranker
