"""Imports the optional packages of an extra."""

from functools import cache
from importlib import import_module
from typing import Any

from fastwsd.errors import ModelError


@cache
def require(module: str, extra: str = "papers") -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ModelError(
            f"This needs {module.partition('.')[0]} ({error}). Install it with: "
            f"pip install 'fastwsd[{extra}]'"
        ) from None
