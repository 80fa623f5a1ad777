import numpy as np
from numpy.typing import NDArray

PATH: str

def solve_draws(
    starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    weights: NDArray[np.float64] | None,
    diagonal: NDArray[np.float64],
    gains: NDArray[np.float64] | None,
    two_hops: bool,
    labels: NDArray[np.float64],
    orders: NDArray[np.int64],
    order_of: NDArray[np.int64],
    words: NDArray[np.int64],
    n_labelled: NDArray[np.int64],
    best: NDArray[np.int32],
) -> None: ...
