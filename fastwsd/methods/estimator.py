"""What the four propagation methods share: the scikit-learn interface around one linear system."""

import warnings
from copy import copy
from inspect import cleandoc
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from fastwsd import _ext
from fastwsd._utils.array_checks import Arrays, ensure
from fastwsd.errors import InputError
from fastwsd.graph.adjacency import Adjacency, as_adjacency, as_sparse, check_weights
from fastwsd.graph.groups import Indices, Partition, number_groups
from fastwsd.graph.neighbors import check_k, kneighbors
from fastwsd.graph.threads import thread_count
from fastwsd.graph.vectors import Metric
from fastwsd.graph.weights import Weights, directed_edges, knn_adjacency, neighbors_to_adjacency
from fastwsd.methods.base import Answerer, Method, Parameters
from fastwsd.methods.batches import fill_by_batch
from fastwsd.methods.examples import Examples, Floats, Verdicts
from fastwsd.methods.labels import Labels, as_labels, fitted_group_numbers
from fastwsd.methods.lazy_sklearn import Classifier, load_sklearn
from fastwsd.methods.solve import Float64s, System, solve

if TYPE_CHECKING:
    from sklearn.utils import Tags

Affinity = Literal["knn", "precomputed"]
MOST_SAVED_STEPS = 1_000_000


class Propagation(Classifier, Method):
    """Base of `LP`, `LGC`, `GRF` and `OMNI`, whose docstrings get these sections too.

    Parameters
    ----------
    n_neighbors : int
        Each row is joined to so many of its nearest.
    metric : {"cosine", "euclidean", "manhattan", "chebyshev"}
    weights : {"binary", "local"}
        Of the edges, as for `fastwsd.knn_graph`.
    affinity : {"knn", "precomputed"}
        With "precomputed", `fit` takes the symmetric weight matrix as X, and `predict` the
        weights from new points (rows) to the fitted ones (columns).
    tol : float
        The relative residual to which each class is solved.
    max_iter : int, optional
        Give up, with a warning, after this many iterations.
    n_steps : int, optional
        Do not solve: take exactly this many steps of the paper's update, starting from zero.
    n_jobs : int, optional
        Threads; by default one for each core that the process may use.

    Attributes
    ----------
    classes_ : array of shape (C,)
    transduction_ : array of shape (n,)
        Each row's class. Ties and unreached rows get the most frequent labelled class.
    label_distributions_ : array of shape (n, C)
        Scores divided by their sum. An unreached row is zero (LGC, GRF) or uniform (LP, OMNI).
    reached_ : bool array of shape (n,)
        Whether any label's evidence arrived.
    n_iter_ : int
        The solver's iterations.
    converged_ : bool
        Whether it met `tol`.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [10], [11], [12]], [0, -1, -1, -1, -1, 1]
    >>> Propagation(n_neighbors=2, metric="euclidean").fit(X, y).transduction_.tolist()
    [0, 0, 0, 1, 1, 1]
    """

    # A uniform prior adds the same to each class, so it is left out of the system and added to
    # the solution: scores far below 1/C then still decide the class.
    _has_prior: ClassVar[bool] = False

    def __init__(
        self,
        n_neighbors: int,
        metric: Metric,
        weights: Weights,
        affinity: Affinity,
        tol: float,
        max_iter: int | None,
        n_steps: int | None,
        n_jobs: int | None,
    ) -> None:
        super().__init__()
        self.n_neighbors, self.metric, self.weights = n_neighbors, metric, weights
        self.affinity, self.n_jobs = affinity, n_jobs
        self.tol, self.max_iter, self.n_steps = tol, max_iter, n_steps

    def system(self, graph: Adjacency, labels: Labels) -> System:
        """The linear system whose solution is the method's scores. A subclass defines it."""
        raise NotImplementedError

    def _verify(self, graph: Adjacency, scores: Float64s, labels: Labels, converged: bool) -> bool:
        """Whether the scores are right, once any have been mended that a small residual hides."""
        return converged

    def _prior_source(self, graph: Adjacency, labels: Labels) -> Float64s:
        """How much of the prior each node receives in B."""
        raise NotImplementedError

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Give every row a class.

        Parameters
        ----------
        X : array of shape (n, d), or the weight matrix (n, n)
        y : array of shape (n,) or (n, C)
            Classes with -1 for unlabelled rows, or soft labels with zero rows for them.
        groups : array of shape (n,), optional
            Solves each group on its own graph, with only the classes that it uses.

        Returns
        -------
        self
        """
        self._check_parameters()
        threads = thread_count(self.n_jobs)
        y = without_column_axis(y)
        if self.affinity == "knn":
            self.X_ = self._validate_vectors(X, reset=True)
            labels = as_labels(y, len(self.X_))
            graph = knn_adjacency(
                self.X_, self.n_neighbors, self.metric, groups, self.weights, threads
            )
            self.groups_, self._group_of = number_groups(groups, len(self.X_))
        else:
            X = as_sparse(X)
            self.n_features_in_ = X.shape[1]
            labels = as_labels(y, X.shape[0])
            self.groups_, self._group_of = number_groups(groups, X.shape[0])
            graph = as_adjacency(X, self._group_of, threads)
        return self._fit_graph(graph, labels, threads)

    def _fit_graph(self, graph: Adjacency, labels: Labels, threads: int) -> Self:
        self.classes_ = labels.classes
        self._counts = labels.counts(self._group_of, len(self.groups_))
        self._counts[~self._counts.any(axis=1)] = self._counts.sum(axis=0)
        self._propagate(graph, labels, threads)
        if not self.converged_ and self.n_steps is None:
            from sklearn.exceptions import ConvergenceWarning

            warnings.warn(
                f"{type(self).__name__} stopped after {self.n_iter_} iterations, short of "
                f"tol={self.tol:g}; raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self

    def _propagate(self, graph: Adjacency, labels: Labels, threads: int) -> None:
        system, present = self.system(graph, labels), self._counts > 0
        used_columns, background = present.shape[1] - present[:, ::-1].argmax(axis=1), None
        if self._has_prior and self.n_steps is not None:
            # Before convergence rows do not sum to 1, so the prior needs a column of its own.
            system.values = np.pad(system.values, ((0, 0), (0, 1)))
            used_columns, background = None, self._prior_source(graph, labels)
        scores, self.n_iter_, self.converged_ = solve(
            graph,
            system,
            Partition.of(self._group_of, len(graph.degrees), len(self.groups_)),
            tol=self.tol,
            threads=threads,
            used_columns=used_columns,
            max_iter=self.max_iter,
            n_steps=self.n_steps,
            background=background,
        )
        if self.n_steps is None:
            self.converged_ = self._verify(graph, scores, labels, self.converged_)
        if background is not None:
            totals = scores.sum(axis=1, keepdims=True)
            scores = scores[:, :-1] / np.where(totals > 0, totals, 1)
        self._evidence = scores
        self.transduction_, self.label_distributions_, self.reached_ = self._decide(
            scores, self._group_of
        )

    def _decide(self, scores: Float64s, groups: Indices | None) -> tuple[np.ndarray, Float64s, Any]:
        """Classes, distributions and reached rows. Without a prior, `scores` is overwritten."""
        distributions = np.empty_like(scores) if self._has_prior else scores
        tie = min(10 * self.tol, 1e-4) if self.n_steps is None else 1e-12  # the solver's noise
        threads = thread_count(self.n_jobs)
        best, reached = _ext.propagation.decide(
            scores, groups, self._counts, distributions, self._has_prior, tie, threads
        )
        return self.classes_[best], distributions, reached

    def predict(self, X: Any, groups: ArrayLike | None = None) -> np.ndarray:
        """Classes for new points, from their fitted neighbours; nothing is solved again.

        Parameters
        ----------
        X : array of shape (m, d), or the weights to the fitted nodes (m, n)
            The new points.
        groups : array of shape (m,), optional
            Needed if, and only if, `fit` had groups.

        Returns
        -------
        array of shape (m,)
        """
        return self._decide(*self._neighbor_scores(X, groups))[0]

    def predict_proba(self, X: Any, groups: ArrayLike | None = None) -> Float64s:
        """The mean distribution of each point's neighbours; label frequencies if none has any.

        Parameters
        ----------
        X : array of shape (m, d), or the weights to the fitted nodes (m, n)
            The new points.
        groups : array of shape (m,), optional
            Needed if, and only if, `fit` had groups.

        Returns
        -------
        array of shape (m, C)
            Its columns are in the order of `classes_`.
        """
        scores, numbers = self._neighbor_scores(X, groups)
        _, distributions, reached = self._decide(scores, numbers)
        counts = self._counts if numbers is None else self._counts[numbers[~reached]]
        distributions[~reached] = counts / counts.sum(axis=1, keepdims=True)
        return distributions

    def _neighbor_scores(self, X: Any, groups: ArrayLike | None) -> tuple[Float64s, Indices | None]:
        if not hasattr(self, "transduction_"):
            from sklearn.utils.validation import check_is_fitted

            check_is_fitted(self, "transduction_")
        X = self._validate_vectors(X, reset=False) if self.affinity == "knn" else as_sparse(X)
        fitted_groups = None if self._group_of is None else self.groups_
        numbers = fitted_group_numbers(groups, X.shape[0], fitted_groups)
        n_fitted = len(self._evidence)
        if self.affinity == "knn":
            found = kneighbors(
                self.X_,
                min(self.n_neighbors, n_fitted),
                metric=self.metric,
                queries=X,
                groups=self._group_of,
                query_groups=numbers,
                n_jobs=self.n_jobs,
            )
            X = directed_edges(*found, n_fitted, self.weights)
        elif X.shape[1] != n_fitted:
            raise InputError(f"X has {X.shape[1]} columns; give one to each of {n_fitted} nodes.")
        check_weights(X)
        totals = X @ np.ones((n_fitted, 1))
        return X @ self._evidence / np.where(totals > 0, totals, 1), numbers

    def _check_parameters(self) -> None:
        if self.affinity not in ("knn", "precomputed"):
            raise InputError(f"Unknown affinity {self.affinity!r}; choose from knn, precomputed.")
        check_positive("tol", self.tol, below=1)
        for name, count in ("max_iter", self.max_iter), ("n_steps", self.n_steps):
            if count is not None and (not isinstance(count, Integral) or count < 1):
                raise InputError(f"{name} must be None or a whole number from 1 up, not {count!r}.")

    def check_for_text(self) -> None:
        if self.affinity != "knn":
            raise InputError("The graph is built from the text's vectors: use affinity='knn'.")

    @classmethod
    def restore(cls, parameters: Parameters, arrays: Arrays, examples: Examples) -> Self:
        method = super().restore(parameters, arrays, examples)
        ensure(method.affinity == "knn", "affinity")
        ensure((method.n_steps or 0) <= MOST_SAVED_STEPS, "n_steps")
        return method

    def _answerer(self) -> Answerer:
        """One graph serves every fold."""
        vectors, _, groups, *_ = self.examples_
        check_k(self.n_neighbors)
        k = min(self.n_neighbors, int(np.bincount(groups).max()))

        def search(rows: Indices, threads: int) -> tuple[np.ndarray, Indices]:
            distances, found = kneighbors(
                vectors[rows], k, metric=self.metric, groups=groups[rows], n_jobs=threads
            )
            return distances, np.where(found >= 0, rows[found], -1)

        distances, indices = fill_by_batch(search, groups, thread_count(self.n_jobs))
        graph, on_graph = neighbors_to_adjacency(distances, indices, self.weights), copy(self)
        on_graph.groups_, on_graph._group_of = number_groups(groups, len(groups))

        def answer(labels: Floats, rows: Indices) -> Verdicts:
            self._check_parameters()
            on_graph._fit_graph(graph, as_labels(labels, len(labels)), thread_count(self.n_jobs))
            parts = on_graph.label_distributions_, on_graph.transduction_, on_graph.reached_
            return Verdicts._make(part[rows] for part in parts)

        return answer

    def _verdicts(self, examples: Examples, rows: Indices) -> Verdicts:
        """All at once, since each call goes through all the fitted rows."""
        vectors, _, groups, *_ = examples.take(rows)
        verdicts = Verdicts.of(self.predict_proba(vectors, groups))
        # The probabilities can round away the evidence that decides.
        return verdicts._replace(best=self.predict(vectors, groups))

    def __sklearn_tags__(self) -> "Tags":
        load_sklearn()
        tags = super().__sklearn_tags__()
        precomputed = self.affinity == "precomputed"
        tags.input_tags.pairwise = tags.input_tags.sparse = precomputed
        tags.input_tags.positive_only = precomputed
        return tags


def without_column_axis(y: Any) -> Any:
    """scikit-learn takes one column for classes, with a warning."""
    if getattr(y, "shape", ())[1:] != (1,):
        return y
    from sklearn.utils import column_or_1d

    return column_or_1d(y, warn=True)


def with_shared_docs[MethodT: Propagation](method: type[MethodT]) -> type[MethodT]:
    """Continue a docstring that ends in its own parameters, so that `help` shows them all."""
    if method.__doc__ and Propagation.__doc__:  # python -OO has none.
        shared = cleandoc(Propagation.__doc__).split("----------", 1)[1]
        method.__doc__ = cleandoc(method.__doc__) + shared.replace("Propagation", method.__name__)
    return method


def check_positive(name: str, value: Any, *, below: float = np.inf) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < below:
        raise InputError(f"{name} must lie strictly between 0 and {below:g}, not {value!r}.")
