import numpy as np
from numpy.typing import NDArray

PATH: str

class Quantizer:
    levels: NDArray[np.uint8]
    steps: NDArray[np.float32]
    def __init__(
        self, count: int, row_step: int, mean: NDArray[np.float32], gain: NDArray[np.float32]
    ) -> None: ...
    def fill(self, x: NDArray[np.float32]) -> None: ...

def rotate_rows(x: NDArray[np.float32]) -> int: ...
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
