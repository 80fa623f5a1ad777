"""Picks the encoder for a model's name or file."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol

from fastwsd.corpora.instance import Instance
from fastwsd.encoders.transformer import DEFAULT_MODEL, TransformerEncoder, Vectors
from fastwsd.errors import ModelError
from fastwsd.files import StrPath
from fastwsd.saving import is_safetensors

AUTO, CUES = "auto", "cues"
MODELS = {"base": DEFAULT_MODEL, "multilingual": "FacebookAI/xlm-roberta-base"}
VECTOR_SUFFIXES = {".bin", ".vec", ".txt", ".gz", ".safetensors"}
RUNNING_OPTIONS = {"precision", "device", "n_jobs", "cache", "progress"}


class Encoder(Protocol):
    """One that learns from the instances, as cue words do, also has ``fit(instances)``."""

    @property
    def settings(self) -> dict[str, Any]: ...

    def encode(self, instances: Iterable[Instance]) -> Vectors: ...


def make_encoder(model: StrPath = AUTO, *, pos: bool = False, **options: Any) -> Encoder:
    """Build an encoder. ``make_encoder(**encoder.settings)`` gives the same one again.

    Parameters
    ----------
    model : str or path
        "base" for English, "multilingual", or "auto" for whichever suits the rows; or a Hugging
        Face encoder's name or folder, a file of word vectors, a file made by
        ``fastwsd train lstm``, or "cues".
    pos : bool
        Join the part-of-speech tags around the target to its vector.
    **options
        Those of the encoder's class. The ones that say how a transformer runs are always allowed.
    """
    if model == AUTO:
        from fastwsd.encoders.default import DefaultEncoder

        return DefaultEncoder(pos=pos, **options)
    model = MODELS.get(model, model) if isinstance(model, str) else model
    if pos:
        from fastwsd.encoders.tags import WithTags

        shared = {name: options[name] for name in ("cache", "progress") if name in options}
        return WithTags(make_encoder(model, **options), **shared)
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


def encode(instances: Iterable[Instance], model: StrPath = AUTO, **options: Any) -> Vectors:
    """Return one float32 vector per instance. The arguments are those of `make_encoder`."""
    encoder, instances = make_encoder(model, **options), list(instances)
    check_vocabulary(encoder, instances)
    return encoder.encode(instances)


def check_vocabulary(encoder: Encoder, instances: Sequence[Instance]) -> None:
    """Refuse a transformer of the user's choice that cannot read the text's script."""
    if not hasattr(encoder, "chosen") and isinstance(
        inner := without_tags(encoder), TransformerEncoder
    ):
        inner.check_vocabulary(one.text for one in instances if isinstance(one, Instance))


def without_tags(encoder: Encoder) -> Encoder:
    """The encoder itself, or the one to whose vectors it adds part-of-speech tags."""
    return getattr(encoder, "encoder", encoder)
