"""Context vectors from an LSTM that was trained to predict a held-out word."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fastwsd._utils.archive import LSTM, open_model, typed, write_model
from fastwsd._utils.array_checks import check_range, ensure
from fastwsd._utils.files import StrPath
from fastwsd.data.instance import Instance
from fastwsd.encoders.base import Encoder
from fastwsd.encoders.contexts import unit_rows, windows
from fastwsd.encoders.threads import torch_threads
from fastwsd.encoders.vector_files import check_revision
from fastwsd.graph.threads import thread_count
from fastwsd.graph.vectors import Vectors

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
        arrays = {name: tensor.numpy() for name, tensor in self.state_dict().items()}
        write_model(path, LSTM, {"words": self.words}, arrays)


class LSTMEncoder(Encoder):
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
            return network.read(lstm, tokens[inwards])[torch.arange(len(side)), lengths]

        vectors = np.empty((len(left), network.embedding.embedding_dim), np.float32)
        with torch_threads(thread_count(self.n_jobs)):
            for first in range(0, len(left), BATCH_ROWS):
                rows = slice(first, first + BATCH_ROWS)
                sides = state(network.from_left, left[rows]), state(network.from_right, right[rows])
                vectors[rows] = network.join(torch.cat(sides, dim=1)).numpy()
        return unit_rows(vectors)


def _load(path: Path) -> ContextNetwork:
    with open_model(path, LSTM) as (header, arrays):
        ensure(all(array.dtype == np.float32 for array in arrays.values()), "type of weights")
        check_range(arrays, *arrays)
        words, width = typed(header["words"], list[str]), arrays["embedding.weight"].shape[1]
        with torch.device("meta"):  # Nothing is allocated before the shapes are compared.
            network = ContextNetwork(words, width)
        weights = {name: torch.tensor(array) for name, array in arrays.items()}
        network.load_state_dict(weights, assign=True)
    return network
