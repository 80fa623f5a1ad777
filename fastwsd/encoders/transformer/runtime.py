"""Loads a model on a device, in the fastest precision that keeps its float32 vectors."""

import json
import logging
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import tokenizers
import torch

from fastwsd._utils.cache import Cache, make_key
from fastwsd.encoders.threads import torch_threads
from fastwsd.encoders.transformer import batches, int8, preparation
from fastwsd.encoders.transformer.bert import Bert
from fastwsd.encoders.transformer.checkpoints import Checkpoint, summary
from fastwsd.encoders.transformer.modernbert import ModernBert
from fastwsd.encoders.transformer.network import EncoderNetwork, Layers
from fastwsd.encoders.transformer.parts import read_weights
from fastwsd.encoders.transformer.passages import Passage, Splitter, TargetSpan
from fastwsd.errors import FastWSDError, InputError, ModelError

logger = logging.getLogger(__name__)

OTHER_STORAGE = ("quantization_config", "transformers_weights")


class Runtime(NamedTuple):
    """A model ready to run. It is shared between encoders: copy the network to change it."""

    splitter: Splitter
    network: EncoderNetwork
    precision: str
    device: str
    threads: int


def choose_device(device: str, precision: str) -> str:
    present: dict[str, Callable[[], bool]] = {
        "cuda": torch.cuda.is_available,
        "mps": torch.backends.mps.is_available,
        "cpu": lambda: True,
    }
    if device == "auto":
        device = "cpu" if precision == "int8" else next(name for name in present if present[name]())
        if device != "cpu" and (fault := _fault_of(device, os.getpid())):
            _report_fallback(device, fault)
            return "cpu"
        return device
    kind, _, number = device.partition(":")
    if not present[kind]() or (number and int(number) >= torch.cuda.device_count()):
        raise InputError(f"torch finds no device {device!r} here. Use 'auto' or 'cpu'.")
    return device


@cache  # For each process, since a forked one cannot use its parent's GPU.
def _fault_of(device: str, process: int) -> str:
    try:
        torch.ones(1, device=device).add_(1).cpu()
    except Exception as error:  # An old driver, a card that this torch lacks, a full memory…
        return summary(error)
    return ""


@cache  # Once is enough.
def _report_fallback(device: str, fault: str) -> None:
    logger.warning("Using the CPU, since %s does not work here: %s", device, fault)


@lru_cache(maxsize=2)
@torch_threads(1)  # The same rounding, and so the same int8 weights, every time.
def load(
    checkpoint: Checkpoint, layers: Layers, precision: str, device: str, threads: int
) -> Runtime:
    """The models last used stay loaded, so that a second call to `encode` starts at once."""
    if precision == "int8" and not int8.is_fast_here():
        raise InputError("int8 needs an x86-64 processor with AVX2. Use precision 'auto'.")
    chosen = precision
    if precision == "auto":
        chosen = "float16" if device != "cpu" else "int8" if int8.is_fast_here() else "float32"
    try:
        splitter = _load_splitter(checkpoint)
        passed, linears = preparation.Prepared(True, {})
        if chosen != "float32":
            passed, linears = _prepare(checkpoint, splitter, layers, chosen, device, threads)
        if not passed:
            problem = f"{checkpoint.name} does not keep its float32 vectors in {chosen}"
            if precision != "auto":
                raise ModelError(f"{problem}. Use precision 'auto' or 'float32'.")
            logger.warning("%s, so it runs in float32, which is slower.", problem)
            chosen = "float32"
        if chosen == "int8":  # Its layers hold the weights, with the adapter added.
            network = _open_network(checkpoint.folder, layers, hollow=True)
        else:
            network = _place_network(checkpoint, layers, device)
        preparation.convert(network, chosen, linears)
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
    versions = preparation.PREPARATION_VERSION, tokenizers.__version__
    key = make_key("tokenizer", versions, checkpoint.revision)
    if stored := store.get(key):
        definition, limit = json.loads(stored)
        return Splitter(tokenizers.Tokenizer.from_str(definition), limit)
    from fastwsd.encoders.transformer.pretrained import load_splitter

    splitter = load_splitter(checkpoint.folder)
    store.put("models", {key: json.dumps([splitter.tokenizer.to_str(), splitter.limit]).encode()})
    return splitter


def _open_network(folder: Path, layers: Layers, *, hollow: bool = False) -> EncoderNetwork:
    """A new float32 network: one of ours if it suits, or else transformers'."""
    config = json.loads((folder / "config.json").read_bytes())
    # Such weights are not plain floats in the files that the revision covers.
    if unsupported := [name for name in OTHER_STORAGE if config.get(name)]:
        raise ModelError(
            f"The model in {folder} stores its weights in a way of its own ({unsupported[0]} in "
            "config.json). Use the model that it was made from; fastwsd quantises it itself."
        )
    if (folder / "model.safetensors").is_file() and "auto_map" not in config:
        # transformers knows the defaults and older names, and can say what is truly absent.
        with suppress(KeyError):
            for family in (Bert, ModernBert):
                if family.suits(config):
                    return family(config, read_weights(folder, hollow=hollow), layers)
    from fastwsd.encoders.transformer.pretrained import Pretrained

    network = Pretrained(folder, layers)
    batches.run_batch(network, [Passage([0] * 8, [TargetSpan(0, 0, 1)])])  # Does it take text?
    return network


def _place_network(checkpoint: Checkpoint, layers: Layers, device: str) -> EncoderNetwork:
    network = _open_network(checkpoint.folder, layers)
    for name, (up, down) in checkpoint.adapter.items():
        if (block := re.match(r"blocks\.(\d+)\.", name)) and int(block[1]) >= network.layers[-1]:
            continue  # It lies above the layers in use.
        weight = network.get_parameter(f"{name}.weight")
        weight.data = weight.data.addmm(torch.tensor(up), torch.tensor(down))
    return network.to(device)


def _prepare(
    checkpoint: Checkpoint,
    splitter: Splitter,
    layers: Layers,
    precision: str,
    device: str,
    threads: int,
) -> preparation.Prepared:
    key = preparation.key_of(checkpoint, layers, precision, device)
    if prepared := preparation.fetch(key, threads):
        return prepared
    network = _place_network(checkpoint, layers, device)
    # A warning, because Python shows nothing less by default and the wait is several seconds.
    logger.warning(
        "Preparing %s for %s on %s; this happens once.", checkpoint.name, precision, device
    )
    return preparation.prepare(key, network, splitter, precision, threads)
