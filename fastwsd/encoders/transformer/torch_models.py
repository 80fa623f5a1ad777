"""Opens a checkpoint as a torch network, and converts that to another precision."""

import json
import re
from contextlib import suppress
from pathlib import Path

import torch

from fastwsd._utils.array_checks import Arrays
from fastwsd.encoders.threads import torch_threads
from fastwsd.encoders.transformer import batches, fused
from fastwsd.encoders.transformer.bert import Bert
from fastwsd.encoders.transformer.checkpoints import Checkpoint
from fastwsd.encoders.transformer.layers import Layers
from fastwsd.encoders.transformer.modernbert import ModernBert
from fastwsd.encoders.transformer.network import EncoderNetwork
from fastwsd.encoders.transformer.parts import read_weights
from fastwsd.encoders.transformer.passages import Passage, TargetSpan
from fastwsd.errors import ModelError

OTHER_STORAGE = ("quantization_config", "transformers_weights")


@torch_threads(1)
def open_network(folder: Path, layers: Layers, *, hollow: bool = False) -> EncoderNetwork:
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


@torch_threads(1)  # The same rounding, and so the same int8 weights, every time.
def place_network(checkpoint: Checkpoint, layers: Layers, device: str) -> EncoderNetwork:
    network = open_network(checkpoint.folder, layers)
    for name, (up, down) in checkpoint.read_adapter().items():
        if (block := re.match(r"blocks\.(\d+)\.", name)) and int(block[1]) >= network.layers[-1]:
            continue  # It lies above the layers in use.
        weight = network.get_parameter(f"{name}.weight")
        weight.data = weight.data.addmm(torch.tensor(up), torch.tensor(down))
    return network.to(device)


@torch_threads(1)
def convert(network: EncoderNetwork, precision: str, arrays: Arrays) -> EncoderNetwork:
    """In place: to float16, or to int8 with the layers in `arrays`."""
    if precision == "float16":
        return network.half()
    network.products = fused.install(network, arrays)
    return network
