"""The low-rank adapters of the bundled taggers, which tune an encoder to word senses."""

import zipfile
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from fastwsd._utils.array_checks import Arrays, arrays_under
from fastwsd._utils.cache import Cache, make_key
from fastwsd._utils.files import StrPath
from fastwsd.encoders.transformer.checkpoints import Adapter, Checkpoint
from fastwsd.errors import InputError, ModelError

BUNDLED = ("base", "fast")
ADAPTER_SHAPES = {"up": "int8 outputs rank", "down": "int8 rank inputs", "steps": "float32 rank"}


def bundled_file(name: StrPath) -> Path:
    return Path(__file__).parents[2] / "models" / f"{name}.npz"


def adapter_in(arrays: Arrays) -> Adapter:
    """For each linear layer of the encoder, two factors whose product is added to it."""
    steps, ups, downs = (arrays_under(arrays, name) for name in ("steps", "up", "down"))
    return {name: (ups[name] * steps[name], downs[name].astype(np.float32)) for name in steps}


def bundled_adapter(name: str) -> Adapter:
    """Without the wait for the tagger's lexicon and senses."""
    with np.load(bundled_file(name)) as archive:
        return adapter_in({key: archive[key] for key in archive if _is_the_adapters(key)})


def with_adapter(checkpoint: Checkpoint, name: str) -> Checkpoint:
    """`checkpoint.adapted` for a bundled adapter, whose arrays are hashed only once."""
    store, key = Cache(), make_key("adapter", adapter_revision(name))
    if digest := store.get(key):
        read = partial(bundled_adapter, name)
        return replace(checkpoint, read_adapter=read, adapter_digest=digest.decode())
    adapted = checkpoint.adapted(bundled_adapter(name))
    store.put("models", {key: adapted.adapter_digest.encode()})
    return adapted


@cache
def adapter_revision(name: str) -> str:
    """A digest that changes with the adapter, and needs only the archive's directory."""
    with zipfile.ZipFile(bundled_file(name)) as archive:
        members = [one for one in archive.infolist() if _is_the_adapters(one.filename)]
    return make_key(sorted((one.filename, one.CRC) for one in members)).hex()[:16]


def checked_adapter(given: str) -> str:
    """The name in ``NAME`` or ``NAME@DIGEST``."""
    name, _, revision = str(given).partition("@")
    if name not in BUNDLED:
        raise InputError(f"Unknown adapter {given!r}. Use {' or '.join(BUNDLED)}.")
    if revision not in ("", adapter_revision(name)):
        raise ModelError(
            f"This fastwsd lacks the adapter {given}, so its vectors would not match. Use the "
            "release that the model was saved with, or fit again."
        )
    return name


def _is_the_adapters(array: str) -> bool:
    return array.partition("/")[0] in ADAPTER_SHAPES
