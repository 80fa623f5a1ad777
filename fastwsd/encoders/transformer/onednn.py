"""oneDNN's integer products, which stand in for our tiles where the processor favours them."""

import numpy as np
import torch
from numpy.typing import NDArray

from fastwsd._utils.array_checks import Arrays

ROW_STEP = 16  # oneDNN compiles and keeps a kernel for each row count, so we round them up.


class OneDnnProduct:
    """An `int8.Product`."""

    def __init__(self, parts: Arrays) -> None:
        panels, self.steps = parts["panels"], torch.tensor(parts["steps"])
        levels = panels.view(np.int32).swapaxes(1, 2).reshape(-1, panels.shape[1])
        weights = torch.tensor(np.ascontiguousarray(levels).view(np.int8)[: len(self.steps)])
        self.packed = torch.ops.onednn.qlinear_prepack(weights, [512, weights.shape[1]])
        self.zero_points = torch.zeros(len(weights), dtype=torch.int64)
        self(np.zeros((1, weights.shape[1]), np.uint8))  # If it cannot run, it fails here.

    def __call__(self, levels: NDArray[np.uint8]) -> NDArray[np.float32]:
        if len(levels) > ROW_STEP and (spare := -len(levels) % ROW_STEP):
            levels = np.concatenate([levels, levels[:spare]])
        # The ones and zeros ask for no other scaling, and no step after the product.
        return torch.ops.onednn.qlinear_pointwise.default(
            torch.from_numpy(levels), 1.0, 0, self.packed, self.steps, self.zero_points, None,
            1.0, 0, torch.float32, "none", [], "",
        ).numpy()  # fmt: skip
