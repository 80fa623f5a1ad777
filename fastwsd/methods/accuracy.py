"""How many of a word's unlabelled rows have got the right sense, with a 90% interval.

Cross-validation alone is far too low when the labels were chosen to be unlike each other. So the
estimate starts from the rows' calibrated scores, and a beta-binomial regression corrects it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastwsd.methods.examples import Flags, Floats

# Fitted on Senseval-3's training set above all, and on Senseval-2, Basque and line/hard/serve, with
# 3 labels a word and more: random, from `suggest` and from `label`. The intercept then centres
# Senseval-3's training set at a dozen labels, where people stop.
INTERCEPT, PER_SCORE, PER_HELD_OUT = 0.05, 0.85, 0.07
PER_SPREAD, PER_FEWNESS, LONE_SENSE = 0.87, -0.78, 0.47
LOG_CERTAINTY, PER_LOG_LABELS, CERTAINTY_PER_SPREAD = 0.9, 0.81, 0.39
MOST_SPREAD = 0.5
TAILS = (0.05, 0.95)
GRID = np.linspace(-14, 14, 2001)


class Estimate(NamedTuple):
    accuracy: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.accuracy:.0%} ({self.low:.0%} to {self.high:.0%})"


# SciPy has these three, but importing them would add 0.06 s to every `propagate`.
def logit(chance: float) -> float:
    return math.log(chance / (1 - chance))


def expit(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


def beta_quantiles(a: float, b: float, levels: Sequence[float]) -> list[float]:
    """By summing the density of the log-odds, on a grid that widens away from its peak."""
    grid = math.log(a / b) + min(1, math.sqrt(1 / a + 1 / b)) * np.sinh(GRID)
    logs = a * grid - (a + b) * np.logaddexp(0, grid)
    masses = np.exp(logs - logs.max()) * np.cosh(GRID)
    below = (masses.cumsum() - masses / 2) / masses.sum()
    return [expit(log_odds) for log_odds in np.interp(levels, below, grid)]


def estimate(
    chances: Floats,
    remoteness: Floats,
    hits: Flags,
    remoteness_of_labels: Floats,
    n_senses: int,
    n_unlabelled: int,
) -> Estimate:
    """From a sample of unlabelled rows, and from the labelled ones.

    Parameters
    ----------
    chances : array of shape (n,)
        The default method's probability of each unlabelled row's answer.
    remoteness, remoteness_of_labels : arrays of shapes (n,) and (labels,)
        As `Novelty` gives them.
    hits : bool array of shape (labels,)
        Whether each label is found without itself.
    """
    n_labels = len(hits)
    # Near 0 for random labels. Chosen ones lie farther from each other than from the other rows.
    ratio = (remoteness_of_labels.mean() + 1e-6) / (remoteness.mean() + 1e-6)
    spread = float(np.clip(np.log(ratio), -MOST_SPREAD, MOST_SPREAD))
    accuracy = expit(
        INTERCEPT
        + PER_SCORE * logit(np.clip(float(chances.mean()), 0.01, 0.995))
        + PER_HELD_OUT * logit((hits.sum() + 1) / (n_labels + 2))
        + PER_SPREAD * spread
        + PER_FEWNESS / math.sqrt(n_labels)
        + LONE_SENSE * (n_senses == 1)
    )
    certainty = math.exp(LOG_CERTAINTY + CERTAINTY_PER_SPREAD * spread) * n_labels**PER_LOG_LABELS
    # Of few rows, the share that is right also varies by chance.
    certainty = max(n_unlabelled * (certainty + 1) / (n_unlabelled + certainty) - 1, 0.01)
    low, high = beta_quantiles(accuracy * certainty, (1 - accuracy) * certainty, TAILS)
    high = 1 if high > 1 - 0.5 / n_unlabelled else high
    return Estimate(float(accuracy), float(min(low, accuracy)), float(max(high, accuracy)))
