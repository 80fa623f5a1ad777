"""An experiment's means as Markdown tables, with the rank tests where they are asked for."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from fastwsd.errors import InputError
from fastwsd.evaluation.config import NAMED_METHODS, Config, Setting
from fastwsd.evaluation.datasets import ALL
from fastwsd.evaluation.results import Scores, choices
from fastwsd.evaluation.statistics import Comparison, compare

POS_NAMES = {ALL: "All words", "n": "Nouns", "v": "Verbs", "a": "Adjectives", "r": "Adverbs"}
SYMBOLS = {"k": "k", "alpha": "α", "beta": "β", "lam": "λ"}
TITLES = {"lesk": "Lesk", "self-training": "Self-training", "network": "Network", "auto": "Auto"}
PROTOCOLS = {
    "paper": "training rows without labels are scored with the test rows",
    "clean": "only test rows are scored, and settings are chosen on each trial's labels",
}


class Table(NamedTuple):
    columns: list[str]
    rows: dict[str, dict[str, tuple[float, float]]]  # a mean and a deviation, by row and column

    def compare(self, significance: float) -> Comparison:
        """Scores that print alike are tied."""
        means = [
            [round(cells[column][0], 1) if column in cells else math.nan for column in self.columns]
            for cells in self.rows.values()
        ]
        return compare(means, significance)


def axis_value(scores: Scores, axis: str) -> Any:
    return f"{100 * scores.ratio:g}%" if axis == "ratio" else getattr(scores.settings[0], axis)


def varying(collected: Sequence[Scores], axes: Iterable[str]) -> list[str]:
    return [axis for axis in axes if len({axis_value(one, axis) for one in collected} - {""}) > 1]


def row_name(scores: Scores, axes: Iterable[str], config: Config) -> str:
    """Such as ``LP bert cosine (k=5, β=0.25)``. Settings that were chosen are left out."""
    setting = scores.settings[0]
    method = TITLES.get(setting.method, setting.method.upper())
    words = [method if setting.method in NAMED_METHODS else setting.method]
    words += filter(None, (axis_value(scores, axis) for axis in axes))
    if config["protocol"] == "clean" and setting.k:
        return " ".join(words)
    values = [
        f"{sign}={value:g}" for name, sign in SYMBOLS.items() if (value := getattr(setting, name))
    ]
    details = f"({', '.join(values)})" if values else ""
    return " ".join(filter(None, [*words, setting.metric, details]))


def pivot(collected: Sequence[Scores], config: Config, pos: str = ALL) -> Table:
    """A method without a value for a column's axis, as MFS has no embedding, fills every such."""
    axes = ("embedding", "corpus", "scope", "ratio")
    different = varying(collected, axes)
    across = config.get("columns") or [axis for axis in different if axis != "scope"] or ["corpus"]
    down = [axis for axis in different if axis not in across]
    own = [(one, tuple(axis_value(one, a) for a in across)) for one in collected if one.pos == pos]
    keys = list(dict.fromkeys(key for _, key in own))
    keys = [key for key in keys if not any(_covers(key, other) for other in keys if other != key)]
    firsts = [list(dict.fromkeys(values)) for values in zip(*keys, strict=True)]
    keys.sort(key=lambda key: [order.index(v) for order, v in zip(firsts, key, strict=True)])
    names = {key: " ".join(filter(None, key)) or "F1" for key in keys}
    table = Table(list(names.values()), {})
    for one, key in own:
        cells = {names[k]: (one.mean, one.deviation) for k in keys if _covers(key, k)}
        table.rows.setdefault(row_name(one, down, config), {}).update(cells)
    for name, scores in config["published"].items() if pos == ALL else ():
        if cells := {column: (scores[column], 0.0) for column in table.columns if column in scores}:
            table.rows[f"{name}, as published"] = cells
    return table


def check_rankable(settings: Sequence[Setting], config: Config) -> None:
    """Refuse, before any work, a table that will be too small to rank."""
    blanks = [
        Scores(candidates[:1], ratio, ALL, "", [1], [0.0])
        for candidates in choices(settings, config)
        for ratio in config["ratio"]
    ]
    if min(map(len, pivot(blanks, config))) < 2:
        raise InputError(
            "Ranks need a table with two rows and two columns. Add methods, corpora, embeddings "
            "or ratios."
        )


def markdown(collected: Sequence[Scores], config: Config, title: str) -> str:
    trials = max(len(one.f1) for one in collected)
    spread = f", as the mean ± deviation of {trials} trials" if trials > 1 else ""
    protocol = f"In the {config['protocol']} protocol, {PROTOCOLS[config['protocol']]}."
    lines = [f"# {title}", "", f"F1 in percent{spread}, with seed {config['seed']}. {protocol}"]
    for pos in dict.fromkeys(one.pos for one in collected):
        table = pivot(collected, config, pos)
        lines += ["", f"## {POS_NAMES.get(pos, pos)}", "", _line(["Method", *table.columns])]
        lines.append(_line(["---", *["---:"] * len(table.columns)]))
        for name, cells in table.rows.items():
            lines.append(_line([name, *(_cell(cells.get(column)) for column in table.columns)]))
        if pos == ALL and "ranks" in config["figures"]:
            lines += ["", _tests(table, config["significance"])]
    return "\n".join(lines) + "\n"


def _covers(key: tuple[str, ...], other: tuple[str, ...]) -> bool:
    return all(mine in ("", theirs) for mine, theirs in zip(key, other, strict=True))


def _cell(cell: tuple[float, float] | None) -> str:
    if cell is None:
        return "–"
    return f"{cell[0]:.1f} ± {cell[1]:.1f}" if cell[1] else f"{cell[0]:.1f}"


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cell.replace('|', '&#124;') for cell in cells)} |"


def _tests(table: Table, significance: float) -> str:
    tests, k, n = table.compare(significance), len(table.rows), len(table.columns)
    return (
        f"Friedman χ²({k - 1}) = {tests.friedman:.2f}, p = {tests.friedman_p:.2g}. "
        f"Iman–Davenport F({k - 1}, {(k - 1) * (n - 1)}) = {tests.iman_davenport:.2f}, "
        f"p = {tests.iman_davenport_p:.2g}. Nemenyi's critical difference at {significance:g} is "
        f"{tests.critical_difference:.2f}. Best mean rank: "
        f"{list(table.rows)[tests.ranks.argmin()]}, {tests.ranks.min():.2f}."
    )
