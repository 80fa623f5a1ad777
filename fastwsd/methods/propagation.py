"""The four methods of Sousa, Milios and Berton (2020), with that paper's settings as defaults.

A is the graph, D its degrees, L = D − A, Y the labels and b the uniform prior. Each method says
how its fixed point becomes (M − A) X = B.
"""

import numpy as np

from fastwsd.graph.adjacency import Adjacency
from fastwsd.graph.vectors import Metric
from fastwsd.graph.weights import Weights
from fastwsd.methods.elimination import settle
from fastwsd.methods.estimator import Affinity, Propagation, check_positive, with_shared_docs
from fastwsd.methods.labels import Labels
from fastwsd.methods.solve import LOCAL_TOL, Float64s, System


@with_shared_docs
class LP(Propagation):
    """Confidence-aware label propagation (CAMLP; Yamaguchi et al. 2016).

    Solves (I + βL) F = Y on labelled rows and b on the others. A labelled row can change class.

    Parameters
    ----------
    beta : float
        Above 0. A larger one trusts the neighbours more.
    """

    _has_prior = True

    def __init__(
        self,
        *,
        beta: float = 0.25,
        n_neighbors: int = 5,
        metric: Metric = "cosine",
        weights: Weights = "binary",
        affinity: Affinity = "knn",
        tol: float = 1e-6,
        max_iter: int | None = None,
        n_steps: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.beta = beta
        super().__init__(n_neighbors, metric, weights, affinity, tol, max_iter, n_steps, n_jobs)

    def system(self, graph: Adjacency, labels: Labels) -> System:
        check_positive("beta", self.beta)
        return System(graph.degrees + 1 / self.beta, labels.rows, labels.weights / self.beta)

    def _prior_source(self, graph: Adjacency, labels: Labels) -> Float64s:
        source = np.full(len(graph.degrees), 1 / self.beta)
        source[labels.rows] = 0
        return source


@with_shared_docs
class LGC(Propagation):
    """Local and global consistency (Zhou et al. 2004).

    Solves (I − α D^(-1/2) A D^(-1/2)) F = (1 − α) Y. A labelled row can change class.

    Parameters
    ----------
    alpha : float
        Between 0 and 1. With a larger one, labels spread farther.
    """

    def __init__(
        self,
        *,
        alpha: float = 0.25,
        n_neighbors: int = 15,
        metric: Metric = "cosine",
        weights: Weights = "binary",
        affinity: Affinity = "knn",
        tol: float = 1e-6,
        max_iter: int | None = None,
        n_steps: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        super().__init__(n_neighbors, metric, weights, affinity, tol, max_iter, n_steps, n_jobs)

    def system(self, graph: Adjacency, labels: Labels) -> System:
        # X = D^(-1/2) F, up to a constant; neither factor survives dividing a row by its sum.
        check_positive("alpha", self.alpha, below=1)
        degrees = np.where(graph.degrees > 0, graph.degrees, 1)
        sources = labels.weights * np.sqrt(degrees[labels.rows, None])
        return System(degrees / self.alpha, labels.rows, sources, scaled_norm=True)


@with_shared_docs
class GRF(Propagation):
    """Gaussian random fields, or the harmonic function (Zhu et al. 2003).

    Labelled rows keep their labels, and each other row is the mean of its neighbours.

    Parameters
    ----------
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 6,
        metric: Metric = "cosine",
        weights: Weights = "binary",
        affinity: Affinity = "knn",
        tol: float = 1e-6,
        max_iter: int | None = None,
        n_steps: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(n_neighbors, metric, weights, affinity, tol, max_iter, n_steps, n_jobs)

    def system(self, graph: Adjacency, labels: Labels) -> System:
        return System(graph.degrees, labels.rows, labels.weights, clamped=True)

    def _verify(self, graph: Adjacency, scores: Float64s, labels: Labels, converged: bool) -> bool:
        if not converged and self.max_iter is not None:
            return False
        # The others' systems hold a multiple of the identity, which bounds their errors.
        slack = max(LOCAL_TOL * self.tol, 1e-10) if converged else -1
        return settle(graph, scores, labels.rows, slack)


@with_shared_docs
class OMNI(Propagation):
    """OMNI-Prop (Yamaguchi et al. 2015).

    Labelled rows keep their labels, and each other row resembles those that share its neighbours.
    With M = D + λI, solves (M − A M⁻¹ A) F = λ (1 + A M⁻¹ 1) bᵀ on the unlabelled rows.

    Parameters
    ----------
    lam : float
        λ, above 0. A larger one trusts the prior more.
    """

    _has_prior = True

    def __init__(
        self,
        *,
        lam: float = 1.0,
        n_neighbors: int = 4,
        metric: Metric = "cosine",
        weights: Weights = "binary",
        affinity: Affinity = "knn",
        tol: float = 1e-6,
        max_iter: int | None = None,
        n_steps: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.lam = lam
        super().__init__(n_neighbors, metric, weights, affinity, tol, max_iter, n_steps, n_jobs)

    def system(self, graph: Adjacency, labels: Labels) -> System:
        check_positive("lam", self.lam)
        diagonal = graph.degrees + self.lam
        return System(diagonal, labels.rows, labels.weights, clamped=True, two_hops=True)

    def _prior_source(self, graph: Adjacency, labels: Labels) -> Float64s:
        return self.lam * (1 + graph.tocsr() @ (1 / (graph.degrees + self.lam)))
