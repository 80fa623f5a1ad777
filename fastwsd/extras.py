"""Imports the optional packages that the papers' encoders and experiments use."""

from functools import cache
from importlib import import_module
from typing import Any

from fastwsd.errors import ModelError


@cache
def require(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ModelError(
            f"This needs {module.partition('.')[0]} ({error}). Install it with: "
            "pip install 'fastwsd[papers]'"
        ) from None
