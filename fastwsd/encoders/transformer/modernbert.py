"""ModernBERT: norms before each step, rotary positions, local attention and a gated expansion."""

from typing import Any

import torch
from torch import Tensor, nn

from fastwsd.encoders.transformer.layers import Chooser, Layers, positions_in
from fastwsd.encoders.transformer.parts import (
    Attention,
    Dense,
    Stack,
    StateDict,
    layer_norm,
    parameter,
)


def _attention(config: dict[str, Any], layer: int) -> tuple[int | None, float]:
    """A layer's reach and the base of its rotary wavelengths."""
    if "rope_parameters" in config:  # As transformers 5 saves it.
        kind = config["layer_types"][layer]
        is_local, base = kind == "sliding_attention", config["rope_parameters"][kind]["rope_theta"]
    else:
        is_local = layer % config["global_attn_every_n_layers"] > 0
        base = config["local_rope_theta" if is_local else "global_rope_theta"]
    return config["local_attention"] // 2 if is_local else None, base


def _norm(config: dict[str, Any], weights: StateDict, name: str) -> nn.LayerNorm:
    return layer_norm(weights, name, config["norm_eps"], bias=config["norm_bias"])


class ModernBertBlock(nn.Module):
    def __init__(self, config: dict[str, Any], weights: StateDict, layer: int) -> None:
        super().__init__()
        name, is_last = f"layers.{layer}", layer == config["num_hidden_layers"] - 1
        self.heads = config["num_attention_heads"]
        reach, self.base = _attention(config, layer)
        self.attend = Attention(reach)
        self.attention_norm = (
            _norm(config, weights, f"{name}.attn_norm") if layer else nn.Identity()
        )
        self.query_key_value = Dense(weights, f"{name}.attn.Wqkv", bias=config["attention_bias"])
        self.mix = Dense(weights, f"{name}.attn.Wo", bias=config["attention_bias"])
        self.expansion_norm = _norm(config, weights, f"{name}.mlp_norm")
        halves = {}
        for part in ("weight", "bias") if config["mlp_bias"] else ("weight",):
            halves[f"expand.{part}"], halves[f"gate.{part}"] = weights[
                f"{name}.mlp.Wi.{part}"
            ].chunk(2)
        self.expand = Dense(halves, "expand", bias=config["mlp_bias"], gelu=True)
        self.gate = Dense(halves, "gate", bias=config["mlp_bias"])
        self.contract = Dense(weights, f"{name}.mlp.Wo", bias=config["mlp_bias"])
        self.output_norm = _norm(config, weights, "final_norm") if is_last else nn.Identity()

    def forward(self, x: Tensor, lengths: list[int], choose: Chooser) -> Tensor:
        projected = self.query_key_value(self.attention_norm(x)).unflatten(1, (3, self.heads, -1))
        self._rotate(projected[:, :2], lengths)
        kept = choose(projected)
        x = self.mix(self.attend(projected, lengths)[kept]).add_(x[kept])
        normed = self.expansion_norm(x)
        return self.output_norm(self.contract(self.expand(normed).mul_(self.gate(normed))).add_(x))

    def _rotate(self, heads: Tensor, lengths: list[int]) -> None:
        """Turn each pair of coordinates, in place, by an angle that grows with the position."""
        half = heads.shape[-1] // 2
        angles = torch.outer(torch.arange(max(lengths)), self.base ** -(torch.arange(half) / half))
        positions = positions_in(lengths)
        cos, sin = (
            table.to(heads)[positions, None, None] for table in (angles.cos(), angles.sin())
        )
        a, b = heads[..., :half], heads[..., half:]
        a_sin = a * sin
        a.mul_(cos).sub_(b * sin)
        b.mul_(cos).add_(a_sin)


class ModernBert(Stack):
    @staticmethod
    def suits(config: dict[str, Any]) -> bool:
        return (
            config["model_type"] == "modernbert"
            and config["hidden_activation"] == "gelu"
            and all(r["rope_type"] == "default" for r in config.get("rope_parameters", {}).values())
            and not config.get("rope_scaling")
        )

    def __init__(self, config: dict[str, Any], weights: StateDict, layers: Layers) -> None:
        super().__init__(layers, config["num_hidden_layers"], config["hidden_size"])
        self.words = parameter(weights["embeddings.tok_embeddings.weight"])
        self.norm = _norm(config, weights, "embeddings.norm")
        self.blocks = nn.ModuleList(
            ModernBertBlock(config, weights, n) for n in range(self.layers[-1])
        )

    def embed(self, ids: Tensor, lengths: list[int]) -> Tensor:
        return self.norm(self.words[ids])
