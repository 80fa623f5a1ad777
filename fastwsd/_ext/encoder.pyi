import numpy as np
from numpy.typing import NDArray

PATH: str
HAS_VNNI: bool
PANEL_OUTPUTS: int
SEGMENT_INPUTS: int

class Quantizer:
    levels: NDArray[np.uint8]
    steps: NDArray[np.float32]
    def __init__(
        self, count: int, mean: NDArray[np.float32], gain: NDArray[np.float32]
    ) -> None: ...
    def fill(self, x: NDArray[np.float32]) -> None: ...

def rotate_rows(x: NDArray[np.float32]) -> int: ...
def multiply(
    levels: NDArray[np.uint8],
    panels: NDArray[np.int8],
    seeds: NDArray[np.int16],
    limits: NDArray[np.int32],
    offsets: NDArray[np.int32],
    steps: NDArray[np.float32],
) -> NDArray[np.float32]: ...
def normalize_rows(
    y: NDArray[np.float32],
    residual: NDArray[np.float32],
    norm: tuple[NDArray[np.float32], NDArray[np.float32], float],
) -> None: ...
def restore_rows(
    y: NDArray[np.float32],
    baseline: NDArray[np.float32],
    steps: NDArray[np.float32],
    bias: NDArray[np.float32],
    then_gelu: bool,
    residual: NDArray[np.float32] | None = None,
    norm: tuple[NDArray[np.float32], NDArray[np.float32], float] | None = None,
    following: Quantizer | None = None,
) -> None: ...
def attend(
    projected: NDArray[np.float32], lengths: list[int], reach: int
) -> NDArray[np.float32]: ...
def key_logits(
    projected: NDArray[np.float32],
    queries: NDArray[np.int64],
    query_counts: NDArray[np.int64],
    keys: NDArray[np.int64],
    key_counts: NDArray[np.int64],
) -> NDArray[np.float32]: ...
def pool(
    states: NDArray[np.float32], counts: NDArray[np.int64], weight: float, out: NDArray[np.float32]
) -> None: ...
