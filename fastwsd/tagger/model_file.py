"""A tagger's weights, quantised, and what its saved file must hold."""

import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastwsd._utils import limits
from fastwsd._utils.archive import TAGGER, open_model, typed, write_model
from fastwsd._utils.array_checks import arrays_under, check_range, check_shapes, ensure
from fastwsd._utils.files import StrPath
from fastwsd.encoders.saved import check_settings, refuse_download
from fastwsd.encoders.transformer.adapters import ADAPTER_SHAPES, BUNDLED, adapter_in, bundled_file
from fastwsd.encoders.transformer.checkpoints import Adapter
from fastwsd.errors import ModelError
from fastwsd.tagger.lexicon import Lexicon, LexiconArrays
from fastwsd.tagger.lexicon_check import checked_lexicon

# The two 4-bit numbers in each byte, as levels from -7.5 to 7.5.
NIBBLES = np.stack(np.divmod(np.arange(256), 16), axis=1).astype(np.float32) - 7.5
STEP_PER_DEVIATION = 0.335  # The best uniform step for 16 levels of a normal variable.
SENSES = {
    "sense_levels": "uint8 candidates bytes",
    "sense_steps": "float16 candidates",
    "sense_biases": "float16 candidates",
}

Float32s = NDArray[np.float32]
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class TaggerModel:
    """`about` names the encoder and the recipe; `arrays` holds the weights, quantised."""

    about: dict[str, Any]
    lexicon: Lexicon
    arrays: dict[str, NDArray[Any]]

    def digest(self) -> str:
        """A checksum of the weights, which tells one trained model from another."""
        return f"{zlib.crc32(b''.join(a.tobytes() for a in self.arrays.values())):08x}"

    def head(self) -> dict[str, NDArray[np.float16]]:
        return arrays_under(self.arrays, "head")

    def reranker(self) -> dict[str, NDArray[np.float16]]:
        """Empty if no corpus was fully tagged. Files and options call it the reader."""
        return arrays_under(self.arrays, "reader")

    def adapter(self) -> Adapter:
        return adapter_in(self.arrays)

    def match(self, candidates: Integers, contexts: Float32s) -> Float32s:
        """The logit of each of `Lexicon.ambiguous_senses` in the context of the same row."""
        packed, steps, biases = (self.arrays[name][candidates] for name in SENSES)
        levels = NIBBLES.take(packed, axis=0).reshape(contexts.shape)
        return np.einsum("ij,ij->i", levels, contexts) * steps + biases


def quantize_senses(vectors: Float32s, biases: Float32s) -> dict[str, NDArray[Any]]:
    steps = (STEP_PER_DEVIATION * np.sqrt(np.square(vectors).mean(1))).clip(1e-6)
    levels = np.floor(vectors / steps[:, None] + 8).clip(0, 15).astype(np.uint8)
    return {
        "sense_levels": 16 * levels[:, ::2] + levels[:, 1::2],
        "sense_steps": steps.astype(np.float16),
        "sense_biases": biases.astype(np.float16),
    }


def quantize_adapter(name: str, up: Float32s, down: Float32s) -> dict[str, NDArray[Any]]:
    up_steps, down_steps = (np.abs(rows).max(1).clip(1e-12) / 63 for rows in (up.T, down))
    return {
        f"up/{name}": (up / up_steps).round().astype(np.int8),
        f"down/{name}": (down / down_steps[:, None]).round().astype(np.int8),
        f"steps/{name}": up_steps * down_steps,
    }


def save_model(model: TaggerModel, path: StrPath) -> None:
    facts = {f"lexicon/{name}": array for name, array in model.lexicon.arrays.items()}
    write_model(path, TAGGER, model.about, facts | model.arrays, compress=True)


def load_model(source: StrPath) -> TaggerModel:
    """Open a bundled model by its name, or a file."""
    path = bundled_file(source) if source in BUNDLED else source
    if not Path(path).is_file():
        raise ModelError(
            f"There is no tagger {os.fspath(source)!r}. Use {' or '.join(BUNDLED)}, or a file "
            "that `fastwsd train tagger` wrote."
        )
    with open_model(path, TAGGER) as (about, arrays):
        weights = {name: a for name, a in arrays.items() if not name.startswith("lexicon/")}
        facts = arrays_under(arrays, "lexicon")
        if source in BUNDLED:  # Its checksums are enough, and start-up is quicker.
            return TaggerModel(about, Lexicon(facts), weights)
        model = checked_model(about, facts, weights)
    refuse_download(path, about["encoder"]["model"], about["encoder"]["revision"])
    return model


def checked_model(
    about: dict[str, Any], facts: LexiconArrays, weights: dict[str, NDArray[Any]]
) -> TaggerModel:
    ensure(about["encoder"].keys() == {"model", "revision", "layers"}, "encoder")
    check_settings(about["encoder"])
    hidden, dimensions = (typed(about["recipe"][name], int) for name in ("hidden", "dimensions"))
    lexicon = checked_lexicon(facts)
    sizes = check_shapes(weights, SENSES, candidates=len(lexicon.ambiguous_senses))
    ensure(dimensions == 2 * sizes["bytes"] > 0, "dimensions")
    ensure(0 < hidden <= limits.DIMENSIONS, "hidden")
    for layer in {name for part in ADAPTER_SHAPES for name in arrays_under(weights, part)}:
        check_shapes(weights, {f"{part}/{layer}": shape for part, shape in ADAPTER_SHAPES.items()})
    if arrays_under(weights, "reader"):
        shapes = {"tallies": "float16 readings outcomes"}
        check_shapes(weights, shapes, readings=2 * len(lexicon.entry_pos), outcomes=3)
        check_range(weights, "tallies", low=0)
    check_range(weights, *weights)
    return TaggerModel(about, lexicon, weights)
