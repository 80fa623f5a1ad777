"""Compiles each kernel module once for each instruction set of this platform."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

PLATFORM = sysconfig.get_platform()
# The error bounds and the exact zero between duplicates count each rounding: a * b + c has two.
if PLATFORM.startswith("win"):
    COMMON = ["/O2", "/std:c++17", "/fp:precise"]  # No contraction, from Visual Studio 2022 on.
    RUNTIME_FLAGS = ["/O2"]
    X86 = {"baseline": [], "avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
else:
    COMMON = ["-O3", "-g0", "-std=c++17", "-fvisibility=hidden", "-ffp-contract=off"]
    COMMON += ["-fno-strict-aliasing", "-fno-math-errno", "-fno-trapping-math", "-Wno-sign-compare"]
    RUNTIME_FLAGS = ["-O2", "-g0"]
    AVX2 = ["-mavx2", "-mfma", "-mbmi"]
    AVX512 = [*AVX2, *(f"-mavx512{part}" for part in ("f", "bw", "dq", "vl", "vnni"))]
    X86 = {"baseline": [], "avx2": AVX2, "avx512": AVX512}
PATHS = X86 if PLATFORM.endswith(("x86_64", "amd64")) else {"neon": []}

SOURCES = Path("fastwsd/_ext")
KERNELS = ["neighbors", "propagation", "pairwise", "encoder", "draws"]
SUPPORT = ["threads", "arena"]  # They hold no vector code, so one build serves all paths.
CYTHON_RUNTIME = "fastwsd._ext._cython"  # Memoryview support, which each module would repeat.
CORES = os.cpu_count() or 1
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
}


def extension(source: str, name: str, flags: list[str]) -> Extension:
    return Extension(
        f"fastwsd._ext.{name}",
        [str(SOURCES / f"{source}.pyx")],
        include_dirs=[str(SOURCES)],
        depends=[str(SOURCES / "simd.h")],
        extra_compile_args=COMMON + flags,
        language="c++",
    )


def translate(extensions: list[Extension], folder: str) -> list[Extension]:
    return cythonize(
        extensions,
        build_dir=f"build/{folder}",
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=CYTHON_RUNTIME,
        nthreads=min(CORES, len(extensions)),
    )


def all_modules() -> list[Extension]:
    modules = []
    for path, flags in PATHS.items():
        modules += translate([extension(name, f"{name}_{path}", flags) for name in KERNELS], path)
    runtime = Extension(CYTHON_RUNTIME, [], extra_compile_args=RUNTIME_FLAGS)
    support = [extension(name, name, []) for name in SUPPORT]
    return modules + translate([runtime, *support], "support")


if __name__ == "__main__":  # Cython's worker processes may import this file.
    setup(ext_modules=all_modules(), options={"build_ext": {"parallel": CORES}})
