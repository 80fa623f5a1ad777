"""The file of every saved model: a NumPy archive of plain arrays, and a JSON header among them.

The header says its `kind` and `version`. In version 1 it did not say the kind, a tagger's had
another name, and an LSTM was a safetensors file.
"""

import json
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from fastwsd import __version__
from fastwsd._utils.array_checks import Arrays, ensure
from fastwsd._utils.decoding import parse_json
from fastwsd._utils.files import StrPath, atomic_write, check_overwrite, unless_it_is
from fastwsd._utils.unpacking import DAMAGE, open_zip
from fastwsd.errors import ModelError

FORMAT_VERSION = 2
HEADER, FIRST_TAGGER_HEADER = "fastwsd_model", "about"
# The last two are NumPy's, for an array's header.
MISSHAPEN = (LookupError, TypeError, AttributeError, OverflowError, SyntaxError, TokenError)

Header = dict[str, Any]


class ModelKind(NamedTuple):
    """A kind of model, the command that makes it, and what opens it."""

    name: str
    maker: str
    use: str


DISAMBIGUATOR = ModelKind("disambiguator", "propagate --save", "`predict` or Disambiguator.load")
NETWORKS = ModelKind("networks", "train networks", "`predict` or WordNetworks.load")
TAGGER = ModelKind("tagger", "train tagger", "`tag --model` or Tagger.load")
LSTM = ModelKind("lstm", "train lstm", "`propagate --model`")
KINDS = {kind.name: kind for kind in (DISAMBIGUATOR, NETWORKS, TAGGER, LSTM)}
FIRST_KINDS = {"usual_distance": DISAMBIGUATOR, "seen_senses": NETWORKS, "lexicon/keys": TAGGER}


def kind_of(path: StrPath) -> ModelKind | None:
    """None for whatever is no model of ours."""
    with suppress(ModelError, *DAMAGE, *MISSHAPEN):
        if is_safetensors(path):
            _read_first_lstm(path)
            return LSTM
        with open_zip(path, path) as archive:
            return _kind(archive, _read_header(archive))
    return None


def check_kind(path: StrPath, wanted: ModelKind | None) -> None:
    """Say what a saved file is for, if it is not of the kind `wanted`."""
    if (found := kind_of(path)) and found != wanted:
        raise ModelError(f"{path} was made by `{found.maker}`. Open it with {found.use}.")


def check_model_path(path: StrPath, kind: ModelKind, *, force: bool = False) -> None:
    """Refuse a path that cannot be written, or that holds anything but a model of this kind."""
    losses = unless_it_is(f"model from `{kind.maker}`", lambda file: kind_of(file) == kind)
    check_overwrite(path, losses, force=force)


def write_model(
    path: StrPath,
    kind: ModelKind,
    header: Header,
    arrays: Arrays,
    *,
    compress: Callable[[str], bool] = lambda _: False,
) -> None:
    header = {"kind": kind.name, "version": FORMAT_VERSION, "written_by": __version__, **header}
    text = json.dumps(header, default=lambda number: number.item())  # NumPy's own numbers
    contents = {HEADER: np.frombuffer(text.encode(), np.uint8), **arrays}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in contents.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.compress_type = zipfile.ZIP_DEFLATED if compress(name) else zipfile.ZIP_STORED
            with archive.open(entry, "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


@contextmanager
def open_model(path: StrPath, kind: ModelKind) -> Iterator[tuple[Header, dict[str, np.ndarray]]]:
    """Yield the header and the arrays. The file is blamed for whatever goes wrong in the block."""
    if not Path(path).is_file():
        raise ModelError(f"There is no file {path}. Make a model with `{kind.maker}`.")
    check_kind(path, kind)
    try:
        header, arrays = _read_first_lstm(path) if is_safetensors(path) else _read(path, kind)
        for name in "kind", "format", "version", "written_by":
            header.pop(name, None)
        yield header, arrays
    except ModelError, PermissionError:
        raise
    except (*DAMAGE, *MISSHAPEN) as error:
        cause = (
            f"it lacks {error}" if isinstance(error, KeyError) else str(error.__cause__ or error)
        )
        raise ModelError(
            f"{path} is damaged, or not a saved model from `{kind.maker}` "
            f"({' '.join(cause.split()).partition('. ')[0]:.120}). Copy or make it again."
        ) from error


def typed(value: Any, schema: Any) -> Any:
    """Part of a header as a type, such as a TypedDict. A ValueError says where it differs."""
    import msgspec

    return msgspec.convert(value, schema)


def _read(path: StrPath, kind: ModelKind) -> tuple[Header, dict[str, np.ndarray]]:
    with Path(path).open("rb") as file, open_zip(file, "it") as archive:
        header = _read_header(archive)
        _check_version(path, header["version"], header.get("written_by"))
        ensure(_kind(archive, header) == kind, "kind")
        arrays = {
            name.removesuffix(".npy"): _read_array(archive, name) for name in archive.namelist()
        }
        del arrays[_header_name(archive)]
        return header, arrays


def _header_name(archive: zipfile.ZipFile) -> str:
    return FIRST_TAGGER_HEADER if f"{FIRST_TAGGER_HEADER}.npy" in archive.namelist() else HEADER


def _read_header(archive: zipfile.ZipFile) -> Header:
    return parse_json(_read_array(archive, f"{_header_name(archive)}.npy").tobytes().decode())


def _kind(archive: zipfile.ZipFile, header: Header) -> ModelKind | None:
    if "kind" in header:
        return KINDS.get(header["kind"])
    members = archive.namelist()
    return next((kind for array, kind in FIRST_KINDS.items() if f"{array}.npy" in members), None)


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """NumPy would allocate whatever the header claims, and might stop short of the checksum."""
    member = archive.getinfo(name)
    # One wrong length in the directory can hide other members inside this one's entry.
    ensure(b".npy" not in member.extra + member.comment, "directory")
    with archive.open(member) as stream:
        ensure(npy.read_magic(stream) == (1, 0), name)
        shape, _, dtype = npy.read_array_header_1_0(stream)
        ensure(dtype.kind in "biuf" and min(shape, default=0) >= 0, name)
        ensure(math.prod(shape) * dtype.itemsize == member.file_size - stream.tell(), name)
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)


def _check_version(path: StrPath, version: Any, writer: Any = None) -> None:
    ensure(type(version) is int and version > 0, "version")
    if version > FORMAT_VERSION:
        name = f" ({writer!s:.20})" if writer else ""
        raise ModelError(f"{path} is from a newer fastwsd{name}. Upgrade to read it.")


def is_safetensors(path: StrPath) -> bool:
    with Path(path).open("rb") as file:
        return file.read(10)[4:] == b'\0\0\0\0{"'


def _read_first_lstm(path: StrPath) -> tuple[Header, dict[str, np.ndarray]]:
    import safetensors

    try:
        with safetensors.safe_open(path, "numpy") as file:
            about = file.metadata() or {}
            if about.get("format") != "fastwsd-lstm":
                raise ModelError(
                    f"{path} holds weights that fastwsd did not save. For a transformer, give its "
                    "folder to --model."
                )
            _check_version(path, int(about["version"]))
            arrays = {name: file.get_tensor(name) for name in sorted(file.keys())}
    except safetensors.SafetensorError as error:
        raise ValueError(str(error)) from None
    checksum = zlib.crc32(about["words"].encode())
    for array in arrays.values():
        checksum = zlib.crc32(array.tobytes(), checksum)
    ensure(about["checksum"] == f"{checksum:08x}", "checksum")
    return {"words": parse_json(about["words"])}, arrays
