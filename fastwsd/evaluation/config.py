"""Reads and checks an experiment's TOML file, and lists the settings of its grid."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, get_args

from fastwsd._utils import limits
from fastwsd._utils.decoding import parse_toml, read_text
from fastwsd._utils.files import StrPath
from fastwsd.errors import InputError
from fastwsd.graph.vectors import Metric
from fastwsd.methods.estimator import Propagation
from fastwsd.methods.registry import METHODS, method_class

Config = dict[str, Any]
Rule = tuple[Callable[[Any], bool], str]  # a test, and what passes it

GRAPH_METHODS = [name for name in METHODS if issubclass(method_class(name), Propagation)]
BASELINES: dict[str, Config] = {
    "1-nn": {"metric": "cosine"},
    "svm": {},
    "self-training": {},
    "mfs": {},
    "lesk": {},
}
NAMED_METHODS = [*METHODS, *BASELINES]
GRAPH_PARAMETERS = ("alpha", "beta", "lam")
WITHOUT_VECTORS = ("mfs", "lesk")
MOST_SETTINGS, MOST_DRAWS = 1_000_000, 10_000


class Setting(NamedTuple):
    """One point of the grid. An axis that its method lacks is empty."""

    corpus: str
    method: str
    embedding: str = ""
    scope: str = ""
    metric: str = ""
    k: int | None = None
    alpha: float | None = None
    beta: float | None = None
    lam: float | None = None


def one_of(*choices: str) -> Rule:
    return (lambda value: value in choices), f"one of {', '.join(choices)}"


def whole(least: int) -> Rule:
    return (lambda value: type(value) is int and value >= least), f"a whole number from {least} up"


def number(test: Callable[[float], bool], span: str) -> Rule:
    return (lambda value: type(value) in (int, float) and test(value)), f"a number {span}"


NAME: Rule = (lambda value: isinstance(value, str) and bool(value)), "a name in quotes"
TABLE: Rule = (lambda value: isinstance(value, dict)), "a table"
FLAG: Rule = (lambda value: isinstance(value, bool)), "true or false"
POSITIVE = number(lambda value: 0 < value < 1e6, "between 0 and a million")
FRACTION = number(lambda value: 0 < value < 1, "between 0 and 1")
AXES = {
    "method": NAME,
    "embedding": NAME,
    "scope": one_of("word", "corpus"),
    "metric": one_of(*get_args(Metric)),
    "k": whole(1),
    "alpha": FRACTION,
    "beta": POSITIVE,
    "lam": POSITIVE,
}
LISTS = AXES | {
    "corpus": NAME,
    "ratio": number(lambda value: 0 < value <= 1, "above 0, up to 1"),
    "grid": TABLE,
    "columns": one_of("corpus", "embedding", "scope", "ratio"),
    "figures": one_of("ranks", "distances", "ratios"),
}
SINGLES = {
    "protocol": one_of("paper", "clean"),
    "trials": whole(1),
    "folds": whole(2),
    "seed": whole(0),
    "significance": FRACTION,
    **dict.fromkeys(("corpora", "embeddings", "classifiers", "training", "published"), TABLE),
}
DEFAULTS: Config = {"protocol": "clean", "trials": 30, "folds": 5, "seed": 0, "ratio": [1.0]}
DEFAULTS |= {"significance": 0.05, "grid": [{}], "figures": []}
DEFAULTS |= {name: {} for name, rule in SINGLES.items() if rule is TABLE}


def read_config(path: StrPath, overrides: Sequence[str] = ()) -> Config:
    """The config with its defaults, and every axis as a list. Overrides are lines of TOML."""
    config = _read(Path(path), ())
    for line in overrides:
        config = _merged(config, _parse(line, f"--set {line}"))
    config = DEFAULTS | checked(config, SINGLES, LISTS, str(path))
    config["grid"] = [checked(block, {}, AXES, f"{path}, grid") for block in config["grid"]]
    for name in "corpora", "embeddings", "classifiers", "published":
        checked(config[name], dict.fromkeys(config[name], TABLE), {}, f"{path}, {name}")
    for name, scores in config["published"].items():
        score = number(lambda value: 0 <= value <= 100, "from 0 to 100")
        checked(scores, dict.fromkeys(scores, score), {}, f"{path}, published.{name}")
    if "corpus" not in config:
        raise InputError(f'{path} names no corpus. Add, say: corpus = "senseval3"')
    if config["trials"] * len(config["ratio"]) > MOST_DRAWS:
        raise InputError(f"{path}: trials × ratios is above {MOST_DRAWS:,}. Ask for fewer.")
    return config


def checked(
    table: Config, singles: Mapping[str, Rule], lists: Mapping[str, Rule], where: str
) -> Config:
    """The table, if its keys and values keep the rules, with one of `lists`' values as a list."""
    result = {}
    for key, value in table.items():
        if key not in singles and key not in lists:
            raise InputError(f"{where}: unknown key {key!r}. {hint(key, [*singles, *lists])}")
        test, wanted = singles.get(key) or lists[key]
        values = value if key in lists and isinstance(value, list) else [value]
        if not values and key not in ("method", "figures"):
            raise InputError(f"{where}: {key} is empty. Give {wanted}.")
        if wrong := [one for one in values if not test(one)]:
            raise InputError(f"{where}: {key} has the value {wrong[0]!r}. Give {wanted}.")
        distinct = list({repr(one) if type(one) is dict else one: one for one in values}.values())
        result[key] = distinct if key in lists else value
    return result


def hint(name: str, known: Collection[str]) -> str:
    close = get_close_matches(name.lower(), known, 1)
    return f"Did you mean {close[0]!r}?" if close else f"Use one of {', '.join(known)}."


def settings_of(config: Config) -> list[Setting]:
    """Every setting once, in the config's order."""
    settings: dict[Setting, None] = {}
    for corpus, block in product(config["corpus"], config["grid"]):
        for setting in _block_settings(corpus, config | block):
            settings[setting] = None
            if len(settings) > MOST_SETTINGS:
                raise InputError(f"The grid has over {MOST_SETTINGS:,} settings. Split it.")
    return list(settings)


def default_axes(method: str) -> dict[str, Any]:
    """The axes that a method has, with the values that they take where a config names none."""
    if method not in GRAPH_METHODS:
        return BASELINES.get(method, {})
    defaults, _ = method_class(method)().stored()
    axes = {"scope": "word", "metric": defaults["metric"], "k": defaults["n_neighbors"]}
    return axes | {name: defaults[name] for name in GRAPH_PARAMETERS if name in defaults}


def _block_settings(corpus: str, block: Config) -> Iterator[Setting]:
    for method in block.get("method", ()):
        if method not in (known := [*NAMED_METHODS, *block["classifiers"]]) and "." not in method:
            raise InputError(f"Unknown method {method!r}. {hint(method, known)}")
        axes = {axis: block.get(axis, [value]) for axis, value in default_axes(method).items()}
        if method not in WITHOUT_VECTORS:
            if not block.get("embedding"):
                raise InputError(f'{method} needs an embedding. Add, say: embedding = "cues"')
            axes = {"embedding": block["embedding"]} | axes
        for values in product(*axes.values()):
            yield Setting(corpus, method, **dict(zip(axes, values, strict=True)))


def _read(path: Path, extending: tuple[Path, ...]) -> Config:
    if path.resolve() in extending or len(extending) > limits.NESTING:
        raise InputError(f"{path} extends itself, or too many others. Remove that line.")
    config = _parse(read_text(path), str(path))
    if "extends" not in config:
        return config
    if not os.path.isfile(base := path.parent / str(config.pop("extends"))):  # noqa: PTH113
        raise InputError(f"{path} extends {base}, which is no file. Correct that line.")
    return _merged(_read(base, (*extending, path.resolve())), config)


def _parse(text: str, where: str) -> Config:
    try:
        return parse_toml(text)
    except ValueError as error:
        raise InputError(f'{where}: {error}. Write TOML, such as: metric = ["cosine"]') from None


def _merged(base: Config, changes: Config) -> Config:
    return base | {
        key: _merged(base[key], value)
        if isinstance(value, dict) and isinstance(base.get(key), dict)
        else value
        for key, value in changes.items()
    }
