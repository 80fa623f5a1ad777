"""Groups one word's vectors with no labels and no count.

A sample's vectors are smoothed over their k-NN graph and joined by average linkage. Silhouettes
hardly tell the best cut of that tree from the next, so the cuts vote. The winner stands only if few
edges of the graph cross it, and the default method carries it over to the other rows.
"""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from fastwsd.graph.distances import pairwise_distances
from fastwsd.graph.groups import Indices
from fastwsd.graph.weights import knn_graph
from fastwsd.methods.auto import RidgeMethod
from fastwsd.methods.batches import one_blas_thread
from fastwsd.methods.examples import Examples, Floats
from fastwsd.methods.features import NEIGHBORS, smooth, unit

# Chosen on Senseval-3's training set, line/hard/serve, medical terms and SemCor.
SAMPLE = 600  # distinct rows that are compared with each other, however many there are
SMOOTHING = 0.75
LEAST_ROWS, LEAST_SHARE = 4, 0.025  # of a cluster. A smaller branch joins the nearest one.
MOST_CLUSTERS, MOST_BRANCHES = 8, 30
VOTE_PER_SILHOUETTE = 20  # a cut's weight, in logarithms
LEAST_ASSORTATIVITY = 0.81  # Below it, the word has one cluster.


def cluster(vectors: Floats, count: int | None = None, threads: int = 1) -> Indices:
    """Each row's cluster, numbered from 0 by falling size.

    There are `count` of them if it is given, unless there are fewer distinct rows.
    """
    sample = distinct_sample(vectors, max(SAMPLE, count or 0))
    clusters = np.zeros(len(vectors), np.int64)
    if count == 1 or len(sample) < (2 if count else 2 * LEAST_ROWS):
        return clusters
    with one_blas_thread():
        found = cluster_sample(unit(vectors[sample]), count, threads)
        if found.any() and len(sample) < len(vectors):
            clusters = carry_over(vectors, sample, found, threads)
    clusters[sample] = found
    return np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))[clusters]


def distinct_sample(vectors: Floats, size: int) -> Indices:
    """Copies of one passage would pass for a sense."""
    rows: dict[bytes, int] = {}
    for row in np.random.default_rng(0).permutation(len(vectors)).tolist():
        rows.setdefault(vectors[row].astype(np.float16).tobytes(), row)
        if len(rows) == size:
            break
    return np.sort([*rows.values()])


def cluster_sample(vectors: Floats, count: int | None, threads: int) -> Indices:
    centred = vectors - vectors.mean(axis=0)
    smoothed, whole = centred.copy(), np.zeros(len(vectors), np.int64)
    smooth(smoothed, whole, threads, SMOOTHING)
    distances = pairwise_distances(smoothed, metric="euclidean", n_jobs=threads)
    condensed = squareform(distances, checks=False)
    cuts = cuts_by_count(linkage(condensed, "average"), smoothed)
    if count:
        # Ward's tree sheds no outliers, so it has a useful cut of any size.
        return cuts[count] if count in cuts else branches(linkage(condensed, "ward"), count)
    if not cuts:
        return whole
    winner = vote([*cuts.values()], distances**2)
    return winner if assortativity(centred, winner, threads) > LEAST_ASSORTATIVITY else whole


def branches(tree: np.ndarray, count: int) -> Indices:
    return fcluster(tree, count, "maxclust").astype(np.int64) - 1


def cuts_by_count(tree: np.ndarray, points: Floats) -> dict[int, Indices]:
    """For each number of clusters from 2 up, the highest cut with so many large branches."""
    cuts: dict[int, Indices] = {}
    for size in range(2, MOST_BRANCHES):
        cut = branches(tree, size)
        large = np.flatnonzero(np.bincount(cut) >= max(LEAST_ROWS, LEAST_SHARE * len(cut)))
        if 2 <= len(large) <= MOST_CLUSTERS and len(large) not in cuts:
            centres = np.array([points[cut == branch].mean(axis=0) for branch in large])
            nearest = (points @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
            cuts[len(large)] = np.where(np.isin(cut, large), np.searchsorted(large, cut), nearest)
    return cuts


def vote(cuts: list[Indices], distances: np.ndarray) -> Indices:
    """The cut that agrees best with them all, each weighted by its silhouette."""
    weights = np.exp([VOTE_PER_SILHOUETTE * silhouette(cut, distances) for cut in cuts])
    return max(cuts, key=lambda cut: weights @ [adjusted_rand(cut, other) for other in cuts])


def members_of(clusters: Indices) -> Floats:
    return np.eye(clusters.max() + 1, dtype=np.float32)[clusters]


# scikit-learn has the next two, but importing it takes longer than clustering a hundred words.
def silhouette(clusters: Indices, distances: np.ndarray) -> float:
    members = members_of(clusters)
    means = distances @ members / (members.sum(axis=0) - members)
    own, other = means[members > 0], np.where(members > 0, np.inf, means).min(axis=1)
    return float(np.mean((other - own) / np.maximum(own, other).clip(1e-12)))


def adjusted_rand(first: Indices, second: Indices) -> float:
    def pairs(counts: np.ndarray) -> float:
        return float((counts * (counts - 1)).sum()) / 2

    table = members_of(first).T @ members_of(second)
    in_first, in_second = pairs(table.sum(axis=1)), pairs(table.sum(axis=0))
    by_chance = in_first * in_second / pairs(table.sum())
    return (pairs(table) - by_chance) / ((in_first + in_second) / 2 - by_chance)


def assortativity(centred: Floats, clusters: Indices, threads: int) -> float:
    """1 if no edge of the k-NN graph joins two clusters, and 0 if as many do as by chance."""
    neighbors, members = min(NEIGHBORS, len(clusters) // 3), members_of(clusters)
    graph = knn_graph(centred, neighbors, weights="local", n_jobs=threads)
    mixing = members.T @ (graph @ members) / graph.sum()
    by_chance = (mixing.sum(axis=0) ** 2).sum()
    return float((np.trace(mixing) - by_chance) / (1 - by_chance))


def carry_over(vectors: Floats, sample: Indices, clusters: Indices, threads: int) -> Indices:
    def examples(points: Floats, labels: Floats) -> Examples:
        return Examples.of_one_word(points, labels, np.zeros(len(points), np.int64))

    method = RidgeMethod(n_jobs=threads)
    method.transduce(examples(vectors[sample], members_of(clusters)))
    return method.answer(examples(vectors, vectors[:, :0])).best


def by_typicality(vectors: Floats, rows: Indices) -> Indices:
    """The rows, those nearest to their mean first."""
    own = unit(vectors[rows])
    return rows[np.argsort(-(own @ own.mean(axis=0)), kind="stable")]


def most_typical(vectors: Floats, ranked: Indices, count: int) -> list[int]:
    """A few of the rows that `by_typicality` has ranked, which are not all of one kind."""
    top = ranked[: min(SAMPLE, max(count, len(ranked) // 2))]
    return top[diverse(vectors[top], 1 - np.arange(len(top)) / len(ranked), count)].tolist()


def diverse(vectors: Floats, merits: np.ndarray, count: int) -> list[int]:
    """Maximal marginal relevance: rows of high merit that are unlike those before them."""
    directions = unit(vectors - vectors.mean(axis=0))
    likeness, chosen = np.zeros(len(vectors)), []
    for _ in range(min(count, len(vectors))):
        chosen.append(row := int(np.argmax(merits - likeness)))
        likeness = np.maximum(likeness, directions @ directions[row])
        likeness[row] = np.inf
    return chosen
