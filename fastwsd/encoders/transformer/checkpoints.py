"""Finds a model's files and names their revision. A downloaded model needs no network."""

import hashlib
import logging
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fastwsd._utils.cache import Cache, make_key
from fastwsd.errors import ModelError

logger = logging.getLogger(__name__)

VOCABULARY_FILES = ["tokenizer.json", "vocab.*", "*.model", "*.spm"]
SMALL_FILES = [
    *VOCABULARY_FILES,
    "config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "merges.txt",
    "model.safetensors.index.json",
]
HUB_NAME = re.compile(r"(?:\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.ASCII)
LONGEST_TIMEOUT = 86_400  # seconds
WEIGHT_FILES = ["model.safetensors", "model-*.safetensors"]


# Pairs (up, down) by the name of a linear layer, whose weight gains up @ down.
Adapter = Mapping[str, tuple[NDArray[np.float32], NDArray[np.float32]]]


@dataclass(frozen=True)
class Checkpoint:
    """A model on disk. `revision` is its commit on the Hub, or a digest of a folder's files."""

    name: str
    folder: Path
    revision: str
    read_adapter: Callable[[], Adapter] = field(default=dict, compare=False)
    adapter_digest: str = ""

    def adapted(self, adapter: Adapter) -> Self:
        digests = {
            name: [hashlib.sha256(part.tobytes()).hexdigest() for part in pair]
            for name, pair in sorted(adapter.items())
        }
        return replace(self, read_adapter=lambda: adapter, adapter_digest=make_key(digests).hex())


def locate(model: str, revision: str | None = None) -> Checkpoint:
    """Find a local folder or a Hugging Face model, downloading it if need be."""
    folder = Path(model).expanduser()
    is_local = bool(model) and folder.is_dir()
    if not is_local:
        folder = downloaded(model, revision) or _download(model, revision)
    if lacking := _lacking(folder):
        raise ModelError(
            f"The model {model} has no {lacking}. Save a model and its tokenizer to one folder "
            "with save_pretrained(), and give that folder."
        )
    if not is_local:
        return Checkpoint(model, folder, folder.name)
    digest = _digest(folder)
    if revision not in (None, digest):
        raise ModelError(
            f"The files in {model} are not revision {revision}, so their vectors would not match. "
            "Restore that model, or fit again with this one."
        )
    return Checkpoint(str(folder.resolve()), folder.resolve(), digest)


def _files(folder: Path, patterns: list[str]) -> list[Path]:
    return sorted({path for pattern in patterns for path in folder.glob(pattern) if path.is_file()})


def _lacking(folder: Path) -> str | None:
    if not (folder / "config.json").is_file():
        return "config.json"
    weights = _files(folder, WEIGHT_FILES)
    shards = weights[0].stem.partition("-of-")[2] if weights else ""  # model-00001-of-00003
    if not weights or (shards.isdigit() and len(weights) < int(shards)):
        return "complete weights in safetensors format (pickled .bin files are never opened)"
    return None if _files(folder, VOCABULARY_FILES) else "tokenizer"


def downloaded(model: str, revision: str | None) -> Path | None:
    """Looks in the Hub's cache by its documented layout, as its client is slow to import."""
    from huggingface_hub.constants import HF_HUB_CACHE

    if not HUB_NAME.fullmatch(model):
        raise ModelError(
            f"The model {model!r} is neither a folder nor a Hugging Face name. Give a folder, or "
            "a name such as google-bert/bert-base-uncased."
        )
    repository = Path(HF_HUB_CACHE, f"models/{model}".replace("/", "--"))
    commit = revision or "main"
    if (reference := repository / "refs" / commit).is_file():
        commit = reference.read_text("ascii", "replace")
    whole = [folder for folder in repository.glob("snapshots/*") if not _lacking(folder)]
    named = next((folder for folder in whole if folder.name == commit), None)
    # A copy fetched by its commit has no reference, and main may have moved on from it.
    return named if named or revision else max(whole, key=os.path.getmtime, default=None)


def _download(model: str, revision: str | None) -> Path:
    from huggingface_hub import constants, snapshot_download
    from huggingface_hub.errors import GatedRepoError

    # A timeout that is meant as "never" overflows the HTTP client's wait for a connection.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_TIMEOUT)
    logger.info("Downloading %s; this happens once.", model)
    try:
        # Weights come last, so that having them means having everything.
        for patterns in (SMALL_FILES, WEIGHT_FILES):
            folder = snapshot_download(
                model, revision=revision, allow_patterns=patterns, ignore_patterns="*/*"
            )
            revision = Path(folder).name
    except GatedRepoError as error:
        raise ModelError(
            f"The model {model} is gated. Accept its terms on its Hugging Face page, and log in "
            "with `hf auth login` or set HF_TOKEN."
        ) from error
    except Exception as error:  # The HTTP client's own errors pass through the Hub's.
        raise ModelError(
            f"Cannot fetch the model {model}: {summary(error)} Check the name, the connection "
            "and the free disk space, or give a folder that holds the model."
        ) from error
    return Path(folder)


def _digest(folder: Path) -> str:
    """Hash the files' contents, but only once for as long as they stay untouched."""
    paths = _files(folder, SMALL_FILES + WEIGHT_FILES)
    stats = [(str(path.resolve()), path.stat()) for path in paths]
    key = make_key("digest", [(p, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for p, s in stats])
    cache = Cache()
    if (digest := cache.get(key)) is None:
        contents = {}
        for path in paths:
            with path.open("rb") as file:
                contents[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
        digest = make_key(contents)
        cache.put("models", {key: digest})
    return digest.hex()


def summary(error: Exception) -> str:
    """Another library's message as one sentence."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[0].rstrip(".:") + "."
