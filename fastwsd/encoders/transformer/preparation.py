"""Finds out whether a faster precision keeps a model's float32 vectors, and stores the result."""

import json
import logging
from importlib import resources
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch.nn import functional

from fastwsd._utils.cache import Cache, make_key
from fastwsd.encoders.threads import worker_pool
from fastwsd.encoders.transformer import batches, fused, int8
from fastwsd.encoders.transformer.checkpoints import Checkpoint, summary
from fastwsd.encoders.transformer.network import EncoderNetwork, Layers
from fastwsd.encoders.transformer.passages import Passage, Splitter, TargetSpan

logger = logging.getLogger(__name__)

PREPARATION_VERSION = 3  # Raise it when the samples, the quantisation or the check change.
LEAST_MEAN_COSINE = 0.995
LEAST_WORST_COSINE = 0.97  # All but the worst 1% reach it.


class Prepared(NamedTuple):
    """Whether the precision passed the check against float32, and for int8 the layers by name."""

    passed: bool
    linears: dict[str, int8.Int8Linear]


def key_of(checkpoint: Checkpoint, layers: Layers, precision: str, device: str) -> bytes:
    weights = checkpoint.revision, checkpoint.adapter_digest
    kernels = device, torch.__version__, torch.backends.cpu.get_cpu_capability()
    return make_key(PREPARATION_VERSION, weights, layers, precision, kernels)


def fetch(key: bytes, threads: int) -> Prepared | None:
    """What `prepare` stored, if all of it is intact. A layer is packed while the next is read."""
    cache = Cache()
    if not (index := cache.get(key)):
        return None
    passed, names = json.loads(index)
    with worker_pool(threads) as pool:
        linears = {}
        for name in names:
            if not (stored := cache.get(key + name.encode())):
                return None
            linears[name] = pool.submit(int8.Int8Linear, safetensors.torch.load(stored))
        return Prepared(passed, {name: linear.result() for name, linear in linears.items()})


def prepare(
    key: bytes, network: EncoderNetwork, splitter: Splitter, precision: str, threads: int
) -> Prepared:
    """Calibrate and check `network`, which is of no use afterwards."""
    samples = _samples(splitter)
    calibration, held_out = samples[::2], samples[1::2]
    reference = _vectors(network, held_out, threads)
    layers, linears = {}, {}
    if precision == "int8":
        layers = int8.calibrate(network, lambda: batches.run_batch(network, calibration))
    try:
        linears = {name: int8.Int8Linear(parts) for name, parts in layers.items()}
        convert(network, precision, linears)
        passed = _agrees(_vectors(network, held_out, threads), reference)
    except (RuntimeError, AttributeError) as error:
        if batches.is_out_of_memory(error):
            raise
        logger.warning("%s does not run here: %s", precision, summary(error))
        return Prepared(False, {})  # The cause may pass, so this is not stored.
    if not passed:
        layers, linears = {}, {}
    entries = {key + name.encode(): safetensors.torch.save(parts) for name, parts in layers.items()}
    Cache().put("models", entries | {key: json.dumps([passed, list(layers)]).encode()})
    return Prepared(passed, linears)


def convert(network: EncoderNetwork, precision: str, linears: dict[str, int8.Int8Linear]) -> None:
    if precision == "int8":
        fused.install(network, linears)
    elif precision == "float16":
        network.half()


def _agrees(vectors: NDArray[np.float32], reference: NDArray[np.float32]) -> bool:
    mean, _ = agreement(vectors, reference)
    centre = reference.mean(0)  # In some models, what all vectors share makes any cosine high.
    _, worst = agreement(vectors - centre, reference - centre)
    logger.info("Cosine to float32 on sample text: mean %.4f, worst 1%% %.4f.", mean, worst)
    return mean >= LEAST_MEAN_COSINE and worst >= LEAST_WORST_COSINE


def _samples(splitter: Splitter) -> list[Passage]:
    """The bundled sentences, with every piece a target. Users' text never shapes a model."""
    text = resources.files(__package__).joinpath("calibration.txt").read_text(encoding="utf-8")
    pieces = [encoding.ids[: splitter.limit] for encoding in splitter.tokenize(text.splitlines())]
    return [
        Passage(ids, [TargetSpan(0, n, n + 1) for n in range(len(ids))]) for ids in pieces if ids
    ]


def _vectors(network: EncoderNetwork, passages: list[Passage], threads: int) -> NDArray[np.float32]:
    results = batches.run(network, passages, threads)
    return np.concatenate([vectors for _, vectors in results])


def agreement(vectors: NDArray[np.float32], reference: NDArray[np.float32]) -> tuple[float, float]:
    """The mean cosine between matching rows, and the first percentile."""
    cosines = functional.cosine_similarity(torch.from_numpy(vectors), torch.from_numpy(reference))
    return cosines.mean().item(), cosines.quantile(0.01).item()
