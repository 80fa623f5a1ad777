"""Building blocks of the networks that run straight from their stored weights.

Beside the models in transformers, which takes seconds to import, these multiply passages of all
lengths at once, and finish their top layer for the targets only.
"""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from fastwsd.encoders.transformer.dropping import Dropper, Integers
from fastwsd.encoders.transformer.layers import run_blocks
from fastwsd.encoders.transformer.network import EncoderNetwork, split_by_length
from fastwsd.encoders.transformer.weights import plain_name

StateDict = dict[str, Tensor]


def read_weights(folder: Path, *, hollow: bool = False) -> StateDict:
    """Map the weights from disk, under the names that a model without a head gives them.

    With `hollow`, the linear layers' matrices come without columns, for a caller that has its own.
    """
    weights = {}
    for stored, tensor in load_file(folder / "model.safetensors").items():
        name = plain_name(stored)
        if hollow and tensor.ndim == 2 and not name.startswith("embeddings."):
            tensor = tensor[:, :0]
        weights[name] = tensor
    return weights


def parameter(*parts: Tensor) -> nn.Parameter:
    whole = torch.cat(parts) if len(parts) > 1 else parts[0]  # One part stays mapped from disk.
    return nn.Parameter(whole.float(), requires_grad=False)


class Dense(nn.Linear):
    """Stored linear maps side by side, optionally followed by GELU."""

    def __init__(
        self, weights: StateDict, *names: str, bias: bool = True, gelu: bool = False
    ) -> None:
        nn.Module.__init__(self)
        self.weight = parameter(*(weights[f"{name}.weight"] for name in names))
        biases = parameter(*(weights[f"{name}.bias"] for name in names)) if bias else None
        self.register_parameter("bias", biases)
        self.out_features, self.in_features = self.weight.shape
        self.gelu = gelu

    def forward(self, x: Tensor) -> Tensor:
        y = super().forward(x)
        return functional.gelu(y) if self.gelu else y


def layer_norm(weights: StateDict, name: str, eps: float, *, bias: bool = True) -> nn.LayerNorm:
    norm = nn.LayerNorm(len(weights[f"{name}.weight"]), eps, bias=bias)
    norm.weight = parameter(weights[f"{name}.weight"])
    if bias:
        norm.bias = parameter(weights[f"{name}.bias"])
    return norm


class Attention(nn.Module):
    """Attention within each passage, and within `reach` pieces if that is given."""

    def __init__(self, reach: int | None = None) -> None:
        super().__init__()
        self.reach = reach

    def forward(self, projected: Tensor, lengths: list[int]) -> Tensor:
        """`projected` holds queries, keys and values, shaped (pieces, 3, heads, head_width)."""
        attended, reach = [], self.reach
        for run in split_by_length(projected, lengths):
            length, near = run.shape[1], None
            if reach is not None and length > reach + 1:
                near = run.new_ones((length, length), dtype=torch.bool).triu(-reach).tril(reach)
            queries, keys, values = run.permute(2, 0, 3, 1, 4)
            heads = functional.scaled_dot_product_attention(queries, keys, values, attn_mask=near)
            attended.append(heads.transpose(1, 2).flatten(2).flatten(0, 1))
        return torch.cat(attended)


class Stack(EncoderNetwork):
    """Embeddings and then blocks, each called with the states, the lengths and a `Chooser`."""

    blocks: nn.ModuleList

    def embed(self, ids: Tensor, lengths: list[int]) -> Tensor:
        raise NotImplementedError

    def forward(
        self, ids: Tensor, lengths: list[int], wanted: Tensor, dropper: Dropper | None = None
    ) -> Tensor:
        x, blocks = self.embed(ids, lengths), list(self.blocks)
        return torch.stack(
            run_blocks(x, lengths, wanted, blocks, self.layers, dropper, _key_logits)
        )


def _key_logits(
    projected: Tensor, queries: Integers, query_counts: Integers, keys: Integers, counts: Integers
) -> NDArray[np.float32]:
    """A `KeyLogits`."""
    own = projected[torch.from_numpy(queries), 0].flatten(1)
    places = torch.arange(len(own), device=own.device)
    bags = torch.from_numpy(query_counts.cumsum() - query_counts).to(places)
    means = functional.embedding_bag(places, own, bags)
    owners = torch.from_numpy(np.arange(len(counts)).repeat(counts))
    products = projected[torch.from_numpy(keys), 1]
    return products.mul_(means[owners].view_as(products)).sum(2).float().cpu().numpy()
