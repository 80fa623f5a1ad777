"""What the default method learns without labels: centring, whitening and graph smoothing."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from fastwsd.graph.adjacency import as_adjacency
from fastwsd.graph.groups import Indices, Partition
from fastwsd.graph.weights import knn_graph
from fastwsd.methods.examples import Examples, Floats, rows_by_group
from fastwsd.methods.solve import System, solve

FORM_SHARE = 0.5  # of a word form's own mean that is removed: forms do say something of senses
FORM_DOUBT = 5  # rows at which a form's mean is trusted by half
LOUDEST_AXIS = 1.5  # times the mean variance; some encoders have a few axes that drown the rest

WHITENING_WORDS = 8  # Fewer say too little about what all words share.
WHITENING_ROWS = 200  # of each word, so that no word dominates
WHITENING_FLOOR, WHITENING_CAP = 1.5, 10  # on variances, in units of their mean
SHARED_SENSE = 0.1  # A direction with this much of all variance is a sense that words share.

NEIGHBOURS = 15
SMOOTHING = 0.5  # the neighbours' share of a smoothed vector
COLUMNS_AT_ONCE = 64
TINY = 1e-5  # What is shorter after centring is rounding error.


class Space(NamedTuple):
    """Maps vectors to unit vectors in which a word's senses stand out."""

    word_centres: Floats
    form_centres: Floats
    axis_scales: Floats
    whitening: Floats  # (2, d, d) for even and odd words, or (0, d, d)

    @classmethod
    def fit(cls, examples: Examples, threads: int = 1) -> tuple["Space", Floats]:
        """The space, and the examples in it."""
        vectors, groups, forms = unit(examples.vectors), examples.groups, examples.forms
        word_centres, _ = _means(vectors, groups)
        form_means, sizes = _means(vectors, forms)
        word_of = np.zeros(len(form_means), np.int64)
        word_of[forms] = groups
        share = FORM_SHARE * sizes / (sizes + FORM_DOUBT)
        form_centres = share * form_means + (1 - share) * word_centres[word_of]
        vectors -= form_centres[forms]
        unit(vectors, out=vectors)
        variances = np.einsum("ij,ij->j", vectors, vectors) + TINY
        axis_scales = np.maximum(variances / (LOUDEST_AXIS * variances.mean()), 1) ** -0.5
        unit(np.multiply(vectors, axis_scales, out=vectors), out=vectors)
        space = cls(word_centres, form_centres, axis_scales, _whitening(vectors, groups, threads))
        return space, space._whiten(vectors, groups)

    def transform(self, new: Examples) -> Floats:
        centres, is_new = self.form_centres[new.forms], new.forms < 0
        centres[is_new] = self.word_centres[new.groups[is_new]]
        vectors = unit(new.vectors)
        vectors -= centres
        vectors *= self.axis_scales
        return self._whiten(unit(vectors, out=vectors), new.groups)

    def _whiten(self, vectors: Floats, groups: Indices) -> Floats:
        for half, matrix in enumerate(self.whitening):
            rows = groups % 2 == half
            vectors[rows] = vectors[rows] @ matrix
        return unit(vectors, out=vectors) if len(self.whitening) else vectors


def unit(vectors: Floats, out: Floats | None = None) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.divide(vectors, np.where(lengths > TINY, lengths, np.inf), out=out)


def _means(vectors: Floats, numbers: Indices) -> tuple[Floats, Floats]:
    n = len(numbers)
    members = csr_array((np.ones(n, np.float32), (numbers, np.arange(n))))
    sizes = np.bincount(numbers).astype(np.float32)[:, None]
    return members @ vectors / np.maximum(sizes, 1), sizes


def _whitening(vectors: Floats, groups: Indices, threads: int) -> Floats:
    """Damp the directions in which *other* words vary: topic and syntax, more than sense.

    A word's own variance is mostly its senses, so each half of the words gets the other's matrix.
    """
    width = vectors.shape[1]
    none = np.empty((0, width, width), np.float32)
    if groups.max() + 1 < WHITENING_WORDS:
        return none
    samples = [rows[:: -(-len(rows) // WHITENING_ROWS)] for _, rows in rows_by_group(groups)]

    def spectrum(half: int) -> tuple[Floats, Floats]:
        others = vectors[np.concatenate(samples[1 - half :: 2])]
        return np.linalg.eigh(others.T @ others)

    # LAPACK makes poor use of its own threads here.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(threads, 2)) as pool:
        spectra = list(pool.map(spectrum, (0, 1)))
    matrices = []
    for variances, directions in spectra:
        if variances[-1] >= SHARED_SENSE * variances.sum():
            return none
        kept = np.clip(variances / variances.mean(), 0, WHITENING_CAP) + WHITENING_FLOOR
        matrices.append(directions / np.sqrt(kept))
    return np.stack(matrices)


def smooth(vectors: Floats, groups: Indices, threads: int) -> Floats:
    """Overwrite X with Z = (1 − a) X + a P Z, for the random walk P on each word's k-NN graph.

    The result is divided by each word's root mean square length, and those are returned.
    """
    graph = knn_graph(vectors, NEIGHBOURS, groups=groups, weights="local", n_jobs=threads)
    adjacency = as_adjacency(graph, groups, threads)
    partition = Partition.of(groups, len(groups), groups.max() + 1)
    diagonal, rows = adjacency.degrees / SMOOTHING, np.arange(len(vectors))
    own_share = (1 - SMOOTHING) * diagonal[:, None]
    for start, stop in pairwise(range(0, vectors.shape[1] + COLUMNS_AT_ONCE, COLUMNS_AT_ONCE)):
        system = System(diagonal, rows, own_share * vectors[:, start:stop])
        vectors[:, start:stop] = solve(
            adjacency, system, partition, tol=0.01, threads=threads, resolve_far_nodes=False
        ).x
    squares, _ = _means(np.einsum("ij,ij->i", vectors, vectors)[:, None], groups)
    lengths = np.sqrt(np.where(squares > 0, squares, 1))
    vectors /= lengths[groups]
    return lengths[:, 0]


def features(examples: Examples, threads: int) -> Floats:
    """The examples' smoothed vectors. They do not depend on the labels."""
    _, vectors = Space.fit(examples, threads)
    smooth(vectors, examples.groups, threads)
    return vectors
