"""What a Dask worker does with a task: load its function once, and run it on one thread."""

import logging
import os
import pickle
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

from threadpoolctl import threadpool_limits

from fastwsd import __version__
from fastwsd.graph.threads import MOST_THREADS
from fastwsd.methods.batches import one_blas_thread

_LOADING = threading.Lock()


def entry() -> Callable[..., bytes | str]:
    """`run`, or else a message. Dask sends a nested function's code, not its name, so this one
    passes a scheduler without fastwsd, and can report a worker without it."""

    def enter(*arguments: Any) -> bytes | str:
        from distributed import get_worker

        worker = f"The Dask worker {get_worker().address}"
        advice = f"Install fastwsd {__version__} on every worker, and restart them."
        try:
            import fastwsd

            if fastwsd.__version__ != __version__:
                return f"{worker} has fastwsd {fastwsd.__version__}. {advice}"
            from fastwsd.integrations.dask_worker import run

            return run(*arguments)
        except ImportError as error:
            return f"{worker} lacks a package ({error}). {advice}"
        except OSError as error:  # as ModelError is
            return f"{worker} failed. Has it the model's files, at the same path as here?\n{error}"

    return enter


def describer() -> Callable[[], tuple[str, list[int], int]]:
    """A worker's machine, the cores that it may use, and how many a container allows at once."""

    def describe() -> tuple[str, list[int], int]:
        from dask.system import CPU_COUNT

        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(CPU_COUNT)
        return socket.gethostname(), sorted(cores), CPU_COUNT

    return describe


def run(pickled_function: bytes, pickled_item: bytes, slots: int) -> bytes:
    """The pickle of the function's result and its warnings. `slots` tasks may run at once."""
    with _semaphore(slots), _one_thread(), _warnings() as messages:
        with _LOADING:
            function = _load(pickled_function)
        with one_blas_thread(), threadpool_limits(1, "openmp"):  # Loading may have imported more.
            result = function(pickle.loads(pickled_item))
    return pickle.dumps((result, messages))


@lru_cache(maxsize=4)
def _load(pickled_function: bytes) -> Callable[[Any], Any]:
    return pickle.loads(pickled_function)


@cache
def _semaphore(slots: int) -> threading.Semaphore:
    return threading.Semaphore(slots)


@contextmanager
def _one_thread() -> Iterator[None]:
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    before = MOST_THREADS.set(1)
    try:
        yield
    finally:
        MOST_THREADS.reset(before)


@contextmanager
def _warnings() -> Iterator[list[str]]:
    """Fill a list with the warnings that this thread logs, which are meant for the user."""
    messages: list[str] = []
    handler, thread = logging.Handler(logging.WARNING), threading.get_ident()
    handler.addFilter(lambda record: record.thread == thread)
    handler.emit = lambda record: messages.append(record.getMessage())  # type: ignore[method-assign]
    logging.getLogger("fastwsd").addHandler(handler)
    try:
        yield messages
    finally:
        logging.getLogger("fastwsd").removeHandler(handler)
