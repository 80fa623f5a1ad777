"""`bert.Bert` in int8, on NumPy's arrays and our kernels alone."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastwsd import _ext
from fastwsd._utils.array_checks import Arrays
from fastwsd.encoders.transformer.dropping import Dropper, Integers
from fastwsd.encoders.transformer.int8 import Int8Linear, Int8Products, Rows
from fastwsd.encoders.transformer.layers import Chooser, positions_in, run_blocks
from fastwsd.encoders.transformer.weights import map_weight

WORDS = "embeddings.word_embeddings.weight"


class Int8Bert:
    """A `Network`. `shape` is `Bert.shape`, and `arrays` has the parameters by `Bert`'s names.

    The word embeddings, which are most of a model, stay in its own file in `folder`.
    """

    is_like_bert, device = True, "cpu"

    def __init__(self, shape: Mapping[str, Any], arrays: Arrays, folder: Path) -> None:
        self.words, self.layers = map_weight(folder, WORDS), shape["layers"]
        self.positions, self.segment = arrays["positions"], arrays["segment"]
        self.width, self.norm = len(self.segment), _norm(arrays, "norm", shape["eps"])
        products = Int8Products(arrays)
        self.products: Int8Products | None = products
        self.blocks = [
            Int8Block(shape, arrays, products.linears, f"blocks.{n}")
            for n in range(self.layers[-1])
        ]

    def word_embeddings(self) -> NDArray[np.floating]:
        return self.words

    def states(
        self, ids: Integers, lengths: list[int], wanted: Integers, dropper: Dropper | None
    ) -> list[Rows]:
        x = self.words[ids] + self.segment
        _ext.encoder.normalize_rows(x, self.positions[positions_in(lengths)], self.norm)
        key_logits = _ext.encoder.key_logits
        return run_blocks(x, lengths, wanted, self.blocks, self.layers, dropper, key_logits)


class Int8Block:
    """`bert.Block`, with all that lies between two products done in one visit to each row."""

    def __init__(
        self, shape: Mapping[str, Any], arrays: Arrays, linears: Mapping[str, Int8Linear], name: str
    ) -> None:
        self.heads = shape["heads"]
        self.query_key_value, self.mix, self.expand, self.contract = (
            linears[f"{name}.{part}"] for part in ("query_key_value", "mix", "expand", "contract")
        )
        self.attention_norm, self.output_norm = (
            _norm(arrays, f"{name}.{part}_norm", shape["eps"]) for part in ("attention", "output")
        )

    def __call__(self, x: Rows, lengths: list[int], choose: Chooser) -> Rows:
        attended, rows = self._attend(x, lengths, choose)
        attended, y = attended[rows], x[rows]
        normed, expanded = self.expand.make_input(len(y)), self.contract.make_input(len(y))
        y = self.mix.apply(
            self.mix.quantize(attended), residual=y, norm=self.attention_norm, following=normed
        )
        self.expand.apply(normed, gelu=True, following=expanded)
        return self.contract.apply(expanded, residual=y, norm=self.output_norm)

    def _attend(self, x: Rows, lengths: list[int], choose: Chooser) -> tuple[Rows, Any]:
        projected = self.query_key_value.apply(self.query_key_value.quantize(x))
        projected = projected.reshape(len(x), 3, self.heads, -1)
        return _ext.encoder.attend(projected, lengths, max(lengths)), choose(projected)


def _norm(arrays: Arrays, name: str, eps: float) -> tuple[Rows, Rows, float]:
    return arrays[f"{name}.weight"], arrays[f"{name}.bias"], eps
