"""The compiled kernels: arrays in, arrays out. docs/graph-learning.md explains their design.

Each of MODULES is built once for each instruction set. `_ext.neighbors` and the like load on first
use, in the widest build that this CPU runs, or the one that the variable FASTWSD_SIMD names.

The kernels check each array's type and layout, but trust their callers for shapes and indices.
"""

import os
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

from numpy._core._multiarray_umath import __cpu_features__

from fastwsd.errors import InputError

MODULES = ("pairwise", "neighbors", "propagation", "draws", "encoder")
# The kernels take a metric or a screen as its place here.
METRICS = ("cosine", "euclidean", "manhattan", "chebyshev")
SCREENS = ("adaptive", "bytes", "shorts", "floats", "none", "direct")

_NEEDS = {
    "avx512": ("AVX512F", "AVX512BW", "AVX512DQ", "AVX512VL", "AVX512VNNI"),
    "avx2": ("AVX2", "FMA3"),
    "neon": (),
    "baseline": (),
}


def available_paths() -> list[str]:
    """The builds that this CPU can run, fastest first."""
    return [
        path
        for path, needs in _NEEDS.items()
        if all(map(__cpu_features__.get, needs)) and find_spec(f"{__name__}.neighbors_{path}")
    ]


def _choose_path() -> str:
    paths = available_paths()
    if not paths:
        raise ImportError("fastwsd's kernels are not built here; run `pip install -e .` first.")
    path = os.environ.get("FASTWSD_SIMD", "").strip().lower() or paths[0]
    if path not in paths:
        raise InputError(f"FASTWSD_SIMD={path} cannot run here; choose from {', '.join(paths)}.")
    return path


def load(module: str, path: str) -> ModuleType:
    """One of MODULES, as built for one instruction set."""
    return import_module(f"{__name__}.{module}_{path}")


PATH = _choose_path()

if TYPE_CHECKING:
    from fastwsd._ext import draws as draws
    from fastwsd._ext import encoder as encoder
    from fastwsd._ext import neighbors as neighbors
    from fastwsd._ext import pairwise as pairwise
    from fastwsd._ext import propagation as propagation
else:

    def __getattr__(name: str) -> ModuleType:
        if name not in MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = load(name, PATH)
        return globals()[name]
