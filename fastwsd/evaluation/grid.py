"""Evaluates settings on one corpus, sharing neighbours, graphs and draws among them."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from importlib import import_module
from typing import Any

from sklearn.base import ClassifierMixin
from threadpoolctl import threadpool_limits

from fastwsd.errors import InputError
from fastwsd.evaluation import baselines
from fastwsd.evaluation.config import GRAPH_METHODS, GRAPH_PARAMETERS, Config, Setting
from fastwsd.evaluation.datasets import Dataset
from fastwsd.evaluation.draws import AnswerMatrix, Draws, count_right, draw_labels, validation_draws
from fastwsd.evaluation.propagation import on_corpus_graph, on_word_graphs
from fastwsd.graph.neighbors import kneighbors
from fastwsd.graph.threads import thread_count
from fastwsd.graph.vectors import Vectors
from fastwsd.graph.weights import neighbors_to_adjacency
from fastwsd.methods.batches import one_blas_thread
from fastwsd.methods.lazy_sklearn import load_sklearn
from fastwsd.methods.network import Network
from fastwsd.methods.registry import METHODS, as_method, method_class

SettingCounts = tuple[Setting, list[list[int]], list[int]]  # the last two as in `Outcome`


class Grid:
    def __init__(self, data: Dataset, config: Config, n_jobs: int | None) -> None:
        self.data, self.config, self.n_jobs = data, config, n_jobs
        self.is_clean = config["protocol"] == "clean"
        self.draws = draw_labels(
            data,
            config["trials"],
            config["ratio"],
            config["seed"],
            score_unchosen=not self.is_clean,
        )

    def evaluate(
        self, settings: list[Setting], X: Vectors, candidates: set[Setting]
    ) -> Iterator[SettingCounts]:
        """The `candidates` are cross-validated too, so that one of them can be chosen."""
        searches = defaultdict(list)
        for setting in settings:
            if setting.method in GRAPH_METHODS:
                searches[setting.scope, setting.metric].append(setting)
                continue
            # Threads only slow down products this small; and few labels make scikit-learn warn.
            with (
                one_blas_thread(),
                threadpool_limits(1, "openmp"),
                warnings.catch_warnings(action="ignore", category=UserWarning),
            ):
                answers = self._baseline(setting, X)
            yield setting, self._count(answers), []
        for search in searches.values():
            yield from self._on_graphs(search, X, candidates)

    @property
    def threads(self) -> int:
        return thread_count(self.n_jobs)

    @cached_property
    def _folds(self) -> Draws:
        return validation_draws(self.data, self.draws, self.config["folds"])

    def _on_graphs(
        self, settings: list[Setting], X: Vectors, candidates: set[Setting]
    ) -> Iterator[SettingCounts]:
        """The settings have one scope and metric, so one search serves every k."""
        by_k = defaultdict(list)
        for setting in settings:
            by_k[min(setting.k or 1, len(X))].append(setting)
        metric: Any = settings[0].metric
        groups = self.data.word_of if settings[0].scope == "word" else None
        propagate = on_corpus_graph if groups is None else on_word_graphs
        distances, indices = kneighbors(
            X, max(by_k), metric=metric, groups=groups, n_jobs=self.threads
        )

        def on_graph(k: int) -> list[SettingCounts]:
            graph = neighbors_to_adjacency(distances[:, :k], indices[:, :k])
            counts = []
            for setting in by_k[k]:
                run, validation = partial(propagate, _estimator(setting), graph, self.data), []
                if setting in candidates:
                    right = count_right(self.data, self._folds, run(self._folds))[:, 0]
                    validation = right.reshape(-1, self.config["folds"]).sum(axis=1).tolist()
                counts.append((setting, self._count(run(self.draws)), validation))
            return counts

        with one_blas_thread(), ThreadPoolExecutor(self.threads) as pool:
            for counts in pool.map(on_graph, by_k):
                yield from counts

    def _count(self, answers: AnswerMatrix) -> list[list[int]]:
        return count_right(self.data, self.draws, answers).tolist()

    def _baseline(self, setting: Setting, X: Vectors) -> AnswerMatrix:
        task = self.data, self.draws
        match setting.method:
            case "mfs":
                return baselines.most_frequent_sense(*task)
            case "lesk":
                return baselines.lesk(*task)
            case "svm":
                return baselines.word_by_word(*task, X, baselines.linear_svm)
            case "self-training":
                return baselines.word_by_word(*task, X, baselines.self_training)
            case "1-nn":
                metric: Any = setting.metric
                return baselines.word_by_word(
                    *task, X, partial(baselines.nearest_neighbor, metric=metric)
                )
        name = setting.method
        method = as_method(
            name if name in METHODS else build_classifier(name, self.config), self.threads
        )
        if isinstance(method, Network):
            method.seed = self.config["seed"]
        return baselines.all_words_at_once(*task, X, method)


def cells(settings: list[Setting]) -> list[list[Setting]]:
    """Units of work for a cluster: the settings that share a graph, and each other one alone."""
    found = defaultdict(list)
    for setting in settings:
        is_graph = setting.method in GRAPH_METHODS
        found[(setting.scope, setting.metric, setting.k) if is_graph else setting].append(setting)
    return list(found.values())


def evaluate_cell(
    grid: Grid, X: Vectors, candidates: set[Setting], cell: list[Setting]
) -> list[SettingCounts]:
    return list(grid.evaluate(cell, X, candidates))


def build_classifier(name: str, config: Config) -> Any:
    """A method that is the dotted name of a class, or has a table under [classifiers]."""
    options = dict(config["classifiers"].get(name, {"class": name}))
    module, _, attribute = str(options.pop("class", "")).rpartition(".")
    load_sklearn()  # Our own estimators may be named too.
    try:
        kind = getattr(import_module(module), attribute)
        if not (isinstance(kind, type) and issubclass(kind, ClassifierMixin)):
            raise TypeError("it is no scikit-learn classifier")
        model = kind(**options)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot build the method {name}: {error}. Name a class, such as sklearn.svm.SVC."
        ) from None
    if model.get_params().get("random_state", 0) is None:
        model.set_params(random_state=config["seed"] % 2**32)
    return model


def _estimator(setting: Setting) -> Any:
    parameters = {name: value for name in GRAPH_PARAMETERS if (value := getattr(setting, name))}
    return method_class(setting.method)(**parameters)
