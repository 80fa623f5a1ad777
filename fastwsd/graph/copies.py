"""Finds the rows that repeat others so often that they can be nobody's neighbours."""

import numpy as np

from fastwsd.graph.groups import Indices
from fastwsd.graph.vectors import Vectors

COLUMNS_OF_A_GLANCE = 8


def stand_ins(points: Vectors, groups: Indices | None, most: int) -> Indices | None:
    """For each row itself or, after `most` equal rows of its group, the last of those.

    None if that spares too few rows to be worth a copy of the rest.
    """
    glance = points[:, :: -(-points.shape[1] // COLUMNS_OF_A_GLANCE)]
    for columns in glance, points:  # Most arrays have no copies, and a glance shows it.
        direction = np.random.default_rng(0).normal(size=columns.shape[1:]).astype(points.dtype)
        prints = np.einsum("ij,j->i", columns, direction)
        ordered = np.sort(prints)
        if np.count_nonzero(ordered[most:] == ordered[:-most]) < len(points) // 50 + 1:
            return None
    order = np.lexsort((prints,) if groups is None else (prints, groups))
    repeats = np.zeros(len(order), bool)
    for part in np.array_split(np.arange(1, len(order)), len(order) // 4096 + 1):
        these, those = order[part], order[part - 1]
        repeats[part] = (points[these] == points[those]).all(axis=1)
        if groups is not None:
            repeats[part] &= groups[these] == groups[those]
    places = np.arange(len(order))
    firsts = np.maximum.accumulate(np.where(repeats, 0, places))
    rows = np.empty_like(order)
    rows[order] = order[np.minimum(places, firsts + most - 1)]
    return rows
