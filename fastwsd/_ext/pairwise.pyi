from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

PATH: str

def distances(
    X: ArrayLike,
    Y: ArrayLike | None,
    metric: int,
    max_threads: int | Callable[[], int],
) -> NDArray[np.floating[Any]]:
    """Raises FloatingPointError for unusable values, and TypeError unless X and Y are contiguous
    rows of one width, both float32 or both float64.
    """
