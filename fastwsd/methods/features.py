"""What the default method learns without labels: centring, whitening and graph smoothing."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from fastwsd.graph.groups import Indices, Partition
from fastwsd.graph.weights import knn_adjacency
from fastwsd.methods.batches import fill_by_batch, map_batches, one_blas_thread
from fastwsd.methods.examples import Examples, Floats, rows_by_group
from fastwsd.methods.solve import System, solve

FORM_SHARE = 0.5  # of a word form's own mean that is removed: forms do say something of senses
FORM_DOUBT = 5  # rows at which a form's mean is trusted by half
LOUDEST_AXIS = 1.5  # times the mean variance; some encoders have a few axes that drown the rest

WHITENING_WORDS = 8  # Fewer say too little about what all words share.
WHITENING_ROWS = 200  # of each word, so that no word dominates
WHITENING_FLOOR, WHITENING_CAP = 1.5, 10  # on variances, in units of their mean
SHARED_SENSE = 0.1  # A direction with this much of all variance is a sense that words share.

NEIGHBORS = 15
SMOOTHING = 0.65  # the neighbours' share of a smoothed vector
ROWS_AT_ONCE, COLUMNS_AT_ONCE = 2048, 64
TINY = 1e-5  # What is shorter after centring is rounding error.


class Space(NamedTuple):
    """Maps vectors to unit vectors in which a word's senses stand out."""

    word_centres: Floats
    form_centres: Floats
    axis_scales: Floats
    whitening: Floats  # (2, d, d) for even and odd words, or (0, d, d)

    @classmethod
    def fit(cls, examples: Examples, threads: int = 1) -> "Space":
        width = examples.vectors.shape[1]
        word_centres = np.zeros((examples.groups.max() + 1, width), np.float32)
        form_centres = np.zeros((examples.forms.max() + 1, width), np.float32)

        def centre(rows: Indices, _: int) -> Floats:
            vectors, _labels, groups, forms, *_rest = examples.take(rows)
            unit(vectors, out=vectors)
            words, word_means, _sizes = _means(vectors, groups)
            word_centres[words] = word_means
            own, form_means, sizes = _means(vectors, forms)
            word_of = groups[np.unique(forms, return_index=True)[1]]
            share = FORM_SHARE * sizes / (sizes + FORM_DOUBT)
            form_centres[own] = share * form_means + (1 - share) * word_centres[word_of]
            vectors -= form_centres[forms]
            unit(vectors, out=vectors)
            return np.einsum("ij,ij->j", vectors, vectors)

        variances = sum(map_batches(centre, examples.groups, threads), np.full(width, TINY, "f4"))
        axis_scales = np.maximum(variances / (LOUDEST_AXIS * variances.mean()), 1) ** -0.5
        space = cls(word_centres, form_centres, axis_scales, np.empty((0, width, width), "f4"))
        return space._replace(whitening=_whitening(space, examples, threads))

    def transform(self, new: Examples) -> Floats:
        if len(new.groups) <= ROWS_AT_ONCE:
            return self._transform(new)
        vectors = np.empty(new.vectors.shape, np.float32)
        for rows in _parts(np.arange(len(vectors))):
            vectors[rows] = self._transform(new.take(rows))
        return vectors

    def _transform(self, new: Examples) -> Floats:
        centres, is_new = self.form_centres[new.forms], new.forms < 0
        centres[is_new] = self.word_centres[new.groups[is_new]]
        vectors = unit(new.vectors)
        vectors -= centres
        vectors *= self.axis_scales
        unit(vectors, out=vectors)
        for half, matrix in enumerate(self.whitening):
            rows = new.groups % 2 == half
            vectors[rows] = vectors[rows] @ matrix
        return unit(vectors, out=vectors) if len(self.whitening) else vectors


def unit(vectors: Floats, out: Floats | None = None) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.divide(vectors, np.where(lengths > TINY, lengths, np.inf), out=out)


def _parts(rows: Indices) -> list[Indices]:
    return np.array_split(rows, len(rows) // ROWS_AT_ONCE + 1)


def _means(vectors: Floats, numbers: Indices) -> tuple[Indices, Floats, Floats]:
    """The distinct numbers, and the mean and the count of each one's rows."""
    distinct, counts = np.unique(numbers, return_counts=True)
    sums = np.array([vectors[rows].sum(axis=0) for _, rows in rows_by_group(numbers)])
    sizes = counts.astype(np.float32)[:, None]
    return distinct, sums / sizes, sizes


def _whitening(space: Space, examples: Examples, threads: int) -> Floats:
    """Damp the directions in which *other* words vary: topic and syntax, more than sense.

    A word's own variance is mostly its senses, so each half of the words gets the other's matrix.
    """
    uses = np.flatnonzero(~examples.is_entry)
    halves: tuple[list[Indices], list[Indices]] = [], []
    for word, own in rows_by_group(examples.groups[uses]):
        halves[word % 2].append(uses[own[:: -(-len(own) // WHITENING_ROWS)]])
    if 2 * min(map(len, halves)) < WHITENING_WORDS:
        return space.whitening

    def spectrum(half: int) -> tuple[Floats, Floats]:
        others = np.concatenate(halves[1 - half])
        vectors = (space.transform(examples.take(rows)) for rows in _parts(others))
        return np.linalg.eigh(sum(part.T @ part for part in vectors))

    with one_blas_thread(), ThreadPoolExecutor(min(threads, 2)) as pool:
        spectra = list(pool.map(spectrum, (0, 1)))
    matrices = []
    for variances, directions in spectra:
        if variances[-1] >= SHARED_SENSE * variances.sum():
            return space.whitening
        kept = np.clip(variances / variances.mean(), 0, WHITENING_CAP) + WHITENING_FLOOR
        matrices.append(directions / np.sqrt(kept))
    return np.stack(matrices)


def smooth(
    vectors: Floats,
    groups: Indices,
    threads: int,
    share: float = SMOOTHING,
    priors: Floats | None = None,
) -> Floats:
    """Overwrite X with Z = (1 − share) X + share P Z, for the walk P on each word's k-NN graph.

    Each row is then divided by its word's root mean square length, and those are returned.
    `priors` are smoothed on the same graph, and keep their scale.
    """
    adjacency = knn_adjacency(vectors, NEIGHBORS, "cosine", groups, "local", threads)
    words, places = np.unique(groups, return_inverse=True)
    partition = Partition.of(places, len(places), len(words))
    diagonal, rows = adjacency.degrees / share, np.arange(len(vectors))
    own_share = (1 - share) * diagonal[:, None]
    starts = range(0, vectors.shape[1], COLUMNS_AT_ONCE)
    blocks = [vectors[:, start : start + COLUMNS_AT_ONCE] for start in starts]
    for columns in blocks if priors is None else [*blocks, priors]:
        system = System(diagonal, rows, own_share * columns)
        columns[:] = solve(
            adjacency, system, partition, tol=0.01, threads=threads, resolve_far_nodes=False
        ).x
    _, squares, _ = _means(np.einsum("ij,ij->i", vectors, vectors)[:, None], groups)
    lengths = np.sqrt(np.where(squares > 0, squares, 1))[places]
    vectors /= lengths
    return lengths[:, 0]


def smoothed_examples(examples: Examples, threads: int, share: float = SMOOTHING) -> Examples:
    """With smoothed vectors and priors. They do not depend on the labels."""
    space = Space.fit(examples, threads)

    def smoothed(rows: Indices, threads: int) -> tuple[Floats, ...]:
        batch = examples.take(rows)
        vectors = space.transform(batch)
        smooth(vectors, batch.groups, threads, share, batch.priors)
        return (vectors,) if batch.priors is None else (vectors, batch.priors)

    parts = fill_by_batch(smoothed, examples.groups, threads)
    return examples._replace(**dict(zip(("vectors", "priors"), parts, strict=False)))
