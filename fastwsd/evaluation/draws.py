"""Seeded choices of which training rows are labelled, and the scoring of answers under them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastwsd.evaluation.datasets import Dataset
from fastwsd.graph.groups import Indices

AnswerMatrix = NDArray[np.int32]  # a class for each draw and row


class Draws(NamedTuple):
    """A draw labels the last rows of each word in one of `orders`, which keep test rows first."""

    orders: Indices  # by order and place
    order_of: Indices  # by draw; those of one order are together, with the fewest labels first
    n_labelled: Indices  # by draw and word
    labelled: NDArray[np.bool_]  # by draw and row
    scored: NDArray[np.bool_]


def trials_and_ratios(trials: int, ratios: Sequence[float]) -> list[tuple[int, float]]:
    """One for each draw. With every label there is nothing to draw, so that is done once."""
    return [(t, ratio) for t in range(trials) for ratio in sorted(ratios) if ratio < 1 or t == 0]


def draw_labels(
    data: Dataset, trials: int, ratios: Sequence[float], seed: int, *, score_unchosen: bool
) -> Draws:
    """Label a share of each word's training rows, one at least.

    A trial's labels depend on the seed and its number alone, and grow with the ratio.
    """
    trial_of, ratio_of = map(np.array, zip(*trials_and_ratios(trials, ratios), strict=True))
    is_training, n_training = data.is_training, data.n_training
    keys = (np.random.default_rng([seed, t]).random(len(is_training)) for t in np.unique(trial_of))
    orders = np.array([np.lexsort((key, is_training, data.word_of)) for key in keys])
    counts = np.rint(ratio_of[:, None] * n_training).astype(np.int64)
    counts = np.maximum(counts, n_training > 0)
    labelled = _last_rows(data, orders, trial_of, counts)
    scored = data.has_answer & ~(labelled if score_unchosen else is_training)
    return Draws(orders, trial_of, counts, labelled, np.broadcast_to(scored, labelled.shape))


def validation_draws(data: Dataset, draws: Draws, folds: int) -> Draws:
    """For each draw in turn, `folds` draws that each hide and score a part of its labels."""
    orders, counts, hidden = [], [], []
    for order, labelled in zip(draws.orders[draws.order_of], draws.labelled, strict=True):
        fold_of = np.full(len(order), -1)
        fold_of[order[labelled[order]]] = np.arange(labelled.sum()) % folds
        for fold in range(folds):
            kept = labelled & (fold_of != fold)
            orders.append(np.lexsort((kept, data.is_training, data.word_of)))
            counts.append(np.bincount(data.word_of[kept], minlength=len(data.senses)))
            hidden.append(fold_of == fold)
    labelled = np.repeat(draws.labelled, folds, axis=0) & ~np.array(hidden)
    return Draws(
        np.array(orders), np.arange(len(orders)), np.array(counts), labelled, np.array(hidden)
    )


def count_right(data: Dataset, draws: Draws, answers: AnswerMatrix) -> Indices:
    """The scored rows that have a right answer, by draw and part of speech."""
    row_starts = np.arange(0, data.right.size, data.right.shape[1])
    return count_rows(data, data.right.take(row_starts + answers) & draws.scored)


def count_rows(data: Dataset, rows: NDArray[np.bool_]) -> Indices:
    return (rows @ data.in_part).astype(np.int64)


def _last_rows(data: Dataset, orders: Indices, order_of: Indices, counts: Indices) -> np.ndarray:
    from_end = data.starts[1:][data.word_of] - orders.argsort(axis=1)
    return from_end[order_of] <= counts[:, data.word_of]
