"""Compares several methods over several data sets, as Demšar (2006) recommends."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastwsd.errors import InputError


class Comparison(NamedTuple):
    """The Friedman test, without a correction for ties; Iman and Davenport's F; and Nemenyi's."""

    ranks: NDArray[np.float64]  # each method's mean; 1 is best
    friedman: float
    friedman_p: float
    iman_davenport: float
    iman_davenport_p: float
    critical_difference: float

    def cliques(self) -> list[tuple[float, float]]:
        """The best and worst rank of each largest set of methods in which no two differ."""
        ranks = np.sort(self.ranks)
        ends = np.searchsorted(ranks, ranks + self.critical_difference) - 1
        return [
            (ranks[first], ranks[last])
            for first, last in enumerate(ends)
            if last > first and (first == 0 or last > ends[first - 1])
        ]


def critical_difference(n_methods: int, n_datasets: int, alpha: float = 0.05) -> float:
    """The least gap between two mean ranks that Nemenyi's test finds significant.

    >>> round(critical_difference(9, 3), 2)
    6.94
    """
    from scipy.stats import studentized_range

    if n_methods < 2 or n_datasets < 1 or not 0 < alpha < 1:
        raise InputError("Give two methods or more, a data set or more, and alpha between 0 and 1.")
    q = studentized_range.isf(alpha, n_methods, np.inf) / math.sqrt(2)
    return float(q * math.sqrt(n_methods * (n_methods + 1) / (6 * n_datasets)))


def compare(scores: ArrayLike, alpha: float = 0.05) -> Comparison:
    """Test whether methods (rows) rank alike on data sets (columns). NaN ranks last."""
    from scipy import stats

    table = np.asarray(scores, float)
    if table.ndim != 2 or min(table.shape) < 2:
        raise InputError("A comparison needs two methods (rows) and two data sets (columns).")
    k, n = table.shape
    ranks = stats.rankdata(np.where(np.isnan(table), np.inf, -table), axis=0).mean(axis=1)
    chi2 = float(12 * n / (k * (k + 1)) * np.sum((ranks - (k + 1) / 2) ** 2))
    f = math.inf if math.isclose(chi2, n * (k - 1)) else (n - 1) * chi2 / (n * (k - 1) - chi2)
    p_values = float(stats.chi2.sf(chi2, k - 1)), float(stats.f.sf(f, k - 1, (k - 1) * (n - 1)))
    return Comparison(ranks, chi2, p_values[0], f, p_values[1], critical_difference(k, n, alpha))
