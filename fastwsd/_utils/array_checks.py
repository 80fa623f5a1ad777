"""Checks that what was read from a saved file has the expected types and shapes.

Each raises a ValueError, which the loader turns into a message about the file.
"""

from collections.abc import Mapping
from types import UnionType
from typing import Any, get_args, get_origin

import numpy as np

LARGEST_WEIGHT = 1e15  # Its square still fits float32.


def ensure(condition: Any, name: str) -> None:
    if not condition:
        raise ValueError(f"unexpected {name}")


def conforms(value: Any, kind: Any) -> bool:
    """Whether a JSON value is of a type such as ``dict[str, list[int]] | None``."""
    container, parts = get_origin(kind), get_args(kind)
    if container is UnionType:
        return any(conforms(value, part) for part in parts)
    if container is None:
        return type(value) is kind and (kind is not int or abs(value) < 1 << 63)
    return type(value) is container and all(
        conforms(item, parts[-1]) for item in (value.values() if container is dict else value)
    )


def check_types(values: Mapping[str, Any], **kinds: Any) -> None:
    for name, kind in kinds.items():
        ensure(conforms(values.get(name), kind), name)


def check_shapes(
    arrays: Mapping[str, np.ndarray], shapes: Mapping[str, str], **sizes: int
) -> dict[str, int]:
    """Check arrays against shapes such as ``"float32 rows 2"``, and return each name's size."""
    for name, description in shapes.items():
        dtype, *axes = description.split()
        array = arrays[name]
        ensure(array.dtype == dtype and array.ndim == len(axes), name)
        for axis, size in zip(axes, array.shape, strict=True):
            ensure(size == (int(axis) if axis.isdigit() else sizes.setdefault(axis, size)), name)
    return sizes


def check_range(
    arrays: Mapping[str, np.ndarray],
    *names: str,
    low: float = -LARGEST_WEIGHT,
    below: float = LARGEST_WEIGHT,
) -> None:
    """NaN is in no range."""
    for name in names:
        array = arrays[name]
        ensure(not array.size or low <= float(array.min()) <= float(array.max()) < below, name)
