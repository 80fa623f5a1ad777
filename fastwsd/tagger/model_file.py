"""A tagger's weights, quantised, and what its saved file must hold."""

import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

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
from fastwsd.tagger import coverage, head, new_senses, reranker
from fastwsd.tagger.lexicon import Lexicon, LexiconArrays
from fastwsd.tagger.lexicon_check import checked_lexicon
from fastwsd.tagger.quantized import Float32s, QuantizedVectors
from fastwsd.tagger.recipe import Recipe

SENSES = {
    "sense_levels": "uint8 candidates bytes",
    "sense_steps": "float16 candidates",
    "sense_biases": "float16 candidates",
}

# The parts that a tagger may lack. Files and options call the reranker the reader.
OPTIONAL = {"reader": reranker.SHAPES, "coverage": coverage.SHAPES, "new": new_senses.SHAPES}


@dataclass(frozen=True)
class TaggerModel:
    """`about` names the encoder and the recipe; `arrays` holds the weights, quantised."""

    about: dict[str, Any]
    lexicon: Lexicon
    arrays: dict[str, NDArray[Any]]

    def digest(self) -> str:
        """A checksum of the weights, which tells one trained model from another."""
        checksum = 0
        for array in self.arrays.values():
            checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
        return f"{checksum:08x}"

    def part(self, name: str) -> dict[str, NDArray[Any]]:
        """The head's arrays, or those of one of `OPTIONAL`, which may be none."""
        return arrays_under(self.arrays, name)

    def with_part(self, name: str, arrays: Mapping[str, NDArray[Any]]) -> Self:
        kept = {key: array for key, array in self.arrays.items() if not key.startswith(f"{name}/")}
        return replace(self, arrays=kept | {f"{name}/{key}": a for key, a in arrays.items()})

    def setting(self, name: str) -> Any:
        """One of the recipe's that tagging uses. A file that lacks it was made with the default."""
        return self.about["recipe"].get(name, getattr(Recipe, name))

    @property
    def senses(self) -> QuantizedVectors:
        """A row for each of `Lexicon.ambiguous_senses`."""
        return QuantizedVectors(*(self.arrays[name] for name in SENSES))

    def adapter(self) -> Adapter:
        return adapter_in(self.arrays)


def quantize_senses(vectors: Float32s, biases: Float32s) -> dict[str, NDArray[Any]]:
    return dict(zip(SENSES, QuantizedVectors.of(vectors, biases), strict=True))


def quantize_adapter(name: str, up: Float32s, down: Float32s) -> dict[str, NDArray[Any]]:
    up_steps, down_steps = (np.abs(rows).max(1).clip(1e-12) / 63 for rows in (up.T, down))
    return {
        f"up/{name}": (up / up_steps).round().astype(np.int8),
        f"down/{name}": (down / down_steps[:, None]).round().astype(np.int8),
        f"steps/{name}": up_steps * down_steps,
    }


def save_model(model: TaggerModel, path: StrPath) -> None:
    facts = {f"lexicon/{name}": array for name, array in model.lexicon.arrays.items()}
    write_model(path, TAGGER, model.about, facts | model.arrays, compress=_is_worth_inflating)


def _is_worth_inflating(array: str) -> bool:
    """Dense weights hardly shrink, and would add a tenth of a second to every start."""
    return array.startswith(("lexicon/", "tallies", "head/reading_biases"))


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
    for name in "repeat_reach", "sharing":
        ensure(0 <= typed(about["recipe"].get(name, 0), float) <= 1000, name)
    lexicon = checked_lexicon(facts)
    sizes = check_shapes(weights, SENSES, candidates=len(lexicon.ambiguous_senses))
    ensure(dimensions == 2 * sizes["bytes"] > 0, "dimensions")
    ensure(0 < hidden <= limits.DIMENSIONS, "hidden")
    for layer in {name for part in ADAPTER_SHAPES for name in arrays_under(weights, part)}:
        check_shapes(weights, {f"{part}/{layer}": shape for part, shape in ADAPTER_SHAPES.items()})
    sizes = {"hidden": hidden, "outputs": head.KINDS + dimensions}
    sizes |= {"readings": 2 * len(lexicon.entry_pos), "synsets": len(facts["hypernyms"])}
    sizes = check_shapes(arrays_under(weights, "head"), head.SHAPES, **sizes)
    for name, shapes in OPTIONAL.items():
        if arrays := arrays_under(weights, name):
            sizes = check_shapes(arrays, shapes, **sizes)
    if "ends" in sizes:
        ensure(sizes["ends"] == 2 * sizes["width"], "reader")
        check_shapes(weights, {"tallies": "float16 readings 3"}, **sizes)
        check_range(weights, "tallies", low=0)
    if "meaning" in sizes:
        ensure(sizes["meaning"] == 2 * sizes["meaning_bytes"] + 1 > 1, "coverage")
    if arrays := arrays_under(weights, "new"):
        new_senses.check(arrays, sizes["width"])
    check_range(weights, *weights)
    return TaggerModel(about, lexicon, weights)
