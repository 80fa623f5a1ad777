"""Checks that what was read from a saved file has the expected shapes and ranges.

Each raises a ValueError, which the loader turns into a message about the file.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

Arrays = Mapping[str, np.ndarray]

LARGEST_WEIGHT = 1e15  # Its square still fits float32.


def ensure(condition: Any, name: str) -> None:
    if not condition:
        raise ValueError(f"unexpected {name}")


def check_shapes(arrays: Arrays, shapes: Mapping[str, str], **sizes: int) -> dict[str, int]:
    """Check arrays against shapes such as ``"float32 rows 2"``, and return each name's size."""
    for name, description in shapes.items():
        dtype, *axes = description.split()
        array = arrays[name]
        ensure(array.dtype == dtype and array.ndim == len(axes), name)
        for axis, size in zip(axes, array.shape, strict=True):
            ensure(size == (int(axis) if axis.isdigit() else sizes.setdefault(axis, size)), name)
    return sizes


def check_range(
    arrays: Arrays,
    *names: str,
    low: float = -LARGEST_WEIGHT,
    below: float = LARGEST_WEIGHT,
) -> None:
    """NaN is in no range."""
    for name in names:
        array = arrays[name]
        ensure(not array.size or low <= float(array.min()) <= float(array.max()) < below, name)


def arrays_under(arrays: Arrays, name: str) -> dict[str, np.ndarray]:
    """Those named ``NAME/…``, by the rest of their names."""
    prefix = f"{name}/"
    return {key.removeprefix(prefix): a for key, a in arrays.items() if key.startswith(prefix)}
