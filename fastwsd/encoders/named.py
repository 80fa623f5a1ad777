"""What an encoder is, and the one that a model's name or file stands for."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol

from fastwsd._utils.archive import is_safetensors
from fastwsd._utils.files import StrPath
from fastwsd.data.instance import Instance
from fastwsd.encoders.transformer.encoder import DEFAULT_MODEL, TransformerEncoder
from fastwsd.errors import ModelError
from fastwsd.graph.vectors import Vectors

AUTO, CUES = "auto", "cues"
MODELS = {"base": DEFAULT_MODEL, "multilingual": "FacebookAI/xlm-roberta-base"}
VECTOR_SUFFIXES = {".bin", ".vec", ".txt", ".gz", ".safetensors"}
RUNNING_OPTIONS = {"precision", "device", "n_jobs", "cache", "progress"}


class Encoder(Protocol):
    """One that learns from the instances, as cue words do, also has ``fit(instances)``."""

    @property
    def settings(self) -> dict[str, Any]: ...

    def encode(self, instances: Iterable[Instance]) -> Vectors: ...


def named_encoder(model: StrPath, *, pos: bool = False, **options: Any) -> Encoder:
    """`make_encoder` for any model but "auto"."""
    model = MODELS.get(model, model) if isinstance(model, str) else model
    if pos:
        from fastwsd.encoders.tags import WithTags

        shared = {name: options[name] for name in ("cache", "progress") if name in options}
        return WithTags(named_encoder(model, **options), **shared)
    path = Path(model).expanduser()
    own = {name: value for name, value in options.items() if name not in RUNNING_OPTIONS}
    if model == CUES:
        from fastwsd.encoders.cues import CueEncoder

        return CueEncoder(**own)
    if not os.path.isfile(path):  # noqa: PTH113 (Path's raises for a name that is too long)
        if is_file_name(model) and not path.is_dir():
            raise ModelError(f"There is no file {model}. Check the model's path.")
        return TransformerEncoder(model, **options)
    if is_safetensors(path):
        from fastwsd.encoders.lstm import LSTMEncoder

        return LSTMEncoder(path, n_jobs=options.get("n_jobs"), **own)
    from fastwsd.encoders.static import StaticEncoder

    return StaticEncoder(path, **own)


def is_file_name(model: StrPath) -> bool:
    return Path(model).suffix.lower() in VECTOR_SUFFIXES


def without_tags(encoder: Encoder) -> Encoder:
    """The encoder itself, or the one to whose vectors it adds part-of-speech tags."""
    return getattr(encoder, "encoder", encoder)
