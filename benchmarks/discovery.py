"""How well `discover` finds senses, beside k-means on BERT-base and one cluster a word.

    python -m benchmarks.discovery [CORPUS...] [--sample N] [--no-baseline] [--speed]

FASTWSD_DATA names the folder of corpora. No test set is used, and no method sees a label.
"""

import argparse
import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score, v_measure_score
from sklearn.metrics.cluster import pair_confusion_matrix
from threadpoolctl import threadpool_limits

import fastwsd
from benchmarks.accuracy import SPLIT_CORPORA
from benchmarks.labelling import Clusters, one_word, seconds
from fastwsd.disambiguator.sense_index import rows_by_word
from fastwsd.methods.features import unit

CORPORA = {
    "medical-terms": ["medical-terms/uses.csv"],
    "senseval3": SPLIT_CORPORA["senseval3"][:1],
    "line-hard-serve": [f"line-hard-serve/{word}.pos" for word in ("line", "hard", "serve")],
    "senseval2": SPLIT_CORPORA["senseval2"][:1],  # Nothing was chosen on it.
}
BERT = "google-bert/bert-base-uncased"
FEWEST_ROWS = 20  # of a sense that is clustered alone, or withheld
Instances = Sequence[fastwsd.Instance]


def load(name: str, sample: int | None) -> list[fastwsd.Instance]:
    folder = Path(os.environ["FASTWSD_DATA"])
    instances = [one for file in CORPORA[name] for one in fastwsd.read(folder / file) if one.senses]
    words = rows_by_word(instances).values()
    kept = [np.random.default_rng(0).permutation(rows)[:sample] for rows in words]
    return [instances[row] for row in np.sort(np.concatenate(kept))]


def unlabelled(instances: Instances) -> list[fastwsd.Instance]:
    return [replace(one, senses=(), row={}) for one in instances]


def by_discover(instances: Instances) -> np.ndarray:
    return np.array([row["cluster"] for row in fastwsd.discover(unlabelled(instances)).to_rows()])


def by_k_means(instances: Instances) -> np.ndarray:
    vectors, clusters = unit(fastwsd.encode(instances, BERT)), np.zeros(len(instances), int)
    for rows in rows_by_word(instances).values():
        X, counts = vectors[rows], range(2, min(9, len(rows)))
        cuts = [KMeans(k, n_init=3, random_state=0).fit_predict(X) for k in counts]
        if cuts:  # Two rows stay one cluster.
            clusters[rows] = max(cuts, key=lambda cut: silhouette_score(X, cut, metric="cosine"))
    return clusters


def paired_f_score(senses: np.ndarray, clusters: np.ndarray) -> float:
    (_, only_clustered), (only_senses, both) = pair_confusion_matrix(senses, clusters)
    return 2 * both / (2 * both + only_clustered + only_senses)


def describe(instances: Instances, clusters: np.ndarray) -> str:
    senses, words = np.array([one.senses[0] for one in instances]), rows_by_word(instances).values()
    scores = {"ARI": adjusted_rand_score, "paired F": paired_f_score, "V": v_measure_score}
    figures = [
        f"{name} {np.mean([score(senses[rows], clusters[rows]) for rows in words]):.3f}"
        for name, score in scores.items()
    ]
    return f"{', '.join(figures)}, {np.mean([len({*clusters[r]}) for r in words]):.1f} clusters"


def ranked_senses(instances: Instances, rank: int) -> dict[str, str]:
    """Each word's commonest sense, or its second, if that has enough rows."""
    return {
        word: sense
        for word, rows in rows_by_word(instances).items()
        for sense, count in Counter(instances[r].senses[0] for r in rows).most_common()[rank:][:1]
        if count >= FEWEST_ROWS
    }


def measure_one_sense(instances: Instances) -> str:
    senses = ranked_senses(instances, 0)
    alone = [one for one in instances if one.senses[0] == senses.get(one.word)]
    counts = Counter(one.word for one in fastwsd.discover(unlabelled(alone)).clusters)
    return f"{list(counts.values()).count(1)} of {len(counts)} words have one cluster"


def measure_new_sense(instances: Instances) -> str:
    """A tenth of the rows are labelled, but none of each word's second sense."""
    senses = ranked_senses(instances, 1)
    instances = [one for one in instances if one.word in senses]
    is_new = np.array([senses[one.word] in one.senses for one in instances])
    is_kept = (np.random.default_rng(0).random(len(instances)) < 0.1) & ~is_new
    rows = [
        replace(bare, senses=one.senses * int(kept))
        for one, bare, kept in zip(instances, unlabelled(instances), is_kept, strict=True)
    ]
    flagged = [one for one in fastwsd.discover(rows).clusters if one.sense == ""]
    right = [one.word for one in flagged if is_new[one.rows].mean() > 0.5]
    return (
        f"found in {len({*right})} of {len(senses)} words, by {len(right)} of {len(flagged)} flags"
    )


def measure(instances: Instances, *, has_baseline: bool) -> Iterator[tuple[str, str]]:
    yield "discover", describe(instances, by_discover(instances))
    if has_baseline:
        yield "k-means, BERT", describe(instances, by_k_means(instances))
    yield "one cluster", describe(instances, np.zeros(len(instances), int))
    yield "one sense alone", measure_one_sense(instances)
    yield "a sense withheld", measure_new_sense(instances)


def measure_speed() -> None:
    """Encoding apart, on synthetic vectors."""
    labelled, wsd = one_word(100_000, 100), fastwsd.Disambiguator(Clusters())
    fit = seconds(wsd.fit, labelled)
    for name, rows in ("no", one_word(100_000, 0)), ("100", labelled):
        wait = seconds(fastwsd.discover, rows, fastwsd.Disambiguator(Clusters()))
        print(f"100,000 uses, {name} labels: {wait:.1f} s, {wait / fit:.2f} of fit's {fit:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", nargs="*", default=[*CORPORA][:3], help=", ".join(CORPORA))
    parser.add_argument("--sample", type=int, help="at most so many rows a word, for every method")
    parser.add_argument("--no-baseline", action="store_true", help="spare BERT's encoding")
    parser.add_argument("--speed", action="store_true", help="only the time beside that of fit")
    arguments = parser.parse_args()
    logging.getLogger("fastwsd").setLevel(logging.ERROR)
    if arguments.speed:
        return measure_speed()
    if "FASTWSD_DATA" not in os.environ or not set(arguments.corpora) <= set(CORPORA):
        parser.error(f"set FASTWSD_DATA to the folder of corpora, and choose from {[*CORPORA]}")
    for name in arguments.corpora:
        instances = load(name, arguments.sample)
        with threadpool_limits(1):  # Threads slow k-means down on so few rows.
            for method, figures in measure(instances, has_baseline=not arguments.no_baseline):
                print(f"{name:16} {method:17} {figures}", flush=True)


if __name__ == "__main__":
    main()
