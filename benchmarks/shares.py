"""Whether `compare`'s 95% intervals hold the true shares, on resampled line/hard/serve.

    python -m benchmarks.shares [--draws N] [--rows N] [--labels SHARE] [--model NAME]

Each draw gives three groups random shares of a word's senses, and samples their rows by those.
FASTWSD_DATA names the folder of corpora.
"""

import argparse
import logging
from collections import Counter
from dataclasses import replace

import numpy as np

import fastwsd
from benchmarks.accuracy import Task
from benchmarks.discovery import load
from fastwsd.labelling.comparing import compare_results
from fastwsd.methods.shares import wilson

GROUPS = 3
Truth = dict[tuple[str, str], float]  # by group and sense


def draw_groups(
    task: Task, own: np.ndarray, size: int, random: np.random.Generator
) -> tuple[np.ndarray, list[str], Truth]:
    """Rows of one word, the group of each, and the shares that they were drawn by."""
    senses = np.array([task.gold[row].senses[0] for row in own])
    shares = random.dirichlet(np.full(len(names := np.unique(senses)), 1.5), GROUPS)
    counts, rows, groups = random.multinomial(size, shares), [], []
    for name, wanted in zip(names, counts.T, strict=True):
        pool = own[senses == name]
        rows += list(random.choice(pool, wanted.sum(), replace=wanted.sum() > len(pool)))
        groups += np.repeat(np.arange(GROUPS), wanted).astype(str).tolist()
    truth = {(str(group), names[sense]): share for (group, sense), share in np.ndenumerate(shares)}
    return np.array(rows), groups, truth


def run(task: Task, rows: np.ndarray, groups: list[str], truth: Truth, labelled: set) -> np.ndarray:
    """For `compare` and for counting: whether each interval holds, its width, and the error."""
    instances = [(task.gold if row in labelled else task.bare)[row] for row in rows]
    instances = [replace(one, line=row) for one, row in zip(instances, rows, strict=True)]
    results = fastwsd.Disambiguator(task).fit(instances).results_
    counts = Counter(zip(groups, (one.sense for one in results.predictions), strict=True))
    figures = []
    for row in compare_results(results, groups).to_rows():
        key = row["group"], row["sense"]
        true, counted = truth[key], np.array(counts[key] / row["rows"])
        answers = (row["share"], row["low"], row["high"]), (counted, *wilson(counted, row["rows"]))
        figures.append([[a <= true <= b, b - a, abs(share - true)] for share, a, b in answers])
    return np.array(figures, float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=40, help="of each word")
    parser.add_argument("--rows", type=int, default=200, help="of each group")
    parser.add_argument("--labels", type=float, default=0.1)
    parser.add_argument("--model", default="auto")
    arguments = parser.parse_args()
    logging.getLogger("fastwsd").setLevel(logging.ERROR)
    task, random = (
        Task(load("line-hard-serve", None), [], arguments.model),
        np.random.default_rng(0),
    )
    figures: dict[str, list[np.ndarray]] = {"at random": [], "by suggest": []}
    for own in task.words * arguments.draws:
        rows, groups, truth = draw_groups(task, own, arguments.rows, random)
        chosen = fastwsd.Disambiguator(task).suggest([task.bare[r] for r in rows], arguments.labels)
        for how, labelled in (
            ("at random", random.permutation(rows)[: len(chosen)]),
            ("by suggest", [one.line for one in chosen]),
        ):
            figures[how].append(run(task, rows, groups, truth, set(labelled)))
    for how, draws in figures.items():
        means = np.concatenate(draws).mean(axis=0)
        for method, (held, width, error) in zip(("compare", "counting"), means, strict=True):
            print(
                f"labels {how:11}{method:9} holds {held:.1%}, width {width:.3f}, error {error:.3f}"
            )


if __name__ == "__main__":
    main()
