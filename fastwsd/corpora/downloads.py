"""Fetches the corpora that NLTK's data repository has."""

import io
import logging
import os
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastwsd._utils import limits
from fastwsd.data.installed import PACKAGES, data_folder, find_corpus
from fastwsd.errors import InputError

logger = logging.getLogger(__name__)

BASE_URL = "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages/corpora/"


class _LimitedFile(io.FileIO):
    """A mirror could otherwise fill the disk before the checksum is compared."""

    def write(self, block: Any) -> int:
        if self.tell() + len(block) > limits.DOWNLOAD_BYTES:
            raise ValueError(f"It is larger than the limit of {limits.DOWNLOAD_BYTES >> 20} MiB.")
        return super().write(block)


def _fetch(url: str, path: str, _: object) -> None:
    import pooch

    with _LimitedFile(path, "w") as file:
        pooch.HTTPDownloader()(url, file, None)


def download(name: str, base_url: str | None = None) -> Path:
    """Fetch a corpus into the data folder, unless a copy is installed, and return its place.

    The folder appears only once the archive has passed its checksum and is wholly unpacked.
    `base_url` defaults to FASTWSD_DATA_URL, or else to NLTK's data repository.
    """
    if name not in PACKAGES:
        raise InputError(f"Unknown corpus {name!r}. Use {', '.join(PACKAGES)}.")
    if found := find_corpus(name):
        return found
    import pooch

    package, target = PACKAGES[name], data_folder() / name
    if target.exists():
        raise InputError(f"{target} has no {package.landmark}. Move it away, then try again.")
    base_url = base_url or os.environ.get("FASTWSD_DATA_URL") or BASE_URL
    url = f"{base_url.rstrip('/')}/{package.name}.zip"
    target.parent.mkdir(parents=True, exist_ok=True)
    logger.info("Downloading %s", url)
    pooch.get_logger().setLevel(logging.WARNING)
    with TemporaryDirectory(prefix=".fastwsd-", dir=target.parent) as draft:
        try:
            archive = pooch.retrieve(url, package.sha256, path=draft, downloader=_fetch)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot download {url}: {error} Check the connection, or name a mirror with "
                "--base-url."
            ) from error
        with zipfile.ZipFile(archive) as files:
            files.extractall(draft)
        if not target.exists():  # Another process may have been quicker.
            Path(draft, package.name).rename(target)
    return target
