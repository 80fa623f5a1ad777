from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

PATH: str

def search(
    X: NDArray[np.floating[Any]],
    Q: NDArray[np.floating[Any]] | None,
    k: int,
    metric: int,
    screen: int,
    point_groups: tuple[NDArray[np.int64], NDArray[np.int64]] | None,
    query_groups: tuple[NDArray[np.int64], NDArray[np.int64]] | None,
    max_threads: int | Callable[[], int],
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """X and Q are both float32 or both float64. Raises FloatingPointError for unusable values.

    Groups are an order of the rows, which the search may permute, and each group's start in it.
    """
