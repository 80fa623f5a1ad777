"""Trains the LSTM encoder to predict each word of plain text from the words around it."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from fastwsd._utils.archive import LSTM, check_model_path
from fastwsd._utils.files import StrPath
from fastwsd._utils.progress import progress
from fastwsd.data.options import ReadOptions
from fastwsd.encoders.lstm import FIRST_WORD, UNKNOWN, WINDOW, ContextNetwork
from fastwsd.encoders.threads import torch_threads
from fastwsd.encoders.training.text import check_counts, token_file
from fastwsd.errors import InputError
from fastwsd.graph.threads import thread_count

logger = logging.getLogger(__name__)

RUN_TOKENS = 2 * WINDOW
BATCH_RUNS = 32
LEARNING_RATE = 0.006
COMMON = 1e-3  # A word with a larger share of the text is predicted less often, as in Word2Vec.


def train_lstm(
    sources: Sequence[StrPath],
    output: StrPath,
    *,
    dimensions: int = 128,
    epochs: int = 1,
    vocabulary: int = 20_000,
    tokens: int | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    force: bool = False,
) -> list[float]:
    """Train on the sources that `train_vectors` takes, save, and return each epoch's mean loss."""
    check_counts(dimensions=dimensions, epochs=epochs, vocabulary=vocabulary, tokens=tokens)
    check_model_path(output, LSTM, force=force)
    with (
        token_file(sources, output, tokens, ReadOptions(encoding, columns)) as text,
        torch_threads(thread_count(n_jobs)),
        torch.random.fork_rng(devices=[]),
    ):
        counts = Counter(word for line in _lines(text) for word in line)
        if counts.total() < RUN_TOKENS * BATCH_RUNS:
            raise InputError(f"The LSTM needs {RUN_TOKENS * BATCH_RUNS:,} tokens. Give more text.")
        words, frequencies = zip(*counts.most_common(vocabulary), strict=True)
        chances = np.r_[[0] * FIRST_WORD, np.sqrt(COMMON * counts.total() / np.array(frequencies))]
        torch.manual_seed(seed)
        network = ContextNetwork(list(words), dimensions)
        losses = _train(network, _runs(text, words), torch.tensor(chances), epochs)
    network.save(output)
    return losses


def _lines(text: Path) -> Iterator[list[str]]:
    with text.open(encoding="utf-8") as lines:
        yield from map(str.split, lines)


def _runs(text: Path, words: Sequence[str]) -> np.ndarray:
    """The text as rows of token numbers, mapped from a file beside it."""
    numbers = {word: number for number, word in enumerate(words, FIRST_WORD)}
    with text.with_suffix(".int32").open("w+b") as file:
        for line in _lines(text):
            file.write(np.array([numbers.get(word, UNKNOWN) for word in line], np.int32).tobytes())
        return np.memmap(file, np.int32, "r", shape=(file.tell() // 4 // RUN_TOKENS, RUN_TOKENS))


def _train(network: ContextNetwork, runs: np.ndarray, chances: Tensor, epochs: int) -> list[float]:
    answers = nn.Embedding(*network.embedding.weight.shape)
    nn.init.zeros_(answers.weight)
    nn.init.normal_(network.embedding.weight, std=0.1)
    optimiser = torch.optim.Adam([*network.parameters(), answers.weight], LEARNING_RATE, fused=True)
    steps, losses = len(runs) // BATCH_RUNS, []
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.05, epochs * steps)
    with progress("Training the LSTM (steps)", epochs * steps) as advance:
        for epoch in range(1, epochs + 1):
            total = 0.0
            for rows in torch.randperm(len(runs))[: steps * BATCH_RUNS].view(steps, -1).numpy():
                loss = _loss(network, answers, torch.tensor(runs[rows]).long(), chances)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                schedule.step()
                total += loss.item()
                advance(1)
            losses.append(total / steps)
            logger.info("Epoch %d: loss %.3f", epoch, losses[-1])
    return losses


def _loss(network: ContextNetwork, answers: nn.Embedding, runs: Tensor, chances: Tensor) -> Tensor:
    """A softmax over the batch's held-out words, which stand in for the whole vocabulary."""
    before = network.read(network.from_left, runs[:, :-1])
    after = network.read(network.from_right, runs[:, 1:].flip(1)).flip(1)
    held_out = torch.rand(runs.shape) < chances[runs]
    contexts = network.join(torch.cat([before[held_out], after[held_out]], dim=1))
    candidates, right = runs[held_out].unique(return_inverse=True)
    total = nn.functional.cross_entropy(contexts @ answers(candidates).T, right, reduction="sum")
    return total / max(len(right), 1)
