"""Each sense's share in each group of a word's rows, with a 95% interval.

Counting predictions overstates the common sense, and pulls the groups together. So the
probabilities are recalibrated on the held-out labels, and then each group's shares are found by EM
(Saerens, Latinne and Decaestecker, 2002). Neither step needs the labels to be a random sample.

The variance has two parts. Sampling counts a doubtful row as less than a whole one. The model's
errors enter as the uncertainty of the calibration, which no number of unlabelled rows reduces.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fastwsd.graph.groups import Indices
from fastwsd.methods.examples import Floats
from fastwsd.methods.ridge import softmax

Z = 1.96
# Prior deviations of the factor on the log-probabilities around 1, and of each sense's offset.
FACTOR_SPREAD, OFFSET_SPREAD = 0.25, 0.7
# Errors that no calibration mends, as a deviation of the unlabelled rows' share per √(p (1 − p)).
# Without it, intervals are too narrow for a thousand rows whose labels were not drawn at random.
MISFIT = 0.04
NEWTON_STEPS, EM_STEPS = 8, 25
PRIOR_ROWS = 1  # with the pooled shares, added to each group


class Shares(NamedTuple):
    """Arrays of shape (groups, senses), and Cramér's V less what sampling alone would give."""

    share: Floats
    low: Floats
    high: Floats
    difference: float


def estimate_shares(probabilities: Floats, labels: Floats, groups: Indices) -> Shares:
    """`probabilities` of labelled rows are held out. A row of the group -1 only calibrates."""
    logs = np.log(probabilities.astype(float) / probabilities.sum(axis=1, keepdims=True) + 1e-6)
    is_labelled, counted = labels.sum(axis=1) > 0, np.flatnonzero(groups >= 0)
    # A sense's only label cannot be found without itself, which says nothing of the other rows.
    is_telling = labels @ ((labels > 0).sum(axis=0) > 1) > 0
    calibration, deviations = calibrate(logs[is_telling], labels[is_telling])
    members = csr_array((np.ones(len(counted)), (groups[counted], np.arange(len(counted)))))
    sizes = members.sum(axis=1)[:, None]

    def by_em(parameters: Floats) -> tuple[Floats, Floats]:
        beliefs = np.where(is_labelled[:, None], labels, calibrated(logs, parameters))
        pooled = beliefs.mean(axis=0) + 1e-9
        ratios, shares = beliefs[counted] / pooled, np.tile(pooled, (len(sizes), 1))
        for _ in range(EM_STEPS):
            beliefs = ratios * shares[groups[counted]]
            beliefs /= beliefs.sum(axis=1, keepdims=True)
            shares = (members @ beliefs + PRIOR_ROWS * pooled) / (sizes + PRIOR_ROWS)
        return members @ beliefs / sizes, beliefs

    shares, beliefs = by_em(calibration)
    of_the_model = sum((by_em(calibration + step)[0] - shares) ** 2 for step in deviations)
    # The share of a sense's variance that the rows reveal is 1 if every row is certain.
    spread = shares * (1 - shares) + 1e-9
    revealed = members @ (beliefs - shares[groups[counted]]) ** 2
    usual = (revealed.sum(axis=0) + 1) / ((sizes * spread).sum(axis=0) + 1)
    of_sampling = spread / (sizes * (revealed + usual) / (sizes * spread + 1))
    of_misfit = spread * (MISFIT * (members @ ~is_labelled[counted])[:, None] / sizes) ** 2
    low, high = wilson(shares, spread / (of_sampling + of_the_model + of_misfit))
    return Shares(shares, low, high, cramers_v(shares, of_sampling, sizes / sizes.sum()))


def calibrated(logs: Floats, parameters: Floats) -> Floats:
    return softmax(parameters[0] * logs + parameters[1:])


def calibrate(logs: Floats, labels: Floats) -> tuple[Floats, Floats]:
    """The likeliest factor and offsets, and a step of one deviation along each of their axes."""
    senses = logs.shape[1]
    prior = np.r_[1.0, np.zeros(senses)]
    precision = np.diag(np.r_[FACTOR_SPREAD, np.full(senses, OFFSET_SPREAD)] ** -2.0)
    parameters = prior.copy()
    for _ in range(NEWTON_STEPS):
        chances = calibrated(logs, parameters)
        centred = logs - (chances * logs).sum(axis=1, keepdims=True)
        errors, crossed = labels - chances, (chances * centred).sum(axis=0)
        gradient = np.r_[(errors * logs).sum(), errors.sum(axis=0)]
        hessian = precision + np.block(
            [
                [(chances * centred**2).sum(), crossed],
                [crossed[:, None], np.diag(chances.sum(axis=0)) - chances.T @ chances],
            ]
        )
        step = np.linalg.solve(hessian, gradient - precision @ (parameters - prior))
        parameters += step / max(1, 2 * np.abs(step).max())  # A long step would overshoot.
    curvatures, axes = np.linalg.eigh(hessian)
    return parameters, (axes / np.sqrt(curvatures)).T


def wilson(shares: Floats, rows: Floats) -> tuple[Floats, Floats]:
    """The interval of a share that was counted among so many rows."""
    centre = (shares * rows + Z**2 / 2) / (rows + Z**2)
    reach = Z * np.sqrt(rows * (shares * (1 - shares)).clip(0) + Z**2 / 4) / (rows + Z**2)
    return (centre - reach).clip(0, shares), (centre + reach).clip(shares, 1)


def cramers_v(shares: Floats, variances: Floats, weights: Floats) -> float:
    pooled = (weights * shares).sum(axis=0)
    excess = (weights * ((shares - pooled) ** 2 - (1 - weights) * variances)).sum(axis=0)
    is_used = pooled > 1e-6
    freedom = max(1, min(len(shares), is_used.sum()) - 1)
    return float(np.sqrt(max(0, (excess[is_used] / pooled[is_used]).sum()) / freedom))
