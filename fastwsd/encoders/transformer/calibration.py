"""Chooses the int8 weights of a network's linear layers, by the equations in `int8`."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from fastwsd import _ext
from fastwsd._utils.array_checks import Arrays
from fastwsd.encoders.transformer.int8 import pack


def calibrate(network: nn.Module, run_samples: Callable[[], object]) -> Arrays:
    """Quantise every linear layer that `run_samples` reaches. The arrays are LAYER/PART."""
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
    arrays: dict[str, np.ndarray] = {}
    for name, linear in linears.items():
        if linear in moments:
            _, mean, mean_square = moments[linear] / moments[linear][0]
            deviation = (mean_square - mean.square()).clamp(min=0).sqrt()
            parts = _quantize_linear(linear, mean.float(), deviation.float())
            arrays |= {f"{name}/{part}": array for part, array in parts.items()}
    return arrays


@torch.no_grad()
def _quantize_linear(linear: nn.Linear, mean: Tensor, deviation: Tensor) -> Arrays:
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
    bias = (weight * mean).sum(1) + (0 if linear.bias is None else linear.bias)
    parts = {"mean": mean, "gain": 1 / spread, "steps": steps, "bias": bias}
    return {name: part.numpy() for name, part in parts.items()} | pack(levels.numpy())
