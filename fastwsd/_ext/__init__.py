"""The compiled kernels: arrays in, arrays out. docs/kernels.md explains their design.

`kernels.pyx` is built once for each instruction set. `kernels` is the widest build that this CPU
runs, or the one that the environment variable FASTWSD_SIMD names.
"""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from numpy._core._multiarray_umath import __cpu_features__

from fastwsd.errors import InputError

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
        if all(map(__cpu_features__.get, needs)) and find_spec(f"{__name__}.kernels_{path}")
    ]


def _choose_path() -> str:
    paths = available_paths()
    if not paths:
        raise ImportError("fastwsd's kernels are not built here; run `pip install -e .` first.")
    path = os.environ.get("FASTWSD_SIMD", "").strip().lower() or paths[0]
    if path not in paths:
        raise InputError(f"FASTWSD_SIMD={path} cannot run here; choose from {', '.join(paths)}.")
    return path


PATH = _choose_path()

if TYPE_CHECKING:
    from fastwsd._ext import kernels as kernels
else:
    kernels = import_module(f"{__name__}.kernels_{PATH}")
