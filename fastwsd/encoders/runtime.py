"""Loads a model on a device, in the fastest precision that keeps its float32 vectors."""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor

from fastwsd.encoders import batches, int8
from fastwsd.encoders.bert import Bert
from fastwsd.encoders.cache import Cache, make_key
from fastwsd.encoders.checkpoints import Checkpoint, summary
from fastwsd.encoders.modernbert import ModernBert
from fastwsd.encoders.network import Layers, Network
from fastwsd.encoders.parts import read_weights
from fastwsd.encoders.passages import Passage, Splitter, Target
from fastwsd.errors import FastWSDError, InputError, ModelError

logger = logging.getLogger(__name__)

PREPARATION_VERSION = 1  # Raise it when the samples, the quantisation or the check change.
LEAST_MEAN_COSINE = 0.995
LEAST_WORST_COSINE = 0.97  # All but the worst 1% reach it.


class Runtime(NamedTuple):
    """A model ready to run. It is shared between encoders: copy the network to change it."""

    splitter: Splitter
    network: Network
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
        return "cpu" if precision == "int8" else next(name for name in present if present[name]())
    kind, _, number = device.partition(":")
    if not present[kind]() or (number and int(number) >= torch.cuda.device_count()):
        raise InputError(f"torch finds no device {device!r} here. Use 'auto' or 'cpu'.")
    return device


@lru_cache(maxsize=2)
@batches.torch_threads(1)  # The same rounding, and so the same int8 weights, every time.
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
        prepared = {}
        if chosen != "float32":
            prepared = _prepare(checkpoint, splitter, layers, chosen, device, threads)
        if prepared and not prepared["passed"]:
            problem = f"{checkpoint.name} does not keep its float32 vectors in {chosen}"
            if precision != "auto":
                raise ModelError(f"{problem}. Use precision 'auto' or 'float32'.")
            logger.warning("%s, so it runs in float32, which is slower.", problem)
            chosen = "float32"
        # Prepared int8 weights already hold the adapter.
        network = _place_network(checkpoint, layers, device, adapt=chosen != "int8")
        _convert(network, chosen, prepared)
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
    cache, key = Cache(), make_key("tokenizer", PREPARATION_VERSION, checkpoint.revision)
    if stored := cache.get(key):
        definition, limit = json.loads(stored)
        return Splitter(Tokenizer.from_str(definition), limit)
    from fastwsd.encoders.pretrained import load_splitter

    splitter = load_splitter(checkpoint.folder)
    cache.put("models", {key: json.dumps([splitter.tokenizer.to_str(), splitter.limit]).encode()})
    return splitter


def load_network(folder: Path, layers: Layers) -> Network:
    """A float32 network of the caller's own: one of ours if it suits, or else transformers'."""
    config = json.loads((folder / "config.json").read_bytes())
    if (folder / "model.safetensors").is_file() and "auto_map" not in config:
        # transformers knows the defaults and older names, and can say what is truly absent.
        with suppress(KeyError):
            for family in (Bert, ModernBert):
                if family.suits(config):
                    return family(config, read_weights(folder), layers)
    from fastwsd.encoders.pretrained import Pretrained

    network = Pretrained(folder, layers)
    batches.run_batch(network, [Passage([0] * 8, [Target(0, 0, 1)])])  # Does it take text?
    return network


def _place_network(checkpoint: Checkpoint, layers: Layers, device: str, *, adapt: bool) -> Network:
    network = load_network(checkpoint.folder, layers)
    if adapt:
        for name, (up, down) in checkpoint.adapter.items():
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
) -> dict[str, Tensor]:
    """Return whether `precision` "passed" the check against float32, and any weights it needs."""
    cache = Cache()
    weights = checkpoint.revision, checkpoint.adapter_digest
    kernels = device, torch.__version__, torch.backends.cpu.get_cpu_capability()
    key = make_key(PREPARATION_VERSION, weights, layers, precision, kernels)
    if stored := cache.get(key):
        return safetensors.torch.load(stored)

    network = _place_network(checkpoint, layers, device, adapt=True)
    # A warning, because Python shows nothing less by default and the wait is several seconds.
    logger.warning(
        "Preparing %s for %s on %s; this happens once.", checkpoint.name, precision, device
    )
    prepared = _calibrate_and_check(network, _samples(splitter), precision, threads)
    cache.put("models", {key: safetensors.torch.save(prepared)})
    return prepared


def _calibrate_and_check(
    network: Network, samples: list[Passage], precision: str, threads: int
) -> dict[str, Tensor]:
    calibration, held_out = samples[::2], samples[1::2]
    reference = _vectors(network, held_out, threads)
    prepared = {}
    if precision == "int8":
        prepared = int8.calibrate(network, lambda: batches.run_batch(network, calibration))
    try:
        _convert(network, precision, prepared)
        vectors = _vectors(network, held_out, threads)
    except (RuntimeError, AttributeError) as error:  # This torch lacks an operation.
        if batches.is_out_of_memory(error):
            raise
        logger.warning("%s does not run here: %s", precision, summary(error))
        return {"passed": torch.tensor(False)}
    mean, _ = agreement(vectors, reference)
    centre = reference.mean(0)  # In some models, what all vectors share makes any cosine high.
    _, worst = agreement(vectors - centre, reference - centre)
    logger.info("Cosine to float32 on sample text: mean %.4f, worst 1%% %.4f.", mean, worst)
    passed = mean >= LEAST_MEAN_COSINE and worst >= LEAST_WORST_COSINE
    return {"passed": torch.tensor(passed), **(prepared if passed else {})}


def _convert(network: Network, precision: str, prepared: dict[str, Tensor]) -> None:
    if precision == "int8":
        int8.install(network, prepared)
    elif precision == "float16":
        network.half()


def _samples(splitter: Splitter) -> list[Passage]:
    """The bundled sentences, with every piece a target. Users' text never shapes a model."""
    text = resources.files(__package__).joinpath("calibration.txt").read_text(encoding="utf-8")
    pieces = [encoding.ids[: splitter.limit] for encoding in splitter.tokenize(text.splitlines())]
    return [Passage(ids, [Target(0, n, n + 1) for n in range(len(ids))]) for ids in pieces if ids]


def _vectors(network: Network, passages: list[Passage], threads: int) -> NDArray[np.float32]:
    results = batches.run(network, passages, threads)
    return np.concatenate([vectors for _, vectors in results])


def agreement(vectors: NDArray[np.float32], reference: NDArray[np.float32]) -> tuple[float, float]:
    """The mean cosine between matching rows, and the first percentile."""
    cosines = torch.cosine_similarity(torch.from_numpy(vectors), torch.from_numpy(reference))
    return cosines.mean().item(), cosines.quantile(0.01).item()
