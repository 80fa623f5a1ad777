"""Runs the BERT family straight from its weights.

Beside the model in transformers, which takes seconds to import, this one multiplies passages of
all lengths at once, and computes its top layer for the targets only.
"""

import json
import re
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from fastwsd.encoders.network import Layers, Network, split_by_length

POSITIONS_FOLLOW_PADDING = {"roberta", "xlm-roberta", "camembert"}
FAMILY = {"bert", *POSITIONS_FOLLOW_PADDING}

Weights = dict[str, Tensor]


def load_bert(folder: Path, layers: Layers) -> "Bert | None":
    """Return None for a model that is not laid out exactly like BERT."""
    config = json.loads((folder / "config.json").read_bytes())
    if (
        config.get("model_type") not in FAMILY
        or config.get("hidden_act") != "gelu"
        or config.get("position_embedding_type", "absolute") != "absolute"
        or config.get("is_decoder")
        or config.get("auto_map")
        or not (folder / "model.safetensors").is_file()
    ):
        return None
    weights = {}
    for name, tensor in load_file(folder / "model.safetensors").items():
        name = re.sub(r"^(bert|roberta)\.", "", name)
        weights[name.replace(".gamma", ".weight").replace(".beta", ".bias")] = tensor
    try:
        return Bert(config, weights, layers)
    except KeyError:  # transformers knows the defaults and older names, and what is truly absent.
        return None


def _parameter(*parts: Tensor) -> nn.Parameter:
    whole = torch.cat(parts) if len(parts) > 1 else parts[0]  # One part stays mapped from disk.
    return nn.Parameter(whole.float(), requires_grad=False)


class Dense(nn.Linear):
    """Stored linear maps side by side, optionally followed by GELU."""

    def __init__(self, weights: Weights, *names: str, gelu: bool = False) -> None:
        nn.Module.__init__(self)
        self.weight = _parameter(*(weights[f"{name}.weight"] for name in names))
        self.bias = _parameter(*(weights[f"{name}.bias"] for name in names))
        self.out_features, self.in_features = self.weight.shape
        self.gelu = gelu

    def forward(self, x: Tensor) -> Tensor:
        y = super().forward(x)
        return functional.gelu(y) if self.gelu else y


def _norm(weights: Weights, name: str, config: dict[str, Any]) -> nn.LayerNorm:
    norm = nn.LayerNorm(config["hidden_size"], config["layer_norm_eps"])
    norm.weight = _parameter(weights[f"{name}.LayerNorm.weight"])
    norm.bias = _parameter(weights[f"{name}.LayerNorm.bias"])
    return norm


class Block(nn.Module):
    def __init__(self, config: dict[str, Any], weights: Weights, name: str) -> None:
        super().__init__()
        self.heads = config["num_attention_heads"]
        parts = (f"{name}.attention.self.{part}" for part in ("query", "key", "value"))
        self.query_key_value = Dense(weights, *parts)
        self.mix = Dense(weights, f"{name}.attention.output.dense")
        self.attention_norm = _norm(weights, f"{name}.attention.output", config)
        self.expand = Dense(weights, f"{name}.intermediate.dense", gelu=True)
        self.contract = Dense(weights, f"{name}.output.dense")
        self.output_norm = _norm(weights, f"{name}.output", config)

    def forward(self, x: Tensor, lengths: list[int], kept: Tensor | slice) -> Tensor:
        projected = self.query_key_value(x).unflatten(1, (3, self.heads, -1))
        attended = [
            functional.scaled_dot_product_attention(*run.permute(2, 0, 3, 1, 4))
            .transpose(1, 2)
            .reshape(-1, x.shape[1])
            for run in split_by_length(projected, lengths)
        ]
        x = self.attention_norm(self.mix(torch.cat(attended)[kept]).add_(x[kept]))
        return self.output_norm(self.contract(self.expand(x)).add_(x))


class Bert(Network):
    def __init__(self, config: dict[str, Any], weights: Weights, layers: Layers) -> None:
        super().__init__(layers, config["num_hidden_layers"], config["hidden_size"])
        first = (
            config["pad_token_id"] + 1 if config["model_type"] in POSITIONS_FOLLOW_PADDING else 0
        )
        self.words = _parameter(weights["embeddings.word_embeddings.weight"])
        self.positions = _parameter(weights["embeddings.position_embeddings.weight"][first:])
        self.segment = _parameter(weights["embeddings.token_type_embeddings.weight"][0])
        self.norm = _norm(weights, "embeddings", config)
        self.blocks = nn.ModuleList(
            Block(config, weights, f"encoder.layer.{n}") for n in range(self.layers[-1])
        )

    def forward(self, ids: Tensor, lengths: list[int], wanted: Tensor) -> Tensor:
        positions = torch.cat([self.positions[:length] for length in lengths])
        x = self.norm(self.words[ids] + self.segment + positions)
        states = [x[wanted]]
        for block in self.blocks:
            is_top = block is self.blocks[-1]
            x = block(x, lengths, wanted if is_top else slice(None))
            states.append(x if is_top else x[wanted])
        return torch.stack([states[layer] for layer in self.layers])
