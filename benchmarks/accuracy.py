"""Accuracy and calibration on lexical samples, beside baselines on the same vectors.

    python -m benchmarks.accuracy [CORPUS...] [--model NAME] [--draws N] [--words N] [--short]

FASTWSD_DATA names the folder of corpora. Methods see the training labels and all the text, and
every test instance is answered and scored.
"""

import argparse
import logging
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import fastwsd
from fastwsd.data.instance import Instance
from fastwsd.disambiguator.suggesting import make_query_strategies
from fastwsd.methods.examples import label_matrix, rows_by_group
from fastwsd.methods.features import unit

SPLIT_CORPORA = {  # training text, test text and test key
    "senseval2": (
        "senseval2/train/eng-lex-sample.training.xml",
        "senseval2/test/eng-lex-samp.evaluation.xml",
        "senseval2/test/key",
    ),
    "senseval3": (
        "senseval3/EnglishLS.train/EnglishLS.train",
        "senseval3/EnglishLS.test/EnglishLS.test",
        "senseval3/EnglishLS.test/EnglishLS.test.key",
    ),
    "basque": (
        "other-languages/basque/train/Basque-samples.training.xml",
        "other-languages/basque/test/Basque-samples.evaluation.xml",
        "other-languages/basque/test/key",
    ),
}
CORPORA = [*SPLIT_CORPORA, "line-hard-serve", "medical-terms"]
Rows = np.ndarray


def load(name: str) -> tuple[list[Instance], list[Instance]]:
    """Training and test instances, both labelled."""
    folder = Path(os.environ["FASTWSD_DATA"])
    if name in SPLIT_CORPORA:
        training, test, key = (folder / file for file in SPLIT_CORPORA[name])
        return fastwsd.read(training), [i for i in fastwsd.read(test, key) if i.senses]
    if name == "medical-terms":  # A third of the rows, at random, are the test.
        instances = fastwsd.read(folder / name / "uses.csv")
        shuffled = [instances[row] for row in np.random.default_rng(0).permutation(len(instances))]
        return shuffled[len(shuffled) // 3 :], shuffled[: len(shuffled) // 3]
    sample = []  # It has no split of its own: 300 and 150 instances of each word.
    for file in sorted((folder / name).glob("*.pos")):
        instances = fastwsd.read(file)
        sample += [
            instances[row] for row in np.random.default_rng(0).permutation(len(instances))[:450]
        ]
    return [i for row, i in enumerate(sample) if row % 3], sample[::3]


class Task:
    """A corpus, encoded once. It serves as the encoder of every run."""

    def __init__(
        self,
        training: list[Instance],
        test: list[Instance],
        model: str,
        n_words: int | None = None,
        drop: bool = True,
    ) -> None:
        kept = sorted({instance.word for instance in training})[:n_words]
        training, test = ([i for i in part if i.word in kept] for part in (training, test))
        self.gold, self.n_training = training + test, len(training)
        self.bare = [replace(i, senses=(), line=row) for row, i in enumerate(self.gold)]
        self.vectors = fastwsd.encode(self.gold, model, drop=drop)
        words = np.unique([instance.word for instance in self.gold], return_inverse=True)[1]
        self.words = [rows for _, rows in rows_by_group(words)]
        self.pools = [rows[rows < self.n_training] for rows in self.words]

    def encode(self, instances: Sequence[Instance]) -> np.ndarray:
        return self.vectors[[instance.line for instance in instances]]

    def labelled(self, rows: Rows) -> list[Instance]:
        instances = list(self.bare)
        for row in rows:
            instances[row] = replace(instances[row], senses=self.gold[row].senses)
        return instances

    def hits(self, answers: Sequence[str]) -> np.ndarray:
        pairs = zip(answers, self.gold[self.n_training :], strict=True)
        return np.array([answer in instance.senses for answer, instance in pairs])

    def run(self, rows: Rows, method: str = "auto") -> tuple[float, float, float, float]:
        """With these rows labelled: F1, the calibration error, and how good the estimates are.

        Those are the mean error of a word's estimate, and the share of intervals that hold the
        true accuracy on its unlabelled rows.
        """
        results = fastwsd.Disambiguator(self, method).fit(self.labelled(rows)).results_
        predictions = results.predictions[self.n_training :]
        hits = self.hits([prediction.sense for prediction in predictions])
        error = calibration_error([prediction.score for prediction in predictions], hits)
        gaps, covered = [], []
        for own in self.words:
            word, unlabelled = results.words[self.gold[own[0]].word], own[~results.given[own]]
            truth = np.mean([results.guesses[row] in self.gold[row].senses for row in unlabelled])
            gaps.append(word.accuracy - truth)
            covered.append(word.low <= truth <= word.high)
        return 100 * hits.mean(), error, 100 * np.mean(gaps), np.mean(covered)

    def run_without_a_sense(self, rows: Rows) -> tuple[float, float]:
        """Withhold each word's second sense: how much of it is flagged, and of the others?"""
        withheld = np.zeros(len(self.gold), bool)
        for own in self.words:
            ranked = Counter(self.gold[row].senses[0] for row in own).most_common()
            for sense, _ in ranked[1:2]:
                withheld[own] = [sense in self.gold[row].senses for row in own]
        wsd = fastwsd.Disambiguator(self).fit(self.labelled(rows[~withheld[rows]]))
        far, withheld = wsd.results_.far[self.n_training :], withheld[self.n_training :]
        return far[withheld].mean(), far[~withheld].mean()

    def run_without_test_text(self) -> float:
        wsd = fastwsd.Disambiguator(self).fit(
            self.labelled(np.arange(self.n_training))[: self.n_training]
        )
        return 100 * self.hits(wsd.predict(self.bare[self.n_training :])).mean()

    def run_baseline(self, rows: Rows, classify: Callable, centre: bool) -> float:
        answers = np.empty(len(self.gold), object)
        for own in self.words:
            X = unit(self.vectors[own])
            X = unit(X - X.mean(axis=0)) if centre else X
            is_known, is_test = np.isin(own, rows), own >= self.n_training
            given = [self.gold[row].senses for row in own[is_known]]
            senses = sorted({sense for some in given for sense in some})
            Y = label_matrix([[senses.index(sense) for sense in some] for some in given])
            answers[own[is_test]] = np.array(senses)[classify(X[is_known], Y, X[is_test])]
        return 100 * self.hits(answers[self.n_training :]).mean()

    def random_tenth(self, random: np.random.Generator) -> Rows:
        return np.concatenate([random.permutation(pool)[: tenth(pool)] for pool in self.pools])

    def three_a_sense(self, random: np.random.Generator) -> Rows:
        drawn: dict[tuple[str, str], list[int]] = {}
        for row in random.permutation(self.n_training):
            drawn.setdefault((self.gold[row].word, self.gold[row].senses[0]), []).append(row)
        return np.concatenate([rows[:3] for rows in drawn.values()])

    def suggested_tenth(self) -> Rows:
        chosen = fastwsd.Disambiguator(self).suggest(self.bare[: self.n_training], 0.1)
        return np.array([instance.line for instance in chosen])

    def tenth_one_by_one(self) -> Rows:
        """As `fastwsd label` asks: each row is chosen from the answers so far."""
        training = self.bare[: self.n_training]
        found = make_query_strategies(training, self.encode(training), 1)
        strategies = {training[rows[0]].word: strategy for rows, strategy in found}
        chosen = []
        for pool in self.pools:
            answers: dict[int, tuple[str, ...]] = {}
            for _ in range(tenth(pool)):
                [row] = strategies[self.gold[pool[0]].word].choose(answers)
                answers[row] = self.gold[pool[row]].senses
            chosen += list(pool[list(answers)])
        return np.array(chosen)


def tenth(rows: Rows) -> int:
    return max(1, round(0.1 * len(rows)))


def calibration_error(scores: Sequence[float], hits: np.ndarray) -> float:
    """The mean gap between score and accuracy, over ten bins of equal width."""
    gaps = np.bincount((10 * np.array(scores)).astype(int), scores - hits.astype(float))
    return np.abs(gaps).sum() / len(hits)


def ridge(X: np.ndarray, Y: np.ndarray, new: np.ndarray) -> Rows:
    centre, shares = X.mean(axis=0), Y.mean(axis=0)
    X, new = X - centre, new - centre
    alpha = 0.3 * np.einsum("ij,ij", X, X) / len(X) + 1e-6  # in step with the vectors' spread
    dual = np.linalg.solve(X @ X.T + alpha * np.eye(len(X)), Y - shares)
    return (new @ X.T @ dual + shares).argmax(axis=1)


def linear_svm(X: np.ndarray, Y: np.ndarray, new: np.ndarray) -> Rows:
    classes = Y.argmax(axis=1)
    if len(set(classes)) == 1:
        return np.full(len(new), classes[0])
    basis, _ = np.linalg.qr(X.T)  # The solution lies in the labels' span, which is far smaller.
    return LinearSVC(C=3, dual=False).fit(X @ basis, classes).predict(new @ basis)


def nearest_neighbor(X: np.ndarray, Y: np.ndarray, new: np.ndarray) -> Rows:
    return Y.argmax(axis=1)[(new @ X.T).argmax(axis=1)]


def sense_means(X: np.ndarray, Y: np.ndarray, new: np.ndarray) -> Rows:
    return (new @ unit(Y.T @ X).T).argmax(axis=1)


BASELINES = {
    "ridge": ridge,
    "linear SVM": linear_svm,
    "1-NN": nearest_neighbor,
    "sense means": sense_means,
}


def measure(task: Task, n_draws: int, *, is_short: bool) -> Iterator[tuple[str, str, str]]:
    """The labels, the method and its figure."""
    random, everything = np.random.default_rng(0), np.arange(task.n_training)
    for method in () if is_short else ("lp", "lgc", "grf", "omni"):
        yield "all", method, f"{task.run(everything, method)[0]:.1f}"
    yield "all", "auto, by predict", f"{task.run_without_test_text():.1f}"
    for labels, draws, baselines in (
        ("all", [everything], BASELINES),
        ("10% by suggest", [task.suggested_tenth()], {}),
        ("10% one by one", [task.tenth_one_by_one()], {}),
        ("10% at random", [task.random_tenth(random) for _ in range(n_draws)], BASELINES),
        ("3 a sense", [task.three_a_sense(random) for _ in range(n_draws)], BASELINES),
    ):
        f1, error, bias, covered = np.mean([task.run(rows) for rows in draws], axis=0)
        notes = f"calibration error {error:.3f}, estimate {bias:+.1f}, holds {covered:.0%}"
        yield labels, "auto", f"{f1:.1f} ({notes})"
        for name, classify in () if is_short else baselines.items():
            f1 = max(
                np.mean([task.run_baseline(rows, classify, centre) for rows in draws])
                for centre in (False, True)
            )
            yield labels, name, f"{f1:.1f}"
    found, others = np.mean([task.run_without_a_sense(rows) for rows in draws[:5]], axis=0)
    yield "a sense short", "auto", f"flags {found:.0%} of its rows and {others:.0%} of the others"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", nargs="*", default=CORPORA[:2], help=", ".join(CORPORA))
    parser.add_argument("--model", default="auto")
    parser.add_argument("--draws", type=int, default=30)
    parser.add_argument("--words", type=int, help="only the first so many, alphabetically")
    parser.add_argument("--no-drop", action="store_true")
    parser.add_argument("--short", action="store_true", help="only the default method")
    arguments = parser.parse_args()
    if "FASTWSD_DATA" not in os.environ or not set(arguments.corpora) <= set(CORPORA):
        parser.error(f"set FASTWSD_DATA to the folder of corpora, and choose from {CORPORA}")
    logging.getLogger("fastwsd").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", "The number of unique classes")  # Labels are few on purpose.
    for name in arguments.corpora:
        task = Task(*load(name), arguments.model, arguments.words, not arguments.no_drop)
        with threadpool_limits(1, "blas"):  # Threads slow the baselines' small matrices down.
            for labels, method, figure in measure(task, arguments.draws, is_short=arguments.short):
                print(f"{name:16} {labels:15} {method:17} {figure}", flush=True)


if __name__ == "__main__":
    main()
