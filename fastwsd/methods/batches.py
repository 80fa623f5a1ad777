"""Works through many words a few at a time, so that memory follows the largest word."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from itertools import groupby, repeat

import numpy as np
from threadpoolctl import ThreadpoolController

from fastwsd.graph.groups import Indices, Partition

BATCH_ROWS = 1024
LARGE_ROWS = 8192  # A larger batch runs alone, on all the threads.


_lock, _limit, _users = threading.Lock(), ExitStack(), 0


def map_batches[T](
    function: Callable[[Indices, int], T], groups: Indices, threads: int
) -> Iterator[T]:
    """Yield ``function(rows, its share of the threads)`` for batches of whole groups, in order."""
    order, starts = Partition.of(groups, len(groups), groups.max(initial=0) + 1)
    firsts = starts[np.unique(starts // BATCH_ROWS, return_index=True)[1]]
    batches = filter(len, np.split(order, firsts))
    with one_blas_thread():
        for is_large, found in groupby(batches, lambda rows: len(rows) > LARGE_ROWS):
            run = list(found)
            at_once = 1 if is_large else min(threads, len(run))
            if at_once == 1:  # Here, Ctrl-C need not wait for the batch.
                yield from map(function, run, repeat(threads))
                continue
            with ThreadPoolExecutor(at_once) as pool:
                yield from pool.map(function, run, repeat(threads // at_once))


def fill_by_batch(
    function: Callable[[Indices, int], tuple[np.ndarray, ...]], groups: Indices, threads: int
) -> list[np.ndarray]:
    """`map_batches` for arrays with an entry for each row, which are put in the rows' order."""
    wholes: list[np.ndarray] = []
    for rows, parts in map_batches(lambda rows, n: (rows, function(rows, n)), groups, threads):
        wholes = wholes or [np.empty((len(groups), *p.shape[1:]), p.dtype) for p in parts]
        for whole, part in zip(wholes, parts, strict=True):
            whole[rows] = part
    return wholes


@lru_cache(maxsize=1)
def _controller(modules: int) -> ThreadpoolController:
    """Looking for BLAS takes a millisecond or two, and only an import can bring another."""
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A word's matrices are too small for more. The limit is the whole process's, so where
    threads overlap, the first sets it and the last lifts it."""
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_controller(len(sys.modules)).limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
