"""The tagger's networks on torch, for training."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from fastwsd.tagger.operations import Operations, Weights


class TorchOperations(Operations):
    """Unlike indexing, these sum their gradients in a fixed order on a CPU."""

    def __init__(self, training: bool) -> None:
        self.training = training

    def dropout(self, x: Tensor, rate: float) -> Tensor:
        return functional.dropout(x, rate, self.training)

    def gelu(self, x: Tensor) -> Tensor:
        return functional.gelu(x)

    def one_hot(self, numbers: Tensor, count: int) -> Tensor:
        return functional.one_hot(numbers, count).float()

    def rows(self, table: Tensor, numbers: Tensor) -> Tensor:
        return functional.embedding(numbers, table)

    def columns(self, x: Tensor, numbers: Tensor) -> Tensor:
        return x.gather(1, numbers)

    def side_by_side(self, parts: Sequence[Tensor]) -> Tensor:
        return torch.cat([*parts], dim=1)

    def nonzero(self, mask: Tensor) -> tuple[Tensor, ...]:
        return torch.nonzero(mask, as_tuple=True)

    def log_sum_exp(self, x: Tensor) -> Tensor:
        return x.logsumexp(1)


class Trainable(nn.Module):
    """The weights of a network whose `shapes` are those of the model file.

    Its linear layers start as torch's do, and all else at zero.
    """

    def __init__(self, shapes: Mapping[str, str], **sizes: int) -> None:
        super().__init__()
        for name, shape in shapes.items():
            axes = [int(sizes.get(axis, axis)) for axis in shape.split()[1:]]
            layer, _, part = name.partition(".")
            if part == "weight":
                self.add_module(layer, nn.Linear(axes[1], axes[0], bias=f"{layer}.bias" in shapes))
            elif not part:
                self.register_parameter(name, nn.Parameter(torch.zeros(axes)))

    @property
    def weights(self) -> Weights:
        return dict([*self.named_parameters(), *self.named_buffers()])

    @property
    def ops(self) -> TorchOperations:
        return TorchOperations(self.training)

    def stored(self) -> dict[str, NDArray[np.float16]]:
        return {name: tensor.cpu().half().numpy() for name, tensor in self.state_dict().items()}
