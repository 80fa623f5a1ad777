"""Runs GIL-free kernels on ordinary threads."""

import os
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache

from fastwsd.errors import InputError

NO_LIMIT = 1 << 30
# Set around a task by a host, such as a Dask worker, that shares out the cores itself.
MOST_THREADS = ContextVar("MOST_THREADS", default=NO_LIMIT)


def thread_count(n_jobs: int | None = None) -> int:
    """Resolve `n_jobs`: None and -1 mean every core the process may use, -2 all but one."""
    if n_jobs is not None and n_jobs > 0:
        return min(n_jobs, MOST_THREADS.get())
    if n_jobs == 0:
        raise InputError("n_jobs=0 leaves no thread to work; pass a count, or None for all cores.")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = min(cores or 1, _quota())
    if (stated := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()).isdecimal():
        cores = min(cores, int(stated) or cores)
    return max(1, min(cores + 1 + (n_jobs or -1), MOST_THREADS.get()))


def thread_limit(n_jobs: int | None) -> int | Callable[[], int]:
    """`thread_count`, put off until a kernel has use for threads: counting cores takes time."""
    if n_jobs is None and MOST_THREADS.get() == NO_LIMIT:  # Kernels reuse that count for a moment.
        return thread_count
    return thread_count(n_jobs)


@cache  # Reading it takes longer than a small search.
def _quota() -> int:
    """The cores that a container grants."""
    from joblib import cpu_count

    return cpu_count()
