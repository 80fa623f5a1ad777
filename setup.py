"""Compiles the one kernel source once for each instruction set of this platform."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

PLATFORM = sysconfig.get_platform()
# The error bounds and the exact zero between duplicates count each rounding: a * b + c has two.
if PLATFORM.startswith("win"):
    COMMON = ["/O2", "/std:c++17", "/fp:precise"]  # No contraction, from Visual Studio 2022 on.
    X86 = {"baseline": [], "avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
else:
    COMMON = ["-O3", "-g0", "-std=c++17", "-fvisibility=hidden", "-ffp-contract=off"]
    COMMON += ["-fno-strict-aliasing", "-fno-math-errno", "-fno-trapping-math", "-Wno-sign-compare"]
    AVX2 = ["-mavx2", "-mfma", "-mbmi"]
    AVX512 = [*AVX2, *(f"-mavx512{part}" for part in ("f", "bw", "dq", "vl", "vnni"))]
    X86 = {"baseline": [], "avx2": AVX2, "avx512": AVX512}
PATHS = X86 if PLATFORM.endswith(("x86_64", "amd64")) else {"neon": []}

SOURCES = Path("fastwsd/_ext")
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
}


def kernels(path: str, flags: list[str]) -> Extension:
    extension = Extension(
        f"fastwsd._ext.kernels_{path}",
        [str(SOURCES / "kernels.pyx")],
        include_dirs=[str(SOURCES)],
        depends=[str(SOURCES / "simd.h")],
        extra_compile_args=COMMON + flags,
        language="c++",
    )
    return cythonize(extension, build_dir=f"build/{path}", compiler_directives=DIRECTIVES)[0]


setup(
    ext_modules=[kernels(path, flags) for path, flags in PATHS.items()],
    options={"build_ext": {"parallel": os.cpu_count()}},
)
