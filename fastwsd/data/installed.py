"""Where the corpora that have a name lie on this machine."""

import os
import sys
import zipfile
from collections.abc import Iterator
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import NamedTuple

import platformdirs

from fastwsd._utils.files import StrPath
from fastwsd._utils.unpacking import open_zip
from fastwsd.errors import InputError


class Package(NamedTuple):
    """A corpus as NLTK names and zips it. Any copy has the file `landmark`."""

    name: str
    landmark: str
    sha256: str


PACKAGES = {
    "wordnet": Package(
        "wordnet",
        "index.sense",
        "cbda5ea6eef7f36a97a43d4a75f85e07fccbb4f23657d27b4ccbc93e2646ab59",
    ),
    "semcor": Package(
        "semcor",
        "brown1/tagfiles/br-a01.xml",
        "126fa2e829ab63edd5b3fd9de45ef1d60d6880e01e25abc55b5ac7918a824655",
    ),
    "line-hard-serve": Package(
        "senseval",
        "line.pos",
        "fbcb658b562969e47a19a45e04c452d874755d157db936d815ca391ca88bfdea",
    ),
}


def data_folder() -> Path:
    """The folder that FASTWSD_DATA names, or else the platform's usual one."""
    named = os.environ.get("FASTWSD_DATA")
    return Path(named).expanduser() if named else platformdirs.user_data_path("fastwsd", False)


def nltk_folders() -> Iterator[Path]:
    """Where NLTK looks for its data, without the second that importing it takes."""
    named = os.environ.get("NLTK_DATA", "").split(os.pathsep)
    yield from (Path(folder).expanduser() for folder in named if folder)
    homes = [Path.home(), *(Path(sys.prefix, part) for part in ("", "share", "lib"))]
    if sys.platform == "win32":
        homes += map(Path, [os.environ.get("APPDATA", "C:/"), "C:/", "D:/", "E:/"])
    else:
        homes += map(Path, ["/usr/share", "/usr/local/share", "/usr/lib", "/usr/local/lib"])
    yield from (home / "nltk_data" for home in homes)


def find_corpus(name: str) -> Path | None:
    """The folder or zip archive of an installed corpus."""
    package = PACKAGES[name]
    places = [data_folder() / name, *(f / "corpora" / package.name for f in nltk_folders())]
    for place in places:
        if os.path.isfile(place / package.landmark):  # noqa: PTH113 (Path's raises if forbidden)
            return place
        if zipfile.is_zipfile(archive := place.with_suffix(".zip")):
            return archive
    return None


def locate_corpus(source: StrPath) -> Path:
    """A path as it is, or the installed corpus of that name."""
    if source not in PACKAGES or os.path.lexists(source):
        return Path(source)
    if found := find_corpus(str(source)):
        return found
    raise InputError(f"{source} is not installed. Get it with: fastwsd download {source}")


def open_corpus(source: StrPath) -> Traversable:
    """Like `locate_corpus`, but a zip archive gives the folder inside it."""
    path = locate_corpus(source)
    if path.suffix.lower() != ".zip":
        return path
    root = zipfile.Path(open_zip(path, path))
    inside = list(root.iterdir())
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else root
