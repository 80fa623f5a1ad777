"""Finds out whether a faster precision keeps a model's float32 vectors, and stores the result."""

import logging
from importlib import resources
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from fastwsd._utils.array_checks import Arrays
from fastwsd._utils.cache import Cache
from fastwsd.encoders.threads import torch_threads
from fastwsd.encoders.transformer import batches
from fastwsd.encoders.transformer.bert import Bert
from fastwsd.encoders.transformer.calibration import calibrate
from fastwsd.encoders.transformer.checkpoints import Checkpoint, summary
from fastwsd.encoders.transformer.int8_bert import Int8Bert
from fastwsd.encoders.transformer.layers import Layers, Network
from fastwsd.encoders.transformer.passages import Passage, Splitter, TargetSpan
from fastwsd.encoders.transformer.torch_models import convert, place_network

logger = logging.getLogger(__name__)

LEAST_MEAN_COSINE = 0.995
LEAST_WORST_COSINE = 0.97  # All but the worst 1% reach it.


@torch_threads(1)  # The same rounding, and so the same int8 weights, every time.
def prepare(
    key: bytes,
    checkpoint: Checkpoint,
    splitter: Splitter,
    layers: Layers,
    precision: str,
    device: str,
    threads: int,
) -> tuple[dict[str, Any], Arrays]:
    """Calibrate and check a model. Return what is stored under `key`.

    That says whether it "passed", and under "bert" gives the shape of an `Int8Bert`.
    """
    network = place_network(checkpoint, layers, device)
    # A warning, because Python shows nothing less by default and the wait is several seconds.
    logger.warning(
        "Preparing %s for %s on %s; this happens once.", checkpoint.name, precision, device
    )
    samples = _samples(splitter)
    calibration, held_out = samples[::2], samples[1::2]
    reference = _vectors(network, held_out, threads)
    about: dict[str, Any] = {}
    arrays: Arrays = {}
    if precision == "int8":
        arrays = calibrate(network, lambda: batches.run_batch(network, calibration))
    try:
        converted: Network
        if precision == "int8" and isinstance(network, Bert):
            about["bert"], arrays = network.shape, {**arrays, **network.small_parameters()}
            converted = Int8Bert(network.shape, arrays, checkpoint.folder)
        else:
            converted = convert(network, precision, arrays)
        about["passed"] = _agrees(_vectors(converted, held_out, threads), reference)
    except (RuntimeError, AttributeError) as error:
        if batches.is_out_of_memory(error):
            raise
        logger.warning("%s does not run here: %s", precision, summary(error))
        return {"passed": False}, {}  # The cause may pass, so this is not stored.
    cache, arrays = Cache(), arrays if about["passed"] else {}
    cache.put_arrays(key, about, arrays)
    return cache.get_arrays(key) or (about, arrays)  # Mapped arrays are aligned, and shared.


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


def _vectors(network: Network, passages: list[Passage], threads: int) -> NDArray[np.float32]:
    results = batches.run(network, passages, threads)
    return np.concatenate([vectors for _, vectors in results])


def agreement(vectors: NDArray[np.float32], reference: NDArray[np.float32]) -> tuple[float, float]:
    """The mean cosine between matching rows, and the first percentile."""
    cosines = functional.cosine_similarity(torch.from_numpy(vectors), torch.from_numpy(reference))
    return cosines.mean().item(), cosines.quantile(0.01).item()
