"""Puts int8 layers and our own attention in the place of a network's float32 steps."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fastwsd import _ext
from fastwsd.encoders.transformer import bert
from fastwsd.encoders.transformer.int8 import Int8Linear, Rows
from fastwsd.encoders.transformer.parts import Attention, Chooser


def install(network: nn.Module, linears: Mapping[str, Int8Linear]) -> None:
    """The float weights of the layers in `linears` are never read again."""
    for name, module in network.named_modules():
        if isinstance(module, bert.Block):
            module.forward = BertBlock(module, name, linears)  # type: ignore[method-assign]
        elif isinstance(module, Attention):
            module.forward = partial(_attend, module.reach)  # type: ignore[method-assign]
        elif name in linears:
            module.forward = partial(_linear, linears[name], getattr(module, "gelu", False))


def _linear(linear: Int8Linear, gelu: bool, x: Tensor) -> Tensor:
    rows = np.ascontiguousarray(x.numpy(), np.float32).reshape(-1, x.shape[-1])
    return torch.from_numpy(linear.apply(linear.quantize(rows), gelu).reshape(*x.shape[:-1], -1))


def _attend(reach: int | None, projected: Tensor, lengths: list[int]) -> Tensor:
    reach = max(lengths) if reach is None else reach
    return torch.from_numpy(_ext.encoder.attend(projected.numpy(), lengths, reach))


class BertBlock:
    """`bert.Block`, with all that lies between two products done in one visit to each row."""

    def __init__(self, block: bert.Block, name: str, linears: Mapping[str, Int8Linear]) -> None:
        self.heads = block.heads
        self.query_key_value, self.mix, self.expand, self.contract = (
            linears[f"{name}.{part}"] for part in ("query_key_value", "mix", "expand", "contract")
        )
        self.attention_norm, self.output_norm = (
            (norm.weight.numpy(), norm.bias.numpy(), norm.eps)
            for norm in (block.attention_norm, block.output_norm)
        )

    def __call__(self, x: Tensor, lengths: list[int], choose: Chooser) -> Tensor:
        attended, rows = self._attend(x.numpy(), lengths, choose)
        attended, y = attended[rows], x.numpy()[rows]
        normed, expanded = self.expand.make_input(len(y)), self.contract.make_input(len(y))
        y = self.mix.apply(
            self.mix.quantize(attended), residual=y, norm=self.attention_norm, following=normed
        )
        self.expand.apply(normed, gelu=True, following=expanded)
        return torch.from_numpy(self.contract.apply(expanded, residual=y, norm=self.output_norm))

    def _attend(self, x: Rows, lengths: list[int], choose: Chooser) -> tuple[Rows, Any]:
        projected = self.query_key_value.apply(self.query_key_value.quantize(x))
        projected = projected.reshape(len(x), 3, self.heads, -1)
        kept = choose(torch.from_numpy(projected))
        rows = kept if isinstance(kept, slice) else kept.numpy()
        return _ext.encoder.attend(projected, lengths, max(lengths)), rows
