"""Chooses where a model runs. torch, which is slow to import, is asked only if a GPU may exist."""

import logging
import os
import runpy
import sys
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from fastwsd.encoders.transformer.checkpoints import summary
from fastwsd.errors import InputError

logger = logging.getLogger(__name__)

# On Linux: NVIDIA's, NVIDIA's on a Jetson, AMD's, and any under Windows.
DRIVERS = ("/dev/nvidiactl", "/proc/driver/nvidia", "/dev/nvmap", "/dev/kfd", "/dev/dxg")


def choose_device(device: str, precision: str) -> str:
    if device == "cpu" or (device == "auto" and (precision == "int8" or not may_have_gpu())):
        return "cpu"
    import torch

    present: dict[str, Callable[[], bool]] = {
        "cuda": torch.cuda.is_available,
        "mps": torch.backends.mps.is_available,
        "cpu": lambda: True,
    }
    if device == "auto":
        device = next(name for name in present if present[name]())
        if device != "cpu" and (fault := _fault_of(device, os.getpid())):
            _report_fallback(device, fault)
            return "cpu"
        return device
    kind, _, number = device.partition(":")
    if not present[kind]() or (number and int(number) >= torch.cuda.device_count()):
        raise InputError(f"torch finds no device {device!r} here. Use 'auto' or 'cpu'.")
    return device


def may_have_gpu() -> bool:
    """False only if torch is sure to find none, and has yet to be imported."""
    if sys.modules.get("torch") or sys.platform == "darwin":
        return True
    if sys.platform == "linux" and not any(Path(driver).exists() for driver in DRIVERS):
        return False
    return _torch_is_built_for_gpus()


@cache
def _torch_is_built_for_gpus() -> bool:
    spec = find_spec("torch")
    path = Path(spec.origin).with_name("version.py") if spec and spec.origin else None
    if not (path and path.is_file()):
        return True
    build = runpy.run_path(str(path))
    return any(build.get(kind, True) for kind in ("cuda", "hip"))


@cache  # For each process, since a forked one cannot use its parent's GPU.
def _fault_of(device: str, process: int) -> str:
    import torch

    try:
        torch.ones(1, device=device).add_(1).cpu()
    except Exception as error:  # An old driver, a card that this torch lacks, a full memory…
        return summary(error)
    return ""


@cache  # Once is enough.
def _report_fallback(device: str, fault: str) -> None:
    logger.warning("Using the CPU, since %s does not work here: %s", device, fault)
