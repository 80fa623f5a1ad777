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

import numpy as np
import torch
from torch import Tensor, nn

from fastwsd._ext import kernels

ZERO_LEVEL = 128  # Inputs are unsigned, which is what the processor's instructions take.
ROW_STEP = 16  # oneDNN compiles and keeps a kernel for each row count, so we round them up.
PARTS = ("mean", "gain", "levels", "steps", "bias")


def is_fast_here() -> bool:
    """Elsewhere oneDNN is absent, or multiplies integers more slowly than floats."""
    capability = torch.backends.cpu.get_cpu_capability()
    return torch.backends.mkldnn.is_available() and capability.startswith("AVX")


def calibrate(network: nn.Module, run_samples: Callable[[], object]) -> dict[str, Tensor]:
    """Quantise every linear layer that `run_samples` reaches. Returns tensors for `install`."""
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
    tensors: dict[str, Tensor] = {}
    for name, linear in linears.items():
        if linear in moments:
            _, mean, mean_square = moments[linear] / moments[linear][0]
            deviation = (mean_square - mean.square()).clamp(min=0).sqrt()
            parts = _quantize_linear(linear, mean.float(), deviation.float())
            tensors |= {f"{name}/{part}": t for part, t in zip(PARTS, parts, strict=True)}
    return tensors


def install(network: nn.Module, tensors: dict[str, Tensor]) -> None:
    """Make the calibrated layers compute in int8. Their float weights are never read again."""
    for name, module in network.named_modules():
        if f"{name}/levels" in tensors:
            parts = {part: tensors[f"{name}/{part}"] for part in PARTS}
            module.forward = Int8Linear(**parts, gelu=getattr(module, "gelu", False))


@torch.no_grad()
def _quantize_linear(linear: nn.Linear, mean: Tensor, deviation: Tensor) -> tuple[Tensor, ...]:
    weight = linear.weight
    # The floors keep a channel that was quiet in the samples from being blown up in other text.
    input_size, weight_size = (
        size.clamp(min=size.median().item() / 2 + 1e-12)
        for size in (deviation, weight.square().mean(0).sqrt())
    )
    spread = (input_size / weight_size).sqrt()
    rotated = (weight * spread).contiguous()
    rotated /= kernels.rotate_rows(rotated.numpy())
    # Without VNNI, two neighbouring products are added in 16 bits, which saturate unless the two
    # weights add up to 128 at most. That costs half a bit, and every CPU gives the same integers.
    pairs = rotated[:, 0:-1:2] + rotated[:, 1::2]
    steps = (torch.cat([rotated, pairs], dim=1).abs().amax(1) / 127).clamp(min=1e-30)
    levels = (rotated / steps[:, None]).round().to(torch.int8)
    bias = (weight * mean).sum(1) + (0 if linear.bias is None else linear.bias)
    return mean, 1 / spread, levels, steps, bias


class Int8Linear:
    """Stands in for the `forward` of a linear layer, and of a GELU that follows it."""

    def __init__(
        self, mean: Tensor, gain: Tensor, levels: Tensor, steps: Tensor, bias: Tensor, gelu: bool
    ) -> None:
        self.mean, self.gain, self.bias = mean.numpy(), gain.numpy(), bias.numpy()
        self.steps, self.gelu = steps, gelu
        self.packed = torch.ops.onednn.qlinear_prepack(levels, [512, levels.shape[1]])
        self.zero_points = torch.zeros(len(steps), dtype=torch.int64)
        # What a row of zeros gives, which is taken off every row.
        self.baseline = steps.numpy() * (ZERO_LEVEL * levels.numpy().sum(1)).astype(np.float32)

    def __call__(self, x: Tensor) -> Tensor:
        # NumPy reshapes, since every torch call hands the GIL to another worker and waits for it.
        rows = np.ascontiguousarray(x.numpy(), np.float32).reshape(-1, len(self.mean))
        levels, row_steps = kernels.quantize_rows(rows, self.mean, self.gain)
        if len(rows) > ROW_STEP and (spare := -len(rows) % ROW_STEP):
            levels = np.concatenate([levels, levels[:spare]])
        # The ones and zeros ask for no other scaling, and no step after the product.
        y = torch.ops.onednn.qlinear_pointwise.default(
            torch.from_numpy(levels), 1.0, 0, self.packed, self.steps, self.zero_points, None,
            1.0, 0, torch.float32, "none", [], "",
        )[: len(rows)]  # fmt: skip
        kernels.restore_rows(y.numpy(), self.baseline, row_steps, self.bias, self.gelu)
        return y if x.ndim == 2 else y.view(*x.shape[:-1], -1)
