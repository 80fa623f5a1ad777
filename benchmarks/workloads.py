"""Inputs for the kernel benchmarks.

``python -m benchmarks.workloads OUT.npy`` encodes 30,000 real occurrences from the corpora in
FASTWSD_DATA. Point FASTWSD_VECTORS at that file to make "bert" data available.
"""

import math
import os
import sys
from functools import cache
from pathlib import Path

import numpy as np
from scipy.sparse import block_diag, csr_array

import fastwsd

CORPORA = [
    "senseval2/train/eng-lex-sample.training.xml",
    "senseval2/test/eng-lex-samp.evaluation.xml",
    "senseval3/EnglishLS.train/EnglishLS.train",
    "senseval3/EnglishLS.test/EnglishLS.test",
    "line-hard-serve/hard.pos",
    "line-hard-serve/interest.pos",
]


def default_source() -> str:
    return "bert" if os.environ.get("FASTWSD_VECTORS") else "gaussian"


@cache
def real_vectors(source: str) -> np.ndarray:
    if source == "bert":
        return np.load(os.environ["FASTWSD_VECTORS"])
    from gensim.models import KeyedVectors

    path = Path(os.environ["FASTWSD_DATA"], "word2vec-sample.bin")
    return KeyedVectors.load_word2vec_format(path, binary=True).vectors


def vectors(source: str, n: int, dim: int = 768, dtype: str = "float32") -> np.ndarray:
    """n vectors of a kind. Real ones are drawn at random; past their number, blends of two."""
    rng = np.random.default_rng(0)
    if source in ("bert", "word2vec"):
        real = real_vectors(source)[:, :dim]
        X = real[np.resize(rng.permutation(len(real)), n)]
        X[len(real) :] += real[rng.integers(0, len(real), max(n - len(real), 0))]
        X[len(real) :] /= 2
    else:
        X = rng.standard_normal((n, dim), np.float32)
    if source == "near-duplicates":
        X = X[rng.integers(0, 4, n)] + X / 1000
    elif source == "late-near-duplicates":  # The first rows are no guide to the rest.
        X = vectors("near-duplicates", n, dim)
        X[:50] = vectors(default_source(), 50, dim)
    elif source == "duplicates":
        X = X[rng.integers(0, 4, n)]
    elif source == "outliers":
        X[:, 0] *= 1000
    return X.astype(dtype, copy=False)


def grouped_vectors(source: str) -> tuple[np.ndarray, np.ndarray]:
    """300 groups of 20 to 500 rows. Real groups are runs of rows, so mostly of one word."""
    rng = np.random.default_rng(0)
    sizes = rng.integers(20, 501, 300)
    pool = real_vectors(source) if source == "bert" else vectors(source, 30_000)
    starts = rng.integers(0, len(pool) - 500, 300)
    X = np.concatenate([pool[start:][:size] for start, size in zip(starts, sizes, strict=True)])
    return X, np.repeat(np.arange(300), sizes)


@cache
def labelled_graph(
    n: int, classes: int = 8, share: float = 0.05, seed: int = 0, part_size: int = 200_000
) -> tuple[csr_array, np.ndarray]:
    """The 10-NN graph of overlapping clusters in random order, and labels for a share of it."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, classes, n)
    X = (rng.standard_normal((classes, 16))[truth] + rng.standard_normal((n, 16))).astype("f4")
    # Huge graphs come in parts of interleaved nodes, so that building them stays quick.
    parts = np.arange(n) % math.ceil(n / part_size)
    y = np.where(rng.random(n) < share, truth, -1)
    y[:classes] = np.arange(classes)
    return fastwsd.knn_graph(X, 10, metric="euclidean", groups=parts), y


@cache
def small_graphs() -> tuple[list[tuple[csr_array, np.ndarray]], csr_array, np.ndarray, np.ndarray]:
    """300 graphs of 20 to 500 nodes: one by one, then as one matrix with labels and groups."""
    sizes = np.random.default_rng(0).integers(20, 501, 300)
    each = [labelled_graph(size, share=0.1, seed=seed) for seed, size in enumerate(sizes)]
    graphs, labels = zip(*each, strict=True)
    return each, block_diag(graphs, "csr"), np.concatenate(labels), np.repeat(np.arange(300), sizes)


if __name__ == "__main__":
    data = Path(os.environ["FASTWSD_DATA"])
    instances = [instance for corpus in CORPORA for instance in fastwsd.read(data / corpus)]
    np.save(sys.argv[1], fastwsd.encode(instances[:30_000], "base")[:, :768])
