"""Linear layers in 8-bit integers that keep the float32 answers.

Plain int8 fails on transformers because a few inputs are far larger than the rest and set the
scale for all. So each input row x is evened out first, and the weights W absorb the inverse:

    z = H((x - mean) / spread)        x Wᵀ = z (H(W * spread))ᵀ / |H|² + mean Wᵀ

`spread` moves half of each channel's usual size into the weights (SmoothQuant), and the Hadamard
transform H shares what stands out in one row among 16 channels. Each row of z then gets its own
scale, so that no row depends on another. oneDNN multiplies the integers exactly.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fastwsd import _ext

ZERO_LEVEL = 128  # Inputs are unsigned, which is what the processor's instructions take.
ROW_STEP = 16  # oneDNN compiles and keeps a kernel for each row count, so we round them up.

Parts = dict[str, Tensor]  # What is stored of one layer.
Rows = NDArray[np.float32]


def is_fast_here() -> bool:
    """Elsewhere oneDNN is absent, or multiplies integers more slowly than floats."""
    capability = torch.backends.cpu.get_cpu_capability()
    return torch.backends.mkldnn.is_available() and capability.startswith("AVX")


def calibrate(network: nn.Module, run_samples: Callable[[], object]) -> dict[str, Parts]:
    """Quantise every linear layer that `run_samples` reaches."""
    # The count of rows, and each channel's sum and sum of squares.
    moments: dict[nn.Module, Tensor] = defaultdict(lambda: torch.zeros(1, dtype=torch.float64))

    def observe(linear: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        x = inputs[0].flatten(0, -2).double()
        count = torch.full_like(x[0], len(x))
        moments[linear] = moments[linear] + torch.stack([count, x.sum(0), x.square().sum(0)])

    linears = {name: m for name, m in network.named_modules() if isinstance(m, nn.Linear)}
    hooks = [linear.register_forward_pre_hook(observe) for linear in linears.values()]
    try:
        run_samples()
    finally:
        for hook in hooks:
            hook.remove()
    layers = {}
    for name, linear in linears.items():
        if linear in moments:
            _, mean, mean_square = moments[linear] / moments[linear][0]
            deviation = (mean_square - mean.square()).clamp(min=0).sqrt()
            layers[name] = _quantize_linear(linear, mean.float(), deviation.float())
    return layers


@torch.no_grad()
def _quantize_linear(linear: nn.Linear, mean: Tensor, deviation: Tensor) -> Parts:
    weight = linear.weight
    # The floors keep a channel that was quiet in the samples from being blown up in other text.
    input_size, weight_size = (
        size.clamp(min=size.median().item() / 2 + 1e-12)
        for size in (deviation, weight.square().mean(0).sqrt())
    )
    spread = (input_size / weight_size).sqrt()
    rotated = (weight * spread).contiguous()
    rotated /= _ext.encoder.rotate_rows(rotated.numpy())
    # Without VNNI, two neighbouring products are added in 16 bits, which saturate unless the two
    # weights add up to 128 at most. That costs half a bit, and every CPU gives the same integers.
    pairs = rotated[:, 0:-1:2] + rotated[:, 1::2]
    steps = (torch.cat([rotated, pairs], dim=1).abs().amax(1) / 127).clamp(min=1e-30)
    levels = (rotated / steps[:, None]).round().to(torch.int8)
    return {
        "mean": mean,
        "gain": 1 / spread,
        "levels": levels,
        "steps": steps,
        "baseline": steps * (ZERO_LEVEL * levels.sum(1)),  # What a row of zeros gives.
        "bias": (weight * mean).sum(1) + (0 if linear.bias is None else linear.bias),
    }


class Int8Linear:
    """A linear map on NumPy rows, since every torch call hands the GIL to another worker."""

    def __init__(self, parts: Parts) -> None:
        self.mean, self.gain, self.baseline, self.bias = (  # Copies are aligned.
            parts[name].clone().numpy() for name in ("mean", "gain", "baseline", "bias")
        )
        levels, self.steps = parts["levels"], parts["steps"]
        self.packed = torch.ops.onednn.qlinear_prepack(levels, [512, levels.shape[1]])
        self.zero_points = torch.zeros(len(levels), dtype=torch.int64)

    def make_input(self, count: int) -> _ext.encoder.Quantizer:
        return _ext.encoder.Quantizer(
            count, ROW_STEP if count > ROW_STEP else 1, self.mean, self.gain
        )

    def quantize(self, x: Rows) -> _ext.encoder.Quantizer:
        rows = self.make_input(len(x))
        rows.fill(x)
        return rows

    def apply(self, rows: _ext.encoder.Quantizer, gelu: bool = False, **more_steps: Any) -> Rows:
        """`more_steps` are those that `_ext.encoder.restore_rows` can take on each finished row."""
        # The ones and zeros ask for no other scaling, and no step after the product.
        y = torch.ops.onednn.qlinear_pointwise.default(
            torch.from_numpy(rows.levels), 1.0, 0, self.packed, self.steps, self.zero_points, None,
            1.0, 0, torch.float32, "none", [], "",
        ).numpy()[: len(rows.steps)]  # fmt: skip
        _ext.encoder.restore_rows(y, self.baseline, rows.steps, self.bias, gelu, **more_steps)
        return y
