"""One word's ridge classifier, with its sense frequencies and its confidence fitted too."""

from typing import NamedTuple

import numpy as np

from fastwsd.graph.groups import Indices
from fastwsd.methods.examples import Floats

RIDGE = 0.3

# Above the calibrated value: with softer answers, the estimate runs away.
PRIOR_INVERSE_TEMPERATURE = 10
PRIOR_ANCHOR = 0.05  # the weight left to the labels' own frequencies
PRIOR_STEPS = 10

INVERSE_TEMPERATURE = 5.0  # the softmax's factor, until a word's held-out labels say otherwise
TEMPERATURE_SPREAD = 0.18  # the deviation of its logarithm between words
TEMPERATURE_STEPS = np.linspace(-1, 1, 21, dtype=np.float32)
TEMPERATURE_ROWS = 2000

BIAS_FEATURE, GLOSSARY_INVERSE_TEMPERATURE = 0.4, 6.0


class WordFit(NamedTuple):
    """A row's scores are ``features @ weights.T + bias``."""

    weights: Floats  # (C, d)
    bias: Floats
    inverse_temperature: float
    scores: Floats  # (n, C)
    probabilities: Floats  # (n, C); for a labelled row, as if it had no label


def fit_word(features: Floats, labels: Floats, priors: Floats | None = None) -> WordFit:
    """Fit the non-zero rows of `labels`, each of whose columns is in use."""
    rows = np.flatnonzero(labels.sum(axis=1))
    if priors is not None and priors.any():
        return _fit_what_is_left(features, labels[rows], rows, priors)
    known, given = features[rows], labels[rows]
    centre, shares = known.mean(axis=0), given.mean(axis=0)
    known -= centre
    solver = _solver(known)
    weights = (given - shares).T @ solver
    bias = shares - weights @ centre
    scores = features @ weights.T + bias

    held_out = scores.copy()
    if len(rows) > 1:
        leverage = np.einsum("ij,ij->i", known, solver) + 1 / len(rows)
        held_out[rows] = _leave_one_out(given, scores[rows], leverage)
    shift = _prior_shift(np.delete(scores, rows, axis=0), given)
    held_out += shift
    inverse_temperature = _inverse_temperature(held_out[rows], given > 0)
    return WordFit(
        weights,
        bias + shift,
        inverse_temperature,
        scores + shift,
        softmax(inverse_temperature * held_out),
    )


def _fit_what_is_left(features: Floats, given: Floats, rows: Indices, priors: Floats) -> WordFit:
    """Correct a glossary's `priors` by the labels, to which the scores add.

    Its entries are labels that say nothing of frequencies. So the bias is penalised like a
    weight, and neither it nor the temperature is estimated apart.
    """
    known = np.pad(features[rows], ((0, 0), (0, 1)), constant_values=BIAS_FEATURE)
    solver = _solver(known)
    solution = (given - priors[rows]).T @ solver
    weights, bias = solution[:, :-1], BIAS_FEATURE * solution[:, -1]
    scores = priors + features @ weights.T + bias
    held_out, leverage = scores.copy(), np.einsum("ij,ij->i", known, solver)
    held_out[rows] = _leave_one_out(given, scores[rows], leverage)
    probabilities = softmax(GLOSSARY_INVERSE_TEMPERATURE * held_out)
    return WordFit(weights, bias, GLOSSARY_INVERSE_TEMPERATURE, scores, probabilities)


def _leave_one_out(given: Floats, scores: Floats, leverage: Floats) -> Floats:
    """The scores that each labelled row would get without its own label."""
    return given - (given - scores) / (1 - leverage[:, None])


def _solver(known: Floats) -> Floats:
    """Z (ZᵀZ + λI)⁻¹ for the labelled rows Z, by way of the smaller of its two forms."""
    is_tall = known.shape[0] > known.shape[1]
    gram = (known.T @ known if is_tall else known @ known.T).astype(np.float64)
    inverse = np.linalg.inv(gram + RIDGE * np.eye(len(gram))).astype(np.float32)
    return known @ inverse if is_tall else inverse @ known


def softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def _prior_shift(unlabelled_scores: Floats, given: Floats) -> Floats:
    """Move the scores from the labels' sense frequencies to the text's, found by EM.

    People label a few rows of each sense, however rare it is.
    """
    answers, counts = softmax(PRIOR_INVERSE_TEMPERATURE * unlabelled_scores), given.sum(axis=0)
    expected = counts * (len(answers) + len(given)) / len(given)
    ratio = np.ones_like(counts)
    for _ in range(PRIOR_STEPS):
        found = counts + ratio * (1 / (answers @ ratio) @ answers)
        ratio = (1 - PRIOR_ANCHOR) * found / expected + PRIOR_ANCHOR
    return np.log(ratio) / PRIOR_INVERSE_TEMPERATURE


def _inverse_temperature(held_out: Floats, is_right: np.ndarray) -> float:
    """The posterior mean, in logarithms, given the labels of senses that have another label."""
    rows = np.flatnonzero(is_right @ (is_right.sum(axis=0) > 1))
    rows = rows[:: len(rows) // TEMPERATURE_ROWS + 1]
    candidates = INVERSE_TEMPERATURE * np.exp(TEMPERATURE_STEPS)
    right = (softmax(candidates[:, None, None] * held_out[rows]) * is_right[rows]).sum(axis=2)
    belief = np.log(right + 1e-9).sum(axis=1) - (TEMPERATURE_STEPS / TEMPERATURE_SPREAD) ** 2 / 2
    return INVERSE_TEMPERATURE * float(np.exp(softmax(belief) @ TEMPERATURE_STEPS))
