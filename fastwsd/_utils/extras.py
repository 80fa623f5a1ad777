"""Imports the optional packages of an extra."""

from functools import cache
from importlib import import_module
from typing import Any

from fastwsd.errors import ModelError

# It has no build there for the Pythons that fastwsd runs on.
NOT_ON_PYPI = {"gensim": "conda install -c conda-forge gensim (on Python 3.14)"}


@cache
def require(module: str, extra: str = "papers") -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        command = NOT_ON_PYPI.get(package, f"pip install 'fastwsd[{extra}]'")
        raise ModelError(f"This needs {package} ({error}). Install it with: {command}") from None
