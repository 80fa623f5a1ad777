from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

PATH: str

def distances(
    X: NDArray[np.floating[Any]],
    Y: NDArray[np.floating[Any]] | None,
    metric: int,
    max_threads: int | Callable[[], int],
) -> NDArray[np.floating[Any]]:
    """X and Y are both float32 or both float64. Raises FloatingPointError for unusable values."""
