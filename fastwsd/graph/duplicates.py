"""Finds the rows that repeat others so often that they can be nobody's neighbours."""

import math

import numpy as np

from fastwsd.graph.groups import Indices
from fastwsd.graph.vectors import Vectors

SAMPLED_COLUMNS = 8


def representatives(points: Vectors, groups: Indices | None, most: int) -> Indices | None:
    """For each row itself or, after `most` equal rows of its group, the last of those.

    None if that spares too few rows to be worth a copy of the rest.
    """
    step = math.ceil(points.shape[1] / SAMPLED_COLUMNS)
    sample = points[:, ::step]
    for columns in sample, points:  # A few columns show that most arrays have no duplicates.
        direction = np.random.default_rng(0).normal(size=columns.shape[1:]).astype(points.dtype)
        hashes = np.einsum("ij,j->i", columns, direction)
        ordered = np.sort(hashes)
        if np.count_nonzero(ordered[most:] == ordered[:-most]) < len(points) // 50 + 1:
            return None
    order = np.lexsort((hashes,) if groups is None else (hashes, groups))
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
