# The kernels trust their callers: every array is C-contiguous, and of the type given here.

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Vectors: TypeAlias = NDArray[np.floating[Any]]  # float32 or float64, the same throughout a call
_Floats: TypeAlias = NDArray[np.float32]
_Doubles: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.int64]
_Flags: TypeAlias = NDArray[np.bool_]

METRICS: tuple[str, ...]
SCREENS: tuple[str, ...]

class NotFinite(Exception): ...

def pairwise(X: _Vectors, Y: _Vectors | None, metric: int, n_threads: int) -> _Vectors: ...
def kneighbors(
    X: _Vectors,
    Q: _Vectors | None,
    k: int,
    metric: int,
    screen: int,
    points: tuple[_Indices, _Indices] | None,
    queries: tuple[_Indices, _Indices] | None,
    n_threads: int,
) -> tuple[_Doubles, _Indices]: ...
def inspect(
    starts: _Indices,
    columns: NDArray[np.int32],
    weights: _Doubles,
    groups: _Indices | None,
    n_threads: int,
) -> tuple[_Doubles, dict[str, bool]]: ...
def solve(
    starts: _Indices,
    columns: NDArray[np.int32],
    weights: _Doubles | None,
    diagonal: _Doubles,
    inverse: _Doubles,
    source_rows: _Indices,
    sources: _Doubles,
    x: _Doubles,
    order: _Indices,
    group_starts: _Indices,
    used_classes: _Indices,
    *,
    from_zero: bool,
    two_hops: bool,
    scaled_norm: bool,
    tol: float,
    local_tol: float,
    max_steps: int,
    fixed_steps: int,
    n_threads: int,
) -> tuple[_Indices, _Flags]: ...
def decide(
    scores: _Doubles,
    groups: _Indices | None,
    label_counts: _Doubles,
    distributions: _Doubles,
    add_prior: bool,
    tie: float,
    n_threads: int,
) -> tuple[_Indices, _Flags]: ...
def solve_draws(
    starts: _Indices,
    columns: NDArray[np.int32],
    weights: _Doubles | None,
    diagonal: _Doubles,
    gains: _Doubles | None,
    two_hops: bool,
    labels: _Doubles,
    orders: _Indices,
    order_of: _Indices,
    words: _Indices,
    n_labelled: _Indices,
    best: NDArray[np.int32],
) -> None: ...

class Quantizer:
    levels: NDArray[np.uint8]
    steps: _Floats
    def __init__(self, count: int, row_step: int, mean: _Floats, gain: _Floats) -> None: ...
    def fill(self, x: _Floats) -> None: ...

def rotate_rows(x: _Floats) -> int: ...
def restore_rows(
    y: _Floats,
    baseline: _Floats,
    steps: _Floats,
    bias: _Floats,
    then_gelu: bool,
    residual: _Floats | None = None,
    norm: tuple[_Floats, _Floats, float] | None = None,
    following: Quantizer | None = None,
) -> None: ...
def attend(projected: _Floats, lengths: list[int], reach: int) -> _Floats: ...
