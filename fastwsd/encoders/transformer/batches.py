"""Runs passages through a network in batches, and pools each target's pieces and layers."""

from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastwsd import _ext
from fastwsd.encoders.threads import worker_pool
from fastwsd.encoders.transformer.dropping import Dropper
from fastwsd.encoders.transformer.layers import Network
from fastwsd.encoders.transformer.passages import Passage
from fastwsd.errors import ModelError

CPU_PIECES = 512  # The most in a batch: enough for full speed, and near the caches in size.
CPU_PIECES_DROPPING = 2048  # The upper layers get only a quarter of them.
GPU_PIECES = 16_384
FEWEST_PIECES = 64  # Below this, reading the weights takes longer than multiplying by them.

Result = tuple[list[int], NDArray[np.float32]]


def run(
    network: Network, passages: list[Passage], threads: int, keep: Sequence[int] = ()
) -> Generator[Result]:
    """Yield the targets' row numbers and vectors, a batch at a time. `keep` is `Dropper`'s."""
    on_cpu = network.device == "cpu"
    cpu_pieces = CPU_PIECES_DROPPING if keep else CPU_PIECES
    size, workers = (cpu_pieces, threads) if on_cpu else (GPU_PIECES, 1)
    batches = make_batches(passages, size, workers, forking=bool(keep))
    if network.products:
        network.products.expect(sum(len(passage.ids) for passage in passages) / threads)
    # A batch per thread beats all threads on one batch: nobody waits, and every step is parallel.
    workers = min(workers, len(batches))
    with (
        nullcontext() if on_cpu else _gpu_attention(),
        worker_pool(workers, threads // workers) as pool,
    ):
        yield from pool.map(partial(run_batch, network, keep=keep), batches)


def make_batches(
    passages: list[Passage], size: int, workers: int, *, forking: bool = False
) -> list[list[Passage]]:
    """Sort by length and cut into even batches of about `size` pieces at most.

    With `forking`, a passage counts once for each of its targets.
    """
    passages = sorted(passages, key=lambda passage: len(passage.ids))
    sizes = [len(one.ids) * (len(one.targets) if forking else 1) for one in passages]
    total = sum(sizes)
    count = workers * -(-total // (size * workers))
    count = max(1, min(count, total // FEWEST_PIECES))
    batches: list[list[Passage]] = [[] for _ in range(count)]
    done = 0
    for passage, pieces in zip(passages, sizes, strict=True):
        batches[(done + pieces // 2) * count // total].append(passage)
        done += pieces
    return [batch for batch in batches if batch]


def run_batch(network: Network, batch: list[Passage], keep: Sequence[int] = ()) -> Result:
    """Run a batch, in halves if memory is short."""
    try:
        return _target_vectors(network, batch, keep)
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        if len(batch) == 1:
            raise ModelError(
                f"Out of memory on {network.device} with a single passage. Close other "
                "programs, or use another device, a smaller model or a narrower window."
            ) from error
    # Outside the handler, whose traceback would keep the failed batch's tensors alive.
    half = len(batch) // 2
    (rows, vectors), (more_rows, more) = (
        run_batch(network, p, keep) for p in (batch[:half], batch[half:])
    )
    return rows + more_rows, np.concatenate([vectors, more])


def is_out_of_memory(error: Exception) -> bool:
    # Only CUDA has an error class for it.
    phrases = ("out of memory", "allocate memory", "not enough memory", "bad_alloc")
    return isinstance(error, MemoryError) or any(text in str(error).lower() for text in phrases)


def _target_vectors(network: Network, batch: list[Passage], keep: Sequence[int]) -> Result:
    lengths = [len(passage.ids) for passage in batch]
    rows, counts = [], []
    pieces: list[int] = []
    for offset, passage in zip(accumulate(lengths, initial=0), batch, strict=False):
        for row, start, end in passage.targets:
            rows.append(row)
            counts.append(end - start)
            pieces.extend(range(offset + start, offset + end))
    ids = np.concatenate([passage.ids for passage in batch])
    states = network.states(ids, lengths, np.array(pieces), Dropper(batch, keep) if keep else None)
    # The mean of a target's pieces in each layer, at unit length; then the mean of the layers.
    vectors = np.zeros((len(rows), states[0].shape[1]), np.float32)
    for layer in states:
        _ext.encoder.pool(layer, np.array(counts), 1 / len(states), vectors)
    return rows, vectors


def _gpu_attention() -> AbstractContextManager[Any]:
    from torch.nn.attention import sdpa_kernel

    from fastwsd.encoders.transformer.network import GPU_ATTENTION

    return sdpa_kernel(GPU_ATTENTION)
