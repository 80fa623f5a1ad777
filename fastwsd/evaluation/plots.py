"""The papers' figures. Each function returns a Matplotlib figure, and none touches pyplot."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from fastwsd._utils.extras import require
from fastwsd._utils.files import StrPath, atomic_write
from fastwsd.evaluation.config import Config
from fastwsd.evaluation.results import Scores
from fastwsd.evaluation.statistics import Comparison
from fastwsd.evaluation.tables import POS_NAMES, row_name, varying
from fastwsd.graph.distances import pairwise_distances
from fastwsd.graph.vectors import Metric, Vectors

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SOFTWARE = "fastwsd"
MAP_ROWS = 1200  # about a pixel each
MOST_CURVES = 10  # The colours run out.


def save(figure: "Figure", path: StrPath) -> None:
    for text in figure.findobj(require("matplotlib.text").Text):
        text.set_parse_math(False)  # A name may hold dollar signs.
    with atomic_write(path) as file:
        figure.savefig(
            file, format="png", dpi=130, bbox_inches="tight", metadata={"Software": SOFTWARE}
        )


def is_plot(path: Path) -> bool:
    with path.open("rb") as file:
        return f"Software\0{SOFTWARE}".encode() in file.read(200)


def file_name(*parts: str) -> str:
    return re.sub(r"\W+", "-", "-".join(parts)) + ".png"


def rank_diagram(names: Sequence[str], tests: Comparison) -> "Figure":
    """Demšar's critical-difference diagram: a thick bar joins methods that do not differ."""
    k, cliques, half = len(names), tests.cliques(), math.ceil(len(names) / 2)
    top = 1 + 0.45 * len(cliques)  # of the names; the axis is at 0, and depth grows downwards
    figure, [axes] = _panels(1, 7, 0.24 * (top + half + 4))
    axes.set(xlim=(0.7, max(k, 1 + tests.critical_difference) + 0.3), ylim=(top + half, -3))
    axes.set_axis_off()
    axes.hlines(0, 1, k, color="black", linewidth=1)
    for rank in range(1, k + 1, math.ceil(k / 20)):
        axes.vlines(rank, -0.3, 0, color="black", linewidth=1)
        axes.text(rank, -0.45, rank, ha="center", va="bottom")
    axes.plot([1, 1 + tests.critical_difference], [-2, -2], "|-", color="black", linewidth=1)
    axes.text(1, -2.3, f"Critical difference {tests.critical_difference:.2f}", va="bottom")
    for place, method in enumerate(np.argsort(tests.ranks, kind="stable")):
        rank, is_left = tests.ranks[method], place < half
        depth, edge = (top + place, 0.8) if is_left else (top + k - 1 - place, k + 0.2)
        axes.plot([rank, rank, edge], [0, depth, depth], color="grey", linewidth=0.8)
        label = f"{names[method]}  {rank:.2f} " if is_left else f" {rank:.2f}  {names[method]}"
        axes.text(edge, depth, label, ha="right" if is_left else "left", va="center")
    for number, (best, worst) in enumerate(cliques):
        axes.hlines(0.5 + 0.45 * number, best - 0.05, worst + 0.05, color="black", linewidth=3)
    figure.set_layout_engine("none")  # The names stand outside, and saving makes room for them.
    return figure


def distance_maps(X: Vectors, title: str) -> "Figure":
    """A heat map for each metric, of evenly spaced rows. Dark is near."""
    step = math.ceil(len(X) / MAP_ROWS)
    figure, panels = _panels(4, 5.2, 4.3, columns=2)
    figure.suptitle(f"{title}: {len(X[::step]):,} of {len(X):,} instances, sorted by word")
    for axes, metric in zip(panels, get_args(Metric), strict=True):
        distances = pairwise_distances(X[::step], metric=metric)
        low, high = np.percentile(distances, [0.5, 99.5])
        image = axes.imshow(distances, "magma", vmin=low, vmax=high, extent=(0, len(X), len(X), 0))
        figure.colorbar(image, extend="both")
        axes.set_title(metric.capitalize())
    return figure


def ratio_curves(collected: Sequence[Scores], config: Config) -> "Figure":
    """F1 against the share of labels, by corpus and part of speech, for the best rows."""
    curves: dict[tuple[str, str], dict[str, list[Scores]]] = defaultdict(lambda: defaultdict(list))
    means, axes_named = defaultdict(list), varying(collected, ["embedding", "scope"])
    for one in collected:
        name = row_name(one, axes_named, config)
        curves[one.settings[0].corpus, one.pos][name].append(one)
        means[name].append(one.mean)
    best = sorted(means, key=lambda name: -np.mean(means[name]))[:MOST_CURVES]
    figure, panels = _panels(len(curves), 4.2, 3.2, columns=2 if len(curves) <= 4 else 4)
    for axes, ((corpus, pos), own) in zip(panels, curves.items(), strict=True):
        for name in best:
            x, y, spread = np.array([(100 * s.ratio, s.mean, s.deviation) for s in own[name]]).T
            axes.errorbar(x, y, spread, marker="o", markersize=3, capsize=2, label=name)
        title = f"{corpus}: {POS_NAMES.get(pos, pos).lower()}"
        axes.set(title=title, xlabel="Training rows labelled (%)", ylabel="F1")
        axes.grid(alpha=0.3)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def cost_curves(words: Mapping[str, np.ndarray]) -> "Figure":
    """Some words' rows of `Network.costs_`."""
    figure, panels = _panels(len(words), 5, 3.4, columns=2)
    for axes, (word, costs) in zip(panels, words.items(), strict=True):
        epochs, (training, validation) = np.arange(1, len(costs) + 1), costs.T
        axes.plot(epochs, training, label="Training: the regularised cost J")
        if np.nansum(validation):
            axes.plot(epochs, validation, label="Validation: cross-entropy")
            kept = epochs[np.nanargmin(validation)]
            axes.axvline(kept, color="grey", linestyle=":", label="The weights that were kept")
        axes.set(title=word, xlabel="Epoch", ylabel="Cost", ylim=0)
        axes.locator_params("x", integer=True)
        axes.grid(alpha=0.3)
    panels[0].legend()
    return figure


def pca_maps(words: Mapping[str, tuple[Vectors, Sequence[str]]]) -> "Figure":
    """Each word's rows on their first two principal components, by their commonest senses."""
    figure, panels = _panels(len(words), 5, 4.2, columns=2)
    for axes, (word, (X, senses)) in zip(panels, words.items(), strict=True):
        centred = X - X.mean(axis=0)
        variances, directions = np.linalg.eigh(centred.T @ centred)
        points, shares = centred @ directions[:, ::-1][:, :2], variances / (variances.sum() or 1)
        names, numbers, counts = np.unique(senses, return_inverse=True, return_counts=True)
        for sense in np.argsort(-counts, kind="stable")[:6]:
            own = points[numbers == sense]
            axes.scatter(own[:, 0], own[:, -1], s=9, alpha=0.6, linewidths=0, label=names[sense])
        axes.set(title=word, xlabel=f"First component; the two explain {shares[-2:].sum():.0%}")
        axes.set_ylabel("Second component")
        axes.legend(fontsize=8, markerscale=2)
    return figure


def _panels(
    count: int, width: float, height: float, columns: int = 1
) -> tuple["Figure", list[Any]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    make_figure = require("matplotlib.figure").Figure
    figure = make_figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
