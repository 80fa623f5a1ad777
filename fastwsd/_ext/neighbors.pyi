from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

PATH: str

def search(
    X: ArrayLike,
    Q: ArrayLike | None,
    k: int,
    metric: int,
    screen: int,
    point_groups: tuple[NDArray[np.int64], NDArray[np.int64]] | None,
    query_groups: tuple[NDArray[np.int64], NDArray[np.int64]] | None,
    max_threads: int | Callable[[], int],
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Raises FloatingPointError for unusable values, and TypeError unless X and Q are contiguous
    rows of one width, both float32 or both float64.

    Groups are an order of the rows, rising within each group, and each group's start in it.
    The search may permute it.
    """

def symmetrize(
    neighbors: NDArray[np.int64], weights: NDArray[np.float64] | None
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64] | None]:
    """The CSR arrays of the graph that joins each row to its neighbours, and them to it.

    An edge's weight is the mean of its two directions'. A neighbour of -1 is none.
    """
