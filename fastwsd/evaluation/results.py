"""An experiment's outcomes as tidy rows, and their means."""

import csv
import io
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastwsd._utils.files import atomic_write, check_overwrite, unless_it_repeats
from fastwsd.data.formats.csv import inert
from fastwsd.evaluation.config import GRAPH_METHODS, Config, Setting
from fastwsd.evaluation.draws import count_rows, trials_and_ratios
from fastwsd.evaluation.grid import Grid
from fastwsd.evaluation.outcomes import Outcome


class Scores(NamedTuple):
    """The trials of one method on one part of a corpus. Each trial may have its own setting."""

    settings: list[Setting]  # by trial, as are `scored` and `f1`
    ratio: float
    pos: str
    precision: str
    scored: list[int]
    f1: list[float]

    @property
    def setting(self) -> Setting:
        """What all the trials' settings have in common."""
        return Setting._make(
            v[0] if len(set(v)) == 1 else None for v in zip(*self.settings, strict=True)
        )

    @property
    def mean(self) -> float:
        return math.fsum(self.f1) / len(self.f1)

    @property
    def deviation(self) -> float:
        return float(np.std(self.f1, ddof=1)) if len(self.f1) > 1 else 0.0


def choices(settings: Iterable[Setting], config: Config) -> list[list[Setting]]:
    """The settings among which the clean protocol picks one. The paper's reports them all."""
    candidates = defaultdict(list)
    for setting in settings:
        chosen = config["protocol"] == "clean" and setting.method in GRAPH_METHODS
        candidates[setting[:4] if chosen else setting].append(setting)
    return list(candidates.values())


def collect(
    settings: Iterable[Setting],
    outcomes: Mapping[Setting, Outcome],
    grids: Mapping[str, Grid],
    config: Config,
) -> list[Scores]:
    """Every scored row is answered, so F1 is the percentage of them that is right."""
    ratio_of = np.array(
        [ratio for _, ratio in trials_and_ratios(config["trials"], config["ratio"])]
    )
    totals = {name: count_rows(grid.data, grid.draws.scored) for name, grid in grids.items()}
    collected = []
    for candidates in choices(settings, config):
        own, corpus = [outcomes[setting] for setting in candidates], candidates[0].corpus
        winners = np.argmax([one.validation or [0] * len(ratio_of) for one in own], axis=0)
        right = np.array([one.right for one in own])[winners, np.arange(len(ratio_of))]
        for ratio in sorted(config["ratio"]):
            draws = ratio_of == ratio
            chosen = [candidates[winner] for winner in winners[draws]]
            parts = zip(
                grids[corpus].data.parts, right[draws].T, totals[corpus][draws].T, strict=True
            )
            collected += [
                Scores(
                    chosen,
                    ratio,
                    pos,
                    own[0].precision,
                    total.tolist(),
                    (100 * hits / total).tolist(),
                )
                for pos, hits, total in parts
                if total.all()
            ]
    return collected


def write_tables(folder: Path, collected: Sequence[Scores], config: Config, *, force: bool) -> None:
    """``results.csv`` has a row for each trial, and ``summary.csv`` their means."""
    header = [*Setting._fields, "ratio", "pos", "protocol", "seed", "precision"]
    trials, means = [], []
    for one in collected:
        shared = (one.ratio, one.pos, config["protocol"], config["seed"], one.precision)
        trials += [
            (*setting, *shared, trial, one.scored[trial], f"{one.f1[trial]:.3f}")
            for trial, setting in enumerate(one.settings)
        ]
        means.append(
            (*one.setting, *shared, len(one.f1), f"{one.mean:.3f}", f"{one.deviation:.3f}")
        )
    write_csv(folder / "results.csv", [*header, "trial", "scored", "f1"], trials, force=force)
    write_csv(
        folder / "summary.csv", [*header, "trials", "f1_mean", "f1_deviation"], means, force=force
    )


def write_csv(path: Path, header: list[str], rows: Iterable[Sequence[Any]], *, force: bool) -> None:
    text, text_of = io.StringIO(), lru_cache(None, typed=True)(inert)  # Most cells repeat.
    csv.writer(text, lineterminator="\n").writerows(map(text_of, row) for row in [header, *rows])
    write_text(path, text.getvalue(), force=force)


def write_text(path: Path, text: str, *, force: bool) -> None:
    """A finished experiment always gives the same tables, so any other line is a person's."""
    check_overwrite(path, unless_it_repeats(text.splitlines()), force=force)
    with atomic_write(path) as file:
        file.write(text.encode())
