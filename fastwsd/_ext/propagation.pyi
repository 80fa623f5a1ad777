import numpy as np
from numpy.typing import NDArray

PATH: str

def inspect(
    starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    weights: NDArray[np.float64],
    groups: NDArray[np.int64] | None,
    n_threads: int,
) -> tuple[NDArray[np.float64], dict[str, bool]]: ...
def solve(
    starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    weights: NDArray[np.float64] | None,
    diagonal: NDArray[np.float64],
    inverse: NDArray[np.float64],
    source_rows: NDArray[np.int64],
    sources: NDArray[np.float64],
    x: NDArray[np.float64],
    order: NDArray[np.int64],
    group_starts: NDArray[np.int64],
    used_classes: NDArray[np.int64],
    *,
    from_zero: bool,
    two_hops: bool,
    scaled_norm: bool,
    tol: float,
    local_tol: float,
    max_steps: int,
    fixed_steps: int,
    n_threads: int,
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]: ...
def decide(
    scores: NDArray[np.float64],
    groups: NDArray[np.int64] | None,
    label_counts: NDArray[np.float64],
    distributions: NDArray[np.float64],
    add_prior: bool,
    tie: float,
    n_threads: int,
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]: ...
