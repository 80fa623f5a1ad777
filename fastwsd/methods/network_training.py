"""Trains a stack of one-hidden-layer networks at once. The first axis of every array is the word.

Each word has its own weights, cost and stopping point; only the matrix products are shared.
"""

from typing import NamedTuple

import numpy as np

from fastwsd.methods.examples import Floats

LEARNING_RATE = 0.05
MOMENTUM, MEMORY = 0.9, 0.99  # Adam's β₁ and β₂
PATIENCE = 10  # epochs without a lower validation cost


class NetworkWeights(NamedTuple):
    hidden: Floats  # (words, features, hidden units)
    hidden_bias: Floats  # (words, 1, hidden units)
    output: Floats  # (words, hidden units, senses)
    output_bias: Floats  # (words, 1, senses)


class PaddedExamples(NamedTuple):
    x: Floats  # (words, rows, features)
    y: Floats  # (words, rows, senses)
    real: Floats  # like y: 1, or 0 for a row or a sense that only pads
    m: Floats  # (words,): the number of real rows, or 1 if there is none


def sigmoid(z: Floats) -> Floats:
    h = np.tanh(z * 0.5)  # cannot overflow
    h += 1
    h *= 0.5
    return h


def forward(weights: NetworkWeights, x: Floats) -> tuple[Floats, Floats]:
    """The hidden layer, and the output layer before its sigmoid."""
    hidden = sigmoid(x @ weights.hidden + weights.hidden_bias)
    return hidden, hidden @ weights.output + weights.output_bias


def cross_entropy(z: Floats, examples: PaddedExamples) -> Floats:
    """−(1/m) Σ [y ln h + (1 − y) ln(1 − h)] for h = σ(z)."""
    terms = np.log(1 + np.exp(-np.abs(z))) + np.maximum(z, 0) - examples.y * z
    return _inner(terms, examples.real) / examples.m


def cost_and_gradient(
    weights: NetworkWeights, examples: PaddedExamples, lam: float
) -> tuple[Floats, NetworkWeights]:
    """The paper's J = cross-entropy + (λ / 2m) Σ Θ², without the biases, and m times its slope."""
    hidden, z = forward(weights, examples.x)
    squares = _inner(weights.hidden, weights.hidden) + _inner(weights.output, weights.output)
    cost = cross_entropy(z, examples) + lam / 2 * squares / examples.m
    delta = (sigmoid(z) - examples.y) * examples.real
    hidden_delta = (delta @ weights.output.mT) * hidden * (1 - hidden)
    ones = np.ones((1, delta.shape[1]), delta.dtype)
    return cost, NetworkWeights(
        examples.x.mT @ hidden_delta + lam * weights.hidden,
        ones @ hidden_delta,
        hidden.mT @ delta + lam * weights.output,
        ones @ delta,
    )


def train(
    weights: NetworkWeights,
    training: PaddedExamples,
    validation: PaddedExamples,
    lam: float,
    epochs: int,
) -> tuple[NetworkWeights, Floats]:
    """Run full-batch Adam. A word with validation rows keeps the weights that suited them best.

    Returns the weights, and the costs shaped (words, epochs, 2): J, and the validation rows'
    cross-entropy. After a word has stopped, they are NaN.
    """
    n_words = len(training.x)
    best = NetworkWeights(*(part.copy() for part in weights))
    means, squares = ([np.zeros_like(part) for part in weights] for _ in range(2))
    costs = np.full((n_words, epochs, 2), np.nan, np.float32)
    lowest = np.full(n_words, np.inf, np.float32)
    idle, unwatched = np.zeros(n_words, int), ~validation.real.any(axis=(1, 2))
    for epoch in range(epochs):
        running = idle < PATIENCE
        if not running.any():
            break
        cost, gradient = cost_and_gradient(weights, training, lam)
        now = np.c_[cost, cross_entropy(forward(weights, validation.x)[1], validation)]
        better = running & (unwatched | (now[:, 1] < lowest))
        lowest[better], idle = now[better, 1], np.where(better, 0, idle + 1)
        costs[running, epoch] = now[running]
        step = LEARNING_RATE * (1 - MEMORY ** (epoch + 1)) ** 0.5 / (1 - MOMENTUM ** (epoch + 1))
        for part, kept, *adam in zip(weights, best, gradient, means, squares, strict=True):
            kept[better] = part[better]
            _adam_step(part, *adam, step=step)
    return best, costs


def _adam_step(part: Floats, slope: Floats, mean: Floats, square: Floats, *, step: float) -> None:
    """Update in place, with `slope` as working memory. Both sums lack their factor 1 − β."""
    mean *= MOMENTUM
    mean += slope
    square *= MEMORY
    square += np.square(slope, out=slope)
    np.sqrt(square, out=slope)
    slope += 1e-2
    np.divide(mean, slope, out=slope)
    slope *= step * (1 - MOMENTUM) / (1 - MEMORY) ** 0.5
    part -= slope


def _inner(a: Floats, b: Floats) -> Floats:
    return np.einsum("wij,wij->w", a, b)
