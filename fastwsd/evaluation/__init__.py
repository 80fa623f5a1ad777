"""Experiment grids, baselines, statistics and plots."""

from fastwsd.evaluation.experiment import run_experiment
from fastwsd.evaluation.statistics import Comparison, compare, critical_difference

__all__ = ["Comparison", "compare", "critical_difference", "run_experiment"]
