"""Pictures and a table of how the networks trained."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from fastwsd._utils.files import check_overwrite, unless_it_is
from fastwsd.corpora.scoring import Score
from fastwsd.evaluation import plots
from fastwsd.evaluation.results import write_csv
from fastwsd.word_networks.training import Trained

PICTURED_WORDS = 4


def check_folder(folder: Path, *, force: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in "cost.png", "pca.png":
        check_overwrite(folder / name, unless_it_is("plot of ours", plots.is_plot), force=force)
    check_overwrite(folder / "words.csv", unless_it_is("table of scores", is_scores), force=force)


def is_scores(path: Path) -> bool:
    """A name and then numbers in each row, under our header."""
    header, *rows = path.read_text("utf-8", "replace").splitlines()
    numbers = re.compile(rf".+(,[\d.]+){{{header.count(',')}}}")
    return header.startswith("word,tested,") and all(map(numbers.fullmatch, rows))


def write_report(trained: Trained, scores: Mapping[str, Score], folder: Path) -> None:
    """``cost.png`` and ``pca.png`` for the commonest words, and ``words.csv`` for all."""
    (vectors, labels, groups, *_), senses = trained.examples, trained.split.senses
    lemmas, maps, costs = list(senses), {}, {}
    for word, _ in Counter(groups.tolist()).most_common(PICTURED_WORDS):
        costs[lemmas[word]] = trained.networks.network.costs_[word]
        rows, names = groups == word, np.array(senses[lemmas[word]])
        maps[lemmas[word]] = vectors[rows], names[labels[rows].argmax(axis=1)]
    plots.save(plots.cost_curves(costs), folder / "cost.png")
    plots.save(plots.pca_maps(maps), folder / "pca.png")
    by_word = [result.by_word for result in scores.values()]
    write_csv(
        folder / "words.csv",
        ["word", "tested", *scores],
        [
            [word, part.total, *(f"{100 * own[word].f1:.1f}" for own in by_word)]
            for word, part in (by_word[0].items() if by_word else ())
        ],
        force=True,  # See `check_folder`.
    )
