"""A file of arrays that are used where they lie, without being read into memory.

It holds a checksum, a header's size, that header in JSON, and the arrays, each on a cache line.
The checksum is the sum of the file's 64-bit words. That shows what a power cut or a bad disk does
as fast as memory can be read, where a hash would take as long as a small job.
"""

import json
import math
import mmap
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fastwsd._utils.array_checks import Arrays, ensure

ALIGNMENT = 64
WORD = 8


def write_arrays(file: BinaryIO, about: Mapping[str, Any], arrays: Arrays) -> None:
    layout = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
    header = json.dumps([about, layout]).encode()
    start = bytes(WORD) + len(header).to_bytes(WORD, "little") + header
    checksum = 1  # A file of zeros fails.
    for part in chain([start], (array.tobytes() for array in arrays.values())):
        padded = part.ljust(_aligned(len(part)), b"\0")
        checksum += _word_sum(padded)
        file.write(padded)
    file.seek(0)
    file.write((checksum % 2**64).to_bytes(WORD, "little"))


def map_arrays(path: Path) -> tuple[dict[str, Any], Arrays]:
    """What was written, or a ValueError if the file is damaged."""
    with path.open("rb") as file:
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    checksum, size = np.frombuffer(content, "<u8", 2).tolist()
    ensure(checksum == (1 + _word_sum(content[WORD:])) % 2**64, "checksum")
    about, layout = json.loads(bytes(content[2 * WORD :][:size]))
    arrays, start = {}, _aligned(2 * WORD + size)
    for name, (dtype, shape) in layout.items():
        arrays[name] = np.frombuffer(content, dtype, math.prod(shape), start).reshape(shape)
        start += _aligned(arrays[name].nbytes)
    return about, arrays


def _aligned(size: int) -> int:
    return size + -size % ALIGNMENT


def _word_sum(content: bytes | memoryview) -> int:
    return int(np.frombuffer(content, "<u8").sum())
