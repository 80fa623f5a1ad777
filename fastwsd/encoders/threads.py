"""Sets torch's number of threads for our own work, and leaves the caller's as it was.

torch keeps one count for the process, which each thread adopts when it first computes.
"""

import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import numpy as np

TORCH_LOCK = threading.RLock()
# A child must not inherit the lock from a thread that it lacks.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=TORCH_LOCK.acquire,
        after_in_parent=TORCH_LOCK.release,
        after_in_child=TORCH_LOCK.release,
    )


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Compute with `count` threads in this thread. Other threads that ask wait their turn."""
    import torch

    with TORCH_LOCK:
        before = torch.get_num_threads()
        torch.set_num_threads(count)
        try:
            yield
        finally:
            torch.set_num_threads(before)


@contextmanager
def worker_pool(workers: int, threads_each: int = 1) -> Iterator[ThreadPoolExecutor]:
    """New threads, because an OpenMP team in the caller's would hang a later fork.

    `threads_each` is for torch, which this never imports: import it first if the workers use it.
    """
    has_torch = sys.modules.get("torch") is not None
    pool, started = ThreadPoolExecutor(workers), threading.Barrier(workers + 1)
    try:
        with torch_threads(threads_each) if has_torch else nullcontext():
            for _ in range(workers):
                pool.submit(_start_worker, started, has_torch)
            started.wait()
        yield pool
    finally:
        started.abort()
        pool.shutdown(cancel_futures=True)


def _start_worker(started: threading.Barrier, has_torch: bool) -> None:
    try:
        if has_torch:
            sys.modules["torch"].get_num_threads()  # Adopts the count.
    finally:
        started.wait()
    # Once glibc has seen a large block freed, it reuses smaller ones instead of mapping new pages.
    np.empty(30 << 20, np.uint8)
