"""The harmonic function where iteration cannot find it: behind edges that are far too weak.

A cluster without labels, tied to the rest by weights of 10⁻²⁰, has a tiny residual whatever its
scores are. But they then fail to sum to 1, which shows it. Such nodes are eliminated directly,
without any subtraction (Grassmann, Taksar and Heyman 1985), so that no weight is rounded away.
"""

import numpy as np

from fastwsd.graph.adjacency import Adjacency
from fastwsd.graph.groups import Indices
from fastwsd.methods.examples import rows_by_group
from fastwsd.methods.solve import Float64s

MOST_NODES = 8_000  # of one component; they take a dense matrix, and seconds


def settle(graph: Adjacency, scores: Float64s, labelled: Indices, slack: float) -> bool:
    """Mend the rows of `scores` whose sum is over `slack` from 1. False if they are too many."""
    is_wrong = np.abs(scores.sum(axis=1) - 1) > slack
    if not is_wrong.any():
        return True
    from scipy.sparse.csgraph import connected_components

    weights = graph.tocsr().copy()
    weights.eliminate_zeros()
    _, components = connected_components(weights, directed=False)
    is_open = np.isin(components, components[labelled])
    is_open[labelled] = False
    rows = np.flatnonzero(is_open & np.isin(components, components[is_wrong & is_open]))
    for _, own in rows_by_group(components[rows]):
        nodes = rows[own] if len(own) <= MOST_NODES // 4 else rows[own[is_wrong[rows[own]]]]
        if len(nodes) > MOST_NODES:
            return False
        scores[nodes] = 0
        edges = weights[nodes]
        scores[nodes] = absorption(edges[:, nodes].toarray(), edges @ scores)
    return True


def absorption(inner: Float64s, exits: Float64s) -> Float64s:
    """For each node, the chance that a walk along the `inner` weights leaves by each exit."""
    if len(inner) == 1:
        return exits / (exits.sum() or 1)
    half = len(inner) // 2
    first = absorption(inner[:half, :half], np.hstack([inner[:half, half:], exits[:half]]))
    to_second, to_exits = np.hsplit(first, [len(inner) - half])
    back = inner[half:, :half]
    second = absorption(inner[half:, half:] + back @ to_second, exits[half:] + back @ to_exits)
    return np.vstack([to_exits + to_second @ second, second])
