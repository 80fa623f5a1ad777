"""The file of a saved model: a NumPy archive of plain arrays, one of which is a JSON header."""

import json
import math
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from fastwsd import __version__
from fastwsd._utils.array_checks import ensure
from fastwsd._utils.decoding import parse_json
from fastwsd._utils.files import StrPath, atomic_write, check_overwrite, unless_it_is
from fastwsd._utils.unpacking import DAMAGE, open_zip
from fastwsd.errors import ModelError

FORMAT_VERSION = 1
HEADER = "fastwsd_model"
# The last two are NumPy's, for an array's header.
MISSHAPEN = (LookupError, TypeError, AttributeError, OverflowError, SyntaxError, TokenError)


class ModelKind(NamedTuple):
    """A kind of archive: an array that no other has, what writes it, and what opens it."""

    mark: str
    maker: str
    use: str


DISAMBIGUATOR = ModelKind("usual_distance", "propagate --save", "`predict` or Disambiguator.load")
NETWORKS = ModelKind("seen_senses", "train networks", "`predict` or WordNetworks.load")
TAGGER = ModelKind("lexicon/keys", "train tagger", "`tag --model` or Tagger.load")


def kind_of(path: StrPath) -> ModelKind | None:
    with suppress(*DAMAGE), zipfile.ZipFile(path) as archive:
        for kind in DISAMBIGUATOR, NETWORKS, TAGGER:
            if f"{kind.mark}.npy" in archive.namelist():
                return kind
    return None


def is_safetensors(path: StrPath) -> bool:
    with Path(path).open("rb") as file:
        return file.read(10)[4:] == b'\0\0\0\0{"'


def check_kind(path: StrPath, wanted: ModelKind | None) -> None:
    """Say what a saved file is for, if it is not of the kind `wanted`."""
    if (found := kind_of(path)) and found != wanted:
        raise ModelError(f"{path} was made by `{found.maker}`. Open it with {found.use}.")
    if wanted and is_safetensors(path):
        raise ModelError(f"{path} holds an encoder's weights. Give it to `propagate --model`.")


def check_model_path(path: StrPath, kind: ModelKind, *, force: bool = False) -> None:
    """Refuse a path that cannot be written, or that holds anything but a model of this kind."""
    losses = unless_it_is(f"model from `{kind.maker}`", lambda file: kind_of(file) == kind)
    check_overwrite(path, losses, force=force)


def write_model(path: StrPath, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    header = {"version": FORMAT_VERSION, "written_by": __version__, **header}
    text = json.dumps(header, default=lambda number: number.item())  # NumPy's own numbers
    contents = {HEADER: np.frombuffer(text.encode(), np.uint8), **arrays}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in contents.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_model(
    path: StrPath,
    kind: ModelKind = DISAMBIGUATOR,
    header_name: str = HEADER,
    known: int = FORMAT_VERSION,
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the other arrays of a file that is whole and of a `known` version."""
    if not Path(path).is_file():
        raise ModelError(f"There is no file {path}. Make a model with `{kind.maker}`.")
    check_kind(path, kind)
    with checking(path, kind.maker), Path(path).open("rb") as file, open_zip(file, "it") as archive:
        header = parse_json(_read_array(archive, f"{header_name}.npy").tobytes().decode())
        check_version(path, header["version"], known, header.get("written_by"))
        names = [name for name in archive.namelist() if name != f"{header_name}.npy"]
        return header, {name.removesuffix(".npy"): _read_array(archive, name) for name in names}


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


def check_version(path: StrPath, version: Any, known: int, writer: Any = None) -> None:
    ensure(type(version) is int and version > 0, "version")
    if version > known:
        name = f" ({writer!s:.20})" if writer else ""
        raise ModelError(f"{path} is from a newer fastwsd{name}. Upgrade to read it.")


@contextmanager
def checking(path: StrPath, maker: str) -> Iterator[None]:
    """Blame the file for whatever goes wrong while its content is taken apart."""
    try:
        yield
    except (ModelError, PermissionError):
        raise
    except (*DAMAGE, *MISSHAPEN) as error:
        cause = "it lacks " * isinstance(error, KeyError) + str(error.__cause__ or error)
        raise ModelError(
            f"{path} is damaged, or not a saved model from `{maker}` "
            f"({' '.join(cause.split()).partition('. ')[0]:.120}). Copy or make it again."
        ) from error
