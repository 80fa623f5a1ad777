"""Loads a model on a device, in the fastest precision that keeps its float32 vectors.

A model like BERT that has been prepared for int8 loads without torch.
"""

import json
import logging
from functools import lru_cache
from typing import NamedTuple

import tokenizers

from fastwsd import _ext
from fastwsd._utils.cache import Cache, make_key
from fastwsd.encoders.transformer import batches, int8
from fastwsd.encoders.transformer.checkpoints import Checkpoint, summary
from fastwsd.encoders.transformer.int8_bert import Int8Bert
from fastwsd.encoders.transformer.layers import Layers, Network
from fastwsd.encoders.transformer.passages import Splitter
from fastwsd.errors import FastWSDError, ModelError

logger = logging.getLogger(__name__)

PREPARATION_VERSION = 3  # Raise it when the samples, the quantisation or the check change.


class Runtime(NamedTuple):
    """A model ready to run. It is shared between encoders: copy the network to change it."""

    splitter: Splitter
    network: Network
    precision: str
    device: str
    threads: int


@lru_cache(maxsize=2)
def load(
    checkpoint: Checkpoint, layers: Layers, precision: str, device: str, threads: int
) -> Runtime:
    """The models last used stay loaded, so that a second call to `encode` starts at once."""
    chosen = precision
    if precision == "auto":
        chosen = "float16" if device != "cpu" else "int8" if int8.is_fast_here() else "float32"
    try:
        splitter = _load_splitter(checkpoint)
        network = _open(checkpoint, splitter, layers, chosen, device, threads)
        if network is None:
            problem = f"{checkpoint.name} does not keep its float32 vectors in {chosen}"
            if precision != "auto":
                raise ModelError(f"{problem}. Use precision 'auto' or 'float32'.")
            logger.warning("%s, so it runs in float32, which is slower.", problem)
            chosen, network = "float32", _open_float32(checkpoint, layers, device)
        return Runtime(splitter, network, chosen, device, threads)
    except FastWSDError:
        raise
    except Exception as error:  # Damaged and foreign models fail in too many ways to list.
        if batches.is_out_of_memory(error):
            raise ModelError(
                f"Out of memory while loading {checkpoint.name} on {device}. Close other "
                "programs, or use another device or a smaller model."
            ) from error
        raise ModelError(
            f"Cannot use {checkpoint.name} as a text encoder on {device}: {summary(error)} If its "
            f"files are damaged, replace those in {checkpoint.folder}; otherwise choose another "
            "model or device."
        ) from error


def _load_splitter(checkpoint: Checkpoint) -> Splitter:
    """Only transformers knows every way to store a tokenizer, so what it builds is kept."""
    store = Cache()
    # An older tokenizers cannot read all that a newer one writes.
    versions = PREPARATION_VERSION, tokenizers.__version__
    key = make_key("tokenizer", versions, checkpoint.revision)
    if stored := store.get(key):
        definition, limit = json.loads(stored)
        return Splitter(tokenizers.Tokenizer.from_str(definition), limit)
    from fastwsd.encoders.transformer.pretrained import load_splitter

    splitter = load_splitter(checkpoint.folder)
    store.put("models", {key: json.dumps([splitter.tokenizer.to_str(), splitter.limit]).encode()})
    return splitter


def _open(
    checkpoint: Checkpoint,
    splitter: Splitter,
    layers: Layers,
    precision: str,
    device: str,
    threads: int,
) -> Network | None:
    """The network in this precision, if that keeps its vectors."""
    if precision == "float32":
        return _open_float32(checkpoint, layers, device)
    weights = checkpoint.revision, checkpoint.adapter_digest
    kernels = _int8_kernels() if precision == "int8" else _torch_kernels(device)
    key = make_key(PREPARATION_VERSION, weights, layers, precision, kernels)
    if not (prepared := Cache().get_arrays(key)):
        from fastwsd.encoders.transformer.preparation import prepare

        prepared = prepare(key, checkpoint, splitter, layers, precision, device, threads)
    about, arrays = prepared
    if not about["passed"]:
        return None
    if shape := about.get("bert"):
        return Int8Bert(shape, arrays, checkpoint.folder)
    from fastwsd.encoders.transformer.torch_models import convert, open_network, place_network

    if precision == "int8":  # Its arrays hold the weights, with the adapter added.
        return convert(open_network(checkpoint.folder, layers, hollow=True), precision, arrays)
    return convert(place_network(checkpoint, layers, device), precision, arrays)


def _open_float32(checkpoint: Checkpoint, layers: Layers, device: str) -> Network:
    from fastwsd.encoders.transformer.torch_models import place_network

    return place_network(checkpoint, layers, device)


def _int8_kernels() -> tuple[str, int, int]:
    """The tiles trust the weights to be packed for them."""
    return _ext.encoder.PATH, _ext.encoder.PANEL_OUTPUTS, _ext.encoder.SEGMENT_INPUTS


def _torch_kernels(device: str) -> tuple[str, ...]:
    import torch

    return device, torch.__version__, torch.backends.cpu.get_cpu_capability()
