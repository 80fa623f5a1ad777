"""Rebuilds the encoder that a saved file names, without trusting the file."""

import os
import shlex
from collections.abc import Mapping
from typing import Any, TypedDict

from fastwsd._utils.archive import typed
from fastwsd._utils.array_checks import ensure
from fastwsd._utils.files import StrPath
from fastwsd.encoders.base import Encoder
from fastwsd.encoders.presets import MULTILINGUAL_SENTENCES, PRESETS
from fastwsd.encoders.registry import AUTO, CUES, RUNNING_OPTIONS, encoder_class, named_encoder
from fastwsd.encoders.transformer.checkpoints import downloaded
from fastwsd.encoders.transformer.encoder import DEFAULT_MODEL, TransformerEncoder
from fastwsd.errors import ModelError

# How to run, and other files to read, are for the caller to say.
NEVER_SAVED = RUNNING_OPTIONS - {"precision"} | {"vectors"}
OUR_MODELS = {DEFAULT_MODEL, *(one["model"] for one in (*PRESETS.values(), MULTILINGUAL_SENTENCES))}


class EncoderSettings(TypedDict, total=False):
    """Those that are used before an encoder's own checks."""

    model: str
    revision: str | None
    adapter: str | None
    layers: list[int] | None
    keep: list[int]
    topic: float
    precision: str | None
    cues: dict[str, list[str]] | None


def check_settings(settings: Mapping[str, Any]) -> None:
    typed(settings, EncoderSettings)
    model, revision = settings["model"], settings.get("revision")
    ensure(model not in ("", AUTO) and (model + (revision or "")).isprintable(), "model")
    ensure(not settings.keys() & NEVER_SAVED, "encoder")
    # With its digest, a path can stand only for the files that the model was made with.
    ensure(revision or model == CUES or not os.path.exists(os.path.expanduser(model)), "revision")  # noqa: PTH110, PTH111


def saved_encoder(path: StrPath, settings: dict[str, Any], **options: Any) -> Encoder:
    """The encoder of checked `settings`, which the caller's `options` override."""
    try:
        encoder = named_encoder(**{**settings, **options})
    except TypeError as error:
        raise ModelError(f"Cannot make the encoder of {path}: {error}.") from error
    model = settings["model"]
    if model not in PRESETS and encoder_class(model) is TransformerEncoder:
        refuse_download(path, model, (settings | options).get("revision"))
    return encoder


def refuse_download(path: StrPath, model: str, revision: str | None) -> None:
    """A file from someone else must not make us fetch whichever model it names."""
    if model in OUR_MODELS or os.path.isdir(os.path.expanduser(model)):  # noqa: PTH111, PTH112
        return
    try:
        folder = downloaded(model, revision)
    except OSError:
        raise ModelError(
            f"{path} needs the encoder {model}, which is not there. Restore it, or fit again."
        ) from None
    if folder is None:
        arguments = shlex.join([model, "--revision", revision] if revision else [model])
        raise ModelError(
            f"{path} needs the encoder {model}, which is not downloaded. If you trust the file, "
            f"get it with: fastwsd download {arguments}"
        )
