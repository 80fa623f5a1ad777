"""Experiment grids, baselines, statistics and plots."""

from typing import TYPE_CHECKING, Any

from fastwsd.evaluation.statistics import Comparison, compare, critical_difference

if TYPE_CHECKING:
    from fastwsd.evaluation.experiment import run_experiment

__all__ = ["Comparison", "compare", "critical_difference", "run_experiment"]


def __getattr__(name: str) -> Any:
    """The statistics need not wait for scikit-learn."""
    if name != "run_experiment":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from fastwsd.evaluation.experiment import run_experiment

    return run_experiment
