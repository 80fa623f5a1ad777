"""Context vectors from an LSTM that was trained to predict a held-out word."""

import json
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from fastwsd._utils.archive import check_version, checking
from fastwsd._utils.array_checks import check_range, conforms, ensure
from fastwsd._utils.decoding import parse_json
from fastwsd._utils.files import StrPath, atomic_write
from fastwsd.data.instance import Instance
from fastwsd.encoders.contexts import unit_rows, windows
from fastwsd.encoders.threads import torch_threads
from fastwsd.encoders.vector_files import check_revision
from fastwsd.errors import ModelError
from fastwsd.graph.threads import thread_count
from fastwsd.graph.vectors import Vectors

FORMAT, VERSION = "fastwsd-lstm", 1
EDGE, UNKNOWN, FIRST_WORD = range(3)  # Token numbers; EDGE opens each direction's reading.
WINDOW = 20
BATCH_ROWS = 512


class ContextNetwork(nn.Module):
    """One LSTM reads up to the gap from the left and one from the right; neither sees the word."""

    def __init__(self, words: list[str], width: int) -> None:
        super().__init__()
        self.words = words
        self.embedding = nn.Embedding(FIRST_WORD + len(words), width)
        self.from_left = nn.LSTM(width, width, batch_first=True)
        self.from_right = nn.LSTM(width, width, batch_first=True)
        self.join = nn.Sequential(
            nn.Linear(2 * width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def read(self, lstm: nn.LSTM, tokens: Tensor) -> Tensor:
        """The states after 0, 1, … and all of each row's tokens."""
        return lstm(self.embedding(nn.functional.pad(tokens, (1, 0), value=EDGE)))[0]

    def save(self, path: StrPath) -> None:
        about = {"format": FORMAT, "version": str(VERSION), "words": json.dumps(self.words)}
        about["checksum"] = checksum(about["words"], self.state_dict())
        with atomic_write(path) as file:
            file.write(safetensors.torch.save(self.state_dict(), about))


class LSTMEncoder:
    """Gives each instance the unit vector from which the LSTM would predict its target.

    Parameters
    ----------
    model : path
        A file made by ``fastwsd train lstm``.
    revision : str, optional
        Refuse the file unless it has this digest.
    n_jobs : int, optional
    """

    def __init__(
        self, model: StrPath, *, revision: str | None = None, n_jobs: int | None = None
    ) -> None:
        self.path, self.n_jobs = Path(model).expanduser().resolve(), n_jobs
        self.revision = check_revision(self.path, revision)
        self.network = _load(self.path)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens the file for itself."""
        return partial(LSTMEncoder, **self.settings, n_jobs=self.n_jobs), ()

    @property
    def settings(self) -> dict[str, Any]:
        """The keyword arguments that rebuild this encoder, as JSON."""
        return {"model": str(self.path), "revision": self.revision}

    @torch.inference_mode()
    def encode(self, instances: Iterable[Instance]) -> Vectors:
        network, (words, left, right) = self.network, windows(list(instances), WINDOW, str.lower)
        numbers = {word: number for number, word in enumerate(network.words, FIRST_WORD)}
        tokens = torch.tensor([numbers.get(word, UNKNOWN) for word in words])

        def state(lstm: nn.LSTM, side: np.ndarray) -> Tensor:
            # Read from the farthest word in; what follows the nearest one is never looked at.
            lengths = np.count_nonzero(side, axis=1)
            inwards = np.take_along_axis(side, lengths[:, None] - 1 - np.arange(WINDOW), axis=1)
            return network.read(lstm, tokens[inwards])[np.arange(len(side)), lengths]

        vectors = np.empty((len(left), network.embedding.embedding_dim), np.float32)
        with torch_threads(thread_count(self.n_jobs)):
            for first in range(0, len(left), BATCH_ROWS):
                rows = slice(first, first + BATCH_ROWS)
                sides = state(network.from_left, left[rows]), state(network.from_right, right[rows])
                vectors[rows] = network.join(torch.cat(sides, dim=1)).numpy()
        return unit_rows(vectors)


def is_lstm(path: Path) -> bool:
    with suppress(safetensors.SafetensorError), safetensors.safe_open(path, "pt") as file:
        return (file.metadata() or {}).get("format") == FORMAT
    return False


def _load(path: Path) -> ContextNetwork:
    with checking(path, "train lstm"):
        try:
            with safetensors.safe_open(path, "pt") as file:
                about = file.metadata() or {}
                if about.get("format") != FORMAT:
                    raise ModelError(
                        f"{path} was not made by `fastwsd train lstm`. For a transformer, name "
                        "its folder."
                    )
                check_version(path, int(about["version"]), VERSION)
                weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except safetensors.SafetensorError as error:
            raise ModelError(f"{path} is damaged or cut short ({error}). Copy it again.") from None
        ensure(all(w.dtype == torch.float32 for w in weights.values()), "type of weights")
        ensure(about["checksum"] == checksum(about["words"], weights), "checksum")
        check_range({name: w.numpy() for name, w in weights.items()}, *weights)
        words = parse_json(about["words"])
        ensure(conforms(words, list[str]), "words")
        with torch.device("meta"):  # Nothing is allocated before the shapes are compared.
            network = ContextNetwork(words, weights["embedding.weight"].shape[1])
        network.load_state_dict(weights, assign=True)
    return network


def checksum(words: str, weights: Mapping[str, Tensor]) -> str:
    """safetensors has none, so a changed byte would go unseen."""
    value = zlib.crc32(words.encode())
    for name in sorted(weights):
        value = zlib.crc32(weights[name].numpy().tobytes(), value)
    return f"{value:08x}"
