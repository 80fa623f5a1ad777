"""BERT, RoBERTa and the models laid out like them."""

from typing import Any

from torch import Tensor, nn

from fastwsd._utils.array_checks import Arrays
from fastwsd.encoders.transformer.int8_bert import WORDS
from fastwsd.encoders.transformer.layers import Chooser, Layers, positions_in
from fastwsd.encoders.transformer.parts import (
    Attention,
    Dense,
    Stack,
    StateDict,
    layer_norm,
    parameter,
)

POSITIONS_FOLLOW_PADDING = ("roberta", "xlm-roberta", "camembert")


class Block(nn.Module):
    def __init__(self, config: dict[str, Any], weights: StateDict, name: str) -> None:
        super().__init__()
        self.heads, eps = config["num_attention_heads"], config["layer_norm_eps"]
        parts = (f"{name}.attention.self.{part}" for part in ("query", "key", "value"))
        self.query_key_value = Dense(weights, *parts)
        self.attend = Attention()
        self.mix = Dense(weights, f"{name}.attention.output.dense")
        self.attention_norm = layer_norm(weights, f"{name}.attention.output.LayerNorm", eps)
        self.expand = Dense(weights, f"{name}.intermediate.dense", gelu=True)
        self.contract = Dense(weights, f"{name}.output.dense")
        self.output_norm = layer_norm(weights, f"{name}.output.LayerNorm", eps)

    def forward(self, x: Tensor, lengths: list[int], choose: Chooser) -> Tensor:
        projected = self.query_key_value(x).unflatten(1, (3, self.heads, -1))
        attended, kept = self.attend(projected, lengths), choose(projected)
        x = self.attention_norm(self.mix(attended[kept]).add_(x[kept]))
        return self.output_norm(self.contract(self.expand(x)).add_(x))


class Bert(Stack):
    is_like_bert = True

    @staticmethod
    def suits(config: dict[str, Any]) -> bool:
        return (
            config["model_type"] in ("bert", *POSITIONS_FOLLOW_PADDING)
            and config["hidden_act"] == "gelu"
            and config.get("position_embedding_type", "absolute") == "absolute"
            and not config.get("is_decoder")
        )

    def __init__(self, config: dict[str, Any], weights: StateDict, layers: Layers) -> None:
        super().__init__(layers, config["num_hidden_layers"], config["hidden_size"])
        first = (
            config["pad_token_id"] + 1 if config["model_type"] in POSITIONS_FOLLOW_PADDING else 0
        )
        self.words = parameter(weights[WORDS])
        self.positions = parameter(weights["embeddings.position_embeddings.weight"][first:])
        self.segment = parameter(weights["embeddings.token_type_embeddings.weight"][0])
        self.norm = layer_norm(weights, "embeddings.LayerNorm", config["layer_norm_eps"])
        self.blocks = nn.ModuleList(
            Block(config, weights, f"encoder.layer.{n}") for n in range(self.layers[-1])
        )
        self.shape = {
            "layers": self.layers,
            "heads": config["num_attention_heads"],
            "eps": config["layer_norm_eps"],
        }

    def small_parameters(self) -> Arrays:
        """All but the word embeddings and the linear layers."""
        return {
            name: weight.numpy()
            for name, weight in self.named_parameters()
            if name in ("positions", "segment") or "norm." in name
        }

    def embed(self, ids: Tensor, lengths: list[int]) -> Tensor:
        positions = self.positions[positions_in(lengths)]
        return self.norm(self.words[ids] + self.segment + positions)
