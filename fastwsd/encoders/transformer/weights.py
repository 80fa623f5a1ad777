"""Names a model's stored weights, and maps one of them from its safetensors file without torch."""

import json
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

DTYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def plain_name(stored: str) -> str:
    """The name that a model without a head gives this weight."""
    name = re.sub(r"^(bert|roberta|model)\.", "", stored)
    return name.replace(".gamma", ".weight").replace(".beta", ".bias")


def map_weight(folder: Path, name: str) -> NDArray[np.float32]:
    """safetensors' own NumPy reader copies, and lacks bfloat16. Here only conversion copies."""
    path = folder / "model.safetensors"
    with path.open("rb") as file:
        size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(size))
    entry = {plain_name(stored): entry for stored, entry in header.items()}[name]
    start, shape = 8 + size + entry["data_offsets"][0], tuple(entry["shape"])
    weight = np.asarray(np.memmap(path, DTYPES[entry["dtype"]], "r", start, shape))
    if entry["dtype"] == "BF16":  # the upper half of a float32
        return np.left_shift(weight, 16, dtype=np.uint32).view(np.float32)
    return weight.astype(np.float32, copy=False)
