"""Which encoder a model's name or file stands for."""

import os
from collections.abc import Callable
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from fastwsd._utils.archive import LSTM, is_safetensors, kind_of
from fastwsd._utils.files import StrPath
from fastwsd.encoders.base import Encoder
from fastwsd.encoders.presets import PRESETS
from fastwsd.encoders.transformer.encoder import TransformerEncoder
from fastwsd.errors import ModelError

AUTO, CUES = "auto", "cues"
VECTOR_SUFFIXES = {".bin", ".vec", ".txt", ".gz", ".safetensors"}
# Allowed with any encoder, which gets those that it takes.
RUNNING_OPTIONS = {"precision", "device", "n_jobs", "cache", "progress"}


def is_file(model: StrPath) -> bool:
    return os.path.isfile(Path(model).expanduser())  # noqa: PTH113 (Path's raises for long names)


def is_lstm(model: StrPath) -> bool:
    path = Path(model).expanduser()
    return is_file(path) and (is_safetensors(path) or kind_of(path) == LSTM)


# Each class, with the test of the models that are its own. Any other model is a transformer.
ENCODERS: dict[str, Callable[[StrPath], bool]] = {
    "fastwsd.encoders.cues:CueEncoder": lambda model: model == CUES,
    "fastwsd.encoders.lstm:LSTMEncoder": is_lstm,
    "fastwsd.encoders.static:StaticEncoder": is_file,
}


def encoder_class(model: StrPath) -> Callable[..., Encoder]:
    for name, is_its_own in ENCODERS.items():
        if is_its_own(model):
            return resolve_name(name)
    if is_file_name(model) and not Path(model).expanduser().is_dir():
        raise ModelError(f"There is no file {model}. Check the model's path.")
    return TransformerEncoder


def named_encoder(
    model: StrPath, *, pos: bool = False, drop: bool = True, **options: Any
) -> Encoder:
    """`make_encoder` for any model but "auto"."""
    preset = PRESETS.get(model, {}) if isinstance(model, str) else {}
    if not drop:
        preset = {name: value for name, value in preset.items() if name != "keep"}
    options = {"model": model} | preset | options
    encoder = _build(encoder_class(options["model"]), **options)
    if not pos:
        return encoder
    from fastwsd.encoders.tags import WithTags

    running = {name: options[name] for name in RUNNING_OPTIONS & options.keys()}
    return _build(WithTags, encoder=encoder, **running)


def _build(kind: Callable[..., Encoder], **options: Any) -> Encoder:
    unused = {"model", *RUNNING_OPTIONS} - signature(kind).parameters.keys()
    return kind(**{name: value for name, value in options.items() if name not in unused})


def is_file_name(model: StrPath) -> bool:
    return Path(model).suffix.lower() in VECTOR_SUFFIXES
