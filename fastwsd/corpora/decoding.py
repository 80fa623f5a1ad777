"""Bytes and text of users' files."""

import gzip
import io
import zlib
from pathlib import Path

from fastwsd.errors import InputError
from fastwsd.files import StrPath

MAX_UNPACKED_BYTES = 1 << 30


def read_bytes(path: StrPath) -> bytes:
    """The content of a file, unpacked if its name ends in ``.gz``."""
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder. Name the files in it.")
    data = Path(path).read_bytes()
    if Path(path).suffix.lower() != ".gz":
        return data
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_UNPACKED_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Copy it again.") from None
    check_unpacked_size(len(data), path)
    return data


def check_unpacked_size(size: int, path: StrPath) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(f"{path} unpacks to more than 1 GiB. Split it into several files.")


def decode(data: bytes, path: StrPath, legacy: str = "cp1252") -> str:
    """Text from UTF-8, UTF-16 or the `legacy` encoding, with its line ends as they are."""
    from charset_normalizer import from_bytes

    encodings = ["utf_8", "utf_16", legacy]
    readings = from_bytes(data, cp_isolation=encodings, threshold=100, preemptive_behaviour=False)
    # Not `.best()`: it takes valid UTF-8 that holds, say, "α→β" for Windows-1252.
    text = min(readings, key=lambda reading: "utf" not in reading.encoding, default=None)
    if text is None or (text.encoding == "cp1252" and text.chaos > 1):
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or {legacy}. Save it as UTF-8.")
    if "utf_16" not in text.encoding and data[:40].count(0) > 10:
        raise InputError(f"{path} is binary, or UTF-16 without its mark. Save it as UTF-8.")
    return str(text)


def read_text(path: StrPath) -> str:
    return decode(read_bytes(path), path)
