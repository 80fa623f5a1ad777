"""Linear layers in 8-bit integers that keep the float32 answers.

Plain int8 fails on transformers because a few inputs are far larger than the rest and set the
scale for all. So each input row x is evened out first, and the weights W absorb the inverse:

    z = H((x - mean) / spread)        x Wᵀ = z (H(W * spread))ᵀ / |H|² + mean Wᵀ

`spread` moves half of each channel's usual size into the weights (SmoothQuant), and the Hadamard
transform H shares what stands out in one row among 16 channels. Each row of z then gets its own
scale, so that no row depends on another. The integers are multiplied exactly, so our tiles and
oneDNN give the same bits.
"""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastwsd import _ext
from fastwsd._utils.array_checks import Arrays
from fastwsd.encoders.threads import TORCH_LOCK, torch_threads
from fastwsd.encoders.transformer.checkpoints import summary

logger = logging.getLogger(__name__)

ZERO_LEVEL = 128  # Inputs are unsigned, which is what the processor's instructions take.
TILE_PARTS = ("panels", "seeds", "limits", "offsets", "steps")
# Multiplications for each thread. They take our tiles about as long as it takes to import torch.
LARGE_JOB = 3e11
FEW_PIECES = 128  # for each thread. A call to oneDNN costs too much to gain on fewer.

Rows = NDArray[np.float32]
# From rows of levels to their products with a layer's levels, times its steps. It may add rows.
Product = Callable[[NDArray[np.uint8]], Rows]


def is_fast_here() -> bool:
    """Elsewhere integers may be multiplied more slowly than floats."""
    return _ext.PATH in ("avx2", "avx512")


def favours_onednn() -> bool:
    """With VNNI or AMX, it has instructions that our tiles lack or are not tuned for."""
    return _ext.encoder.HAS_VNNI


def pack(levels: NDArray[np.int8]) -> dict[str, NDArray[Any]]:
    """Lay out weights of shape (outputs, inputs) as `_ext/int8_products.pxd` describes."""
    across, along = _ext.encoder.PANEL_OUTPUTS, _ext.encoder.SEGMENT_INPUTS
    levels = np.pad(levels, [(0, -len(levels) % across), (0, -levels.shape[1] % along)])
    panels = levels.reshape(len(levels) // across, across, -1, 4).swapaxes(1, 2).copy()
    # By panel, segment, step, output, 16-bit sum and input.
    terms = panels.reshape(len(panels), -1, along // 4, across, 2, 2).astype(np.int32)
    sums, norms = (part.sum(2, np.int32) for part in (terms, terms * terms))
    sums, norms = (part[..., 0] + part[..., 1] for part in (sums, norms))
    return {
        "panels": panels,
        "seeds": (-ZERO_LEVEL * sums).astype(np.int16),
        "limits": (2**30 - 1) // norms.max((2, 3)).clip(1),
        "offsets": ZERO_LEVEL * levels.sum(1, np.int32),
    }


class Int8Linear:
    """A linear map on NumPy rows. `parts` may be mapped from disk, and are never copied."""

    def __init__(self, parts: Arrays) -> None:
        self.parts, steps = parts, parts["steps"]
        self.baseline = steps * parts["offsets"][: len(steps)].astype(np.float32)  # of zeros
        self.multiply: Product = self._multiply_tiles

    def make_input(self, count: int) -> "_ext.encoder.Quantizer":
        return _ext.encoder.Quantizer(count, self.parts["mean"], self.parts["gain"])

    def quantize(self, x: Rows) -> "_ext.encoder.Quantizer":
        rows = self.make_input(len(x))
        rows.fill(x)
        return rows

    def apply(self, rows: "_ext.encoder.Quantizer", gelu: bool = False, **more_steps: Any) -> Rows:
        """`more_steps` are those that `_ext.encoder.restore_rows` can take on each finished row."""
        y, bias = self.multiply(rows.levels)[: len(rows.steps)], self.parts["bias"]
        _ext.encoder.restore_rows(y, self.baseline, rows.steps, bias, gelu, **more_steps)
        return y

    def _multiply_tiles(self, levels: NDArray[np.uint8]) -> Rows:
        return _ext.encoder.multiply(levels, *(self.parts[name] for name in TILE_PARTS))


class Int8Products:
    """A network's linear layers, from arrays named LAYER/PART, and the choice of who multiplies."""

    def __init__(self, arrays: Arrays) -> None:
        layers: dict[str, dict[str, NDArray[Any]]] = {}
        for name, array in arrays.items():
            layer, slash, part = name.rpartition("/")
            if slash:
                layers.setdefault(layer, {})[part] = array
        self.linears = {name: Int8Linear(parts) for name, parts in layers.items()}
        self.weights = sum(parts["panels"].size for parts in layers.values())
        self.work, self.may_switch = 0.0, favours_onednn()

    def expect(self, pieces_per_thread: float) -> None:
        """Turn to oneDNN, where it is favoured, once the work so far repays the wait for it."""
        if pieces_per_thread >= FEW_PIECES:
            self.work += self.weights * pieces_per_thread
        if self.may_switch and self.work >= LARGE_JOB:
            with TORCH_LOCK:
                if self.may_switch:
                    self.may_switch = False
                    self._use_onednn()

    def _use_onednn(self) -> None:
        from fastwsd.encoders.transformer.onednn import OneDnnProduct

        try:
            with torch_threads(1):
                for linear in self.linears.values():
                    linear.multiply = OneDnnProduct(linear.parts)
        except (RuntimeError, AttributeError) as error:
            logger.info("oneDNN does not run here, so our own tiles go on: %s", summary(error))
