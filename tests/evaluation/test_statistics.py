import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from fastwsd.errors import InputError
from fastwsd.evaluation import Comparison, compare, critical_difference


@pytest.mark.parametrize(
    ("methods", "datasets", "alpha", "expected"),
    [(16, 12, 0.1, 6.2114), (16, 12, 0.05, 6.6590), (9, 3, 0.05, 6.9357), (9, 3, 0.1, 6.3831)],
)
def test_the_papers_critical_differences(methods, datasets, alpha, expected):
    assert critical_difference(methods, datasets, alpha) == pytest.approx(expected, abs=1e-4)


def test_friedman_is_scipys_and_iman_davenport_is_an_anova_of_ranks():
    scores = np.random.default_rng(0).normal(size=(5, 9)) + np.arange(5)[:, None] / 2
    tests, ranks = compare(scores), stats.rankdata(-scores, axis=0)
    assert tests[1:3] == pytest.approx(tuple(stats.friedmanchisquare(*scores)))
    between = 9 * ((ranks.mean(axis=1) - 3) ** 2).sum()
    f = (between / 4) / ((((ranks - 3) ** 2).sum() - between) / 32)
    assert tests[3:5] == pytest.approx((f, stats.f.sf(f, 4, 32)))


def test_ties_missing_scores_and_full_agreement():
    assert compare([[3, 2], [3, np.nan], [1, np.nan]]).ranks.tolist() == [1.25, 2, 2.75]
    assert compare([[2, 2, 2], [1, 1, 1]])[3:5] == (np.inf, 0)


def test_cliques_are_the_largest_runs_within_the_difference():
    tests = Comparison(np.array([4.0, 1, 2, 2.5, 9, 3]), 0, 0, 0, 0, critical_difference=2)
    assert tests.cliques() == [(1, 2.5), (2, 3), (2.5, 4)]


def test_too_little_to_compare():
    with pytest.raises(InputError):
        compare([[1], [2]])
    with pytest.raises(InputError):
        critical_difference(1, 5)


def test_importing_the_package_is_enough():
    code = "import fastwsd; print(f'{fastwsd.evaluation.critical_difference(9, 3):.2f}')"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "6.94"
