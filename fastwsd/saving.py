"""The file of a saved model: a NumPy archive of plain arrays, one of which is a JSON header."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fastwsd import __version__
from fastwsd.errors import InputError, ModelError
from fastwsd.files import StrPath, atomic_write, check_writable

FORMAT_VERSION = 1
HEADER = "fastwsd_model"


def check_model_path(path: StrPath) -> None:
    """Refuse a path that cannot be written, or that holds anything but an earlier model."""
    check_writable(path)
    if Path(path).exists() and Path(path).stat().st_size and not _is_model(path):
        raise InputError(
            f"{path} is no saved model, and was not overwritten. Save to another file, such as "
            "model.wsd, or delete this one first."
        )


def write_model(path: StrPath, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    check_model_path(path)
    header = {"version": FORMAT_VERSION, "written_by": __version__, **header}
    text = json.dumps(header, default=lambda number: number.item())  # NumPy's own numbers
    contents = {HEADER: np.frombuffer(text.encode(), np.uint8), **arrays}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in contents.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_model(path: StrPath) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    if not Path(path).is_file():
        raise ModelError(f"There is no file {path}. Make a model with `propagate --save PATH`.")
    if not _is_model(path):
        raise damaged(path)
    try:
        with np.load(path, allow_pickle=False) as archive:
            header = json.loads(archive[HEADER].tobytes())
            if header["version"] > FORMAT_VERSION:
                raise ModelError(
                    f"{path} is from a newer fastwsd ({header['written_by']}). Upgrade to read it."
                )
            return header, {name: archive[name] for name in archive.files}
    except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise damaged(path) from error


def damaged(path: StrPath) -> ModelError:
    return ModelError(
        f"{path} is not a saved model, or is damaged. Make one with `propagate --save PATH`."
    )


def _is_model(path: StrPath) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return f"{HEADER}.npy" in archive.namelist()
    except zipfile.BadZipFile:
        return False
