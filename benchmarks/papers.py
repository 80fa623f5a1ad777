"""The papers' workloads beside plain loops. All need the corpora in FASTWSD_DATA.

python -m benchmarks.papers windows | grid | networks | default-networks
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import fastwsd
from benchmarks.compare import best_time
from fastwsd.data.installed import data_folder
from fastwsd.encoders import make_encoder
from fastwsd.encoders.contexts import content_word, windows
from fastwsd.encoders.static import DECAY, WINDOW, window_sums
from fastwsd.encoders.vector_files import WordVectors
from fastwsd.evaluation import run_experiment
from fastwsd.evaluation.config import DEFAULTS, read_config
from fastwsd.evaluation.corpora import describe_corpus, load_corpus
from fastwsd.evaluation.datasets import Dataset
from fastwsd.evaluation.draws import draw_labels
from fastwsd.methods.examples import rows_by_group
from fastwsd.methods.network import Network
from fastwsd.word_networks.model import wordnet_entry
from fastwsd.word_networks.training import TEST, encode_split, split_corpora

GRID = Path(__file__).parents[1] / "experiments" / "grid.toml"
# Ours, as nearly as MLPClassifier allows.
SAME_SHAPE = {"hidden_layer_sizes": 32, "activation": "logistic", "alpha": 0.3, "max_iter": 60}
SAME_SHAPE |= {"learning_rate_init": 0.05, "batch_size": 10**6}


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - start, result


def senseval3() -> Dataset:
    spec = describe_corpus("senseval3", DEFAULTS)
    return load_corpus(spec, data_folder().joinpath, 0, definitions=False)


def race_windows() -> None:
    from gensim.models import KeyedVectors

    path = data_folder() / "word2vec-sample.bin"
    loading, keyed = timed(KeyedVectors.load_word2vec_format, path, binary=True)
    opening, vectors = timed(WordVectors, path)
    context = windows(senseval3().instances, WINDOW, content_word)
    spelt = [word if word in keyed else word.lower() for word in context.words]
    rows = [[spelt[place] for place in row] for row in np.hstack(context[1:])]
    weights, table = np.tile(DECAY, 2).tolist(), vectors.look_up(context.words)

    def loop() -> np.ndarray:
        sums = np.zeros((len(rows), keyed.vector_size), np.float32)
        for total, words in zip(sums, rows, strict=True):
            for weight, word in zip(weights, words, strict=True):
                if word in keyed:
                    total += weight * keyed[word]
        return sums

    np.testing.assert_allclose(window_sums(context, table), loop(), atol=1e-5)
    theirs, ours = best_time(loop), best_time(lambda: window_sums(context, table))
    looking = best_time(lambda: vectors.look_up(context.words))
    print(f"Window sums: {ours:.4f} s, gensim loop {theirs:.3f} s, {theirs / ours:.0f}×")
    print(f"Reading the words' vectors from the file as well: {theirs / (ours + looking):.0f}×")
    print(f"Opening the file: {opening:.3f} s, gensim {loading:.3f} s")


def prepare(method: str, A: Any) -> tuple[Any, np.ndarray]:
    """A method's update F ← P F + s Y, at the paper's settings."""
    degrees = A.sum(axis=1)
    if method == "lgc":
        roots = sparse.diags_array(degrees**-0.5)
        return 0.25 * roots @ A @ roots, np.full(len(degrees), 0.75)
    if method == "lp":
        return sparse.diags_array(0.25 / (1 + 0.25 * degrees)) @ A, 1 / (1 + 0.25 * degrees)
    P = sparse.diags_array(1 / (degrees + (method == "omni"))) @ A
    return P, np.ones(len(degrees))


def thirty_steps(method: str, P: Any, source: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    F, given = source, source[labelled]
    for _ in range(30):
        F = P @ (P @ F) if method == "omni" else P @ F
        if method in ("grf", "omni"):
            F[labelled] = given
        else:
            F += source
    return F.argmax(axis=1)


def dense_solve(method: str, M: np.ndarray, source: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    if method in ("lp", "lgc"):
        return linalg.solve(M, source, check_finite=False, assume_a="gen").argmax(axis=1)
    rows = M[~labelled]
    F = linalg.solve(rows[:, ~labelled], -rows @ source, check_finite=False, assume_a="gen")
    return F.argmax(axis=1)


def race_grid() -> None:
    """The loops are timed on one draw for each k and method, and their graphs cost them nothing."""
    config, data = read_config(GRID), senseval3()
    X = fastwsd.encode(data.instances)  # fills the cache
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        ours, _ = timed(run_experiment, GRID, folder)
        print(f"fastwsd experiment: {ours:.1f} s ({time.process_time() - start:.1f} s of CPU)")
    draws = draw_labels(data, config["trials"], config["ratio"], 0, score_unchosen=True)
    seconds = {"30 sparse steps": 0.0, "a dense solve": 0.0}
    with threadpool_limits(1):  # quicker for them, at this size
        for word, rows in rows_by_group(data.word_of):
            search = NearestNeighbors(metric="cosine").fit(X[rows])
            for draw, (k, method) in enumerate(product(config["k"], config["method"])):
                N = sparse.csr_array(search.kneighbors_graph(n_neighbors=min(k, len(rows) - 1)))
                P, gains = prepare(method, N.maximum(N.T))
                M = (1 + 1e-9) * np.eye(len(rows)) - (P @ P if method == "omni" else P).toarray()
                labelled = draws.labelled[draw, rows]
                source = data.labels[rows, : data.n_classes[word]] * (gains * labelled)[:, None]
                seconds["30 sparse steps"] += timed(thirty_steps, method, P, source, labelled)[0]
                seconds["a dense solve"] += timed(dense_solve, method, M, source, labelled)[0]
    for name, sample in seconds.items():
        whole = sample * len(config["metric"]) * len(draws.labelled)
        print(f"SciPy, {name} for each word and draw: {whole:.0f} s, {whole / ours:.0f}×")


def race_networks(peer_options: dict[str, Any], every: int) -> None:
    """Both train on the same six tenths of every `every`-th word, and ignore parts of speech."""
    split, encoder = split_corpora(["semcor"]), make_encoder("cues")
    (X, labels, groups, _), is_validation, _ = encode_split(split, encoder)
    lemmas, test = list(split.senses), split.part(TEST)
    test = [
        fastwsd.Instance(wordnet_entry(i)[0], i.text, i.start, i.end, senses=i.senses) for i in test
    ]
    test_groups = np.searchsorted(lemmas, [one.word for one in test])
    asked, kept = np.flatnonzero(test_groups % every == 0), groups % every == 0
    X, labels, groups, is_validation = X[kept], labels[kept], groups[kept], is_validation[kept]
    test, test_groups = [test[row] for row in asked], test_groups[asked]
    queries, y = encoder.encode(test), labels.argmax(axis=1)

    def accuracy(answers: np.ndarray) -> str:
        senses = [split.senses[one.word][c] for one, c in zip(test, answers, strict=True)]
        return f"{100 * fastwsd.score(test, senses).f1:.2f}% right"

    def loop() -> dict[int, MLPClassifier]:
        parts = ((word, rows[~is_validation[rows]]) for word, rows in rows_by_group(groups))
        return {w: MLPClassifier(random_state=0, **peer_options).fit(X[r], y[r]) for w, r in parts}

    n_senses = [len(split.senses[lemma]) for lemma in lemmas[::every]]
    ours, network = timed(
        Network().fit, X, labels, groups, validation=is_validation, n_senses=n_senses
    )
    print(f"{len(n_senses)} words: {ours:.2f} s, {accuracy(network.predict(queries, test_groups))}")
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        theirs, models = timed(loop)
    answers = np.zeros(len(test), int)
    for word, rows in rows_by_group(test_groups):
        answers[rows] = models[word].predict(queries[rows])
    print(f"MLPClassifier: {theirs:.1f} s, {accuracy(answers)}, {theirs / ours:.1f}×")


RACES = {
    "windows": race_windows,
    "grid": race_grid,
    "networks": lambda: race_networks(SAME_SHAPE, 1),
    "default-networks": lambda: race_networks({}, 6),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("race", choices=RACES)
    RACES[parser.parse_args().race]()
