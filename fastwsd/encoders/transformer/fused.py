"""Puts int8 layers and our own attention in the place of a torch network's float32 steps."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from fastwsd import _ext
from fastwsd._utils.array_checks import Arrays
from fastwsd.encoders.transformer.int8 import Int8Linear, Int8Products
from fastwsd.encoders.transformer.parts import Attention


def install(network: nn.Module, arrays: Arrays) -> Int8Products:
    """The float weights of the layers in `arrays` are never read again."""
    products = Int8Products(arrays)
    for name, module in network.named_modules():
        if isinstance(module, Attention):
            module.forward = partial(_attend, module.reach)  # type: ignore[method-assign]
        elif linear := products.linears.get(name):
            module.forward = partial(_linear, linear, getattr(module, "gelu", False))
    return products


def _linear(linear: Int8Linear, gelu: bool, x: Tensor) -> Tensor:
    rows = np.ascontiguousarray(x.numpy(), np.float32).reshape(-1, x.shape[-1])
    return torch.from_numpy(linear.apply(linear.quantize(rows), gelu).reshape(*x.shape[:-1], -1))


def _attend(reach: int | None, projected: Tensor, lengths: list[int]) -> Tensor:
    reach = max(lengths) if reach is None else reach
    return torch.from_numpy(_ext.encoder.attend(projected.numpy(), lengths, reach))
