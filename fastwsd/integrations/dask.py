"""Spreads tagging, encoding and experiments over a Dask cluster."""

import logging
import pickle
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from threading import Thread
from typing import TYPE_CHECKING, Any, NamedTuple, Self
from uuid import uuid4

from fastwsd._utils.extras import require
from fastwsd._utils.files import StrPath
from fastwsd._utils.partitions import partitions
from fastwsd.encoders import Encoder
from fastwsd.encoders.choice import as_encoder
from fastwsd.errors import FastWSDError, InputError
from fastwsd.integrations.dask_worker import describer, entry
from fastwsd.integrations.spread_encoder import SpreadEncoder

if TYPE_CHECKING:
    from fastwsd.tagger import TaggedWord, Tagger

logger = logging.getLogger(__name__)

TASKS_A_SLOT = 3  # in flight, so that a slow partition leaves no other worker idle


class ClusterError(FastWSDError):
    """The scheduler or a worker cannot do the job."""


class Cluster:
    """A connection to a Dask scheduler, which must be a trusted one: Dask sends pickles.

    Parameters
    ----------
    scheduler : str or distributed.Client
        An address such as ``tcp://10.0.0.5:8786``, or a client, which stays yours to close.

    Examples
    --------
    >>> with Cluster("tcp://10.0.0.5:8786") as cluster:  # doctest: +SKIP
    ...     [words] = cluster.tag(["She sat on the bank of the river."])
    """

    def __init__(self, scheduler: Any) -> None:
        self._dask = require("distributed", "dask")
        timeout = require("dask").config.get("distributed.comm.timeouts.connect")
        self._patience = require("dask.utils").parse_timedelta(timeout)
        self._owns_client = not isinstance(scheduler, self._dask.Client)
        self._client = self._connect(scheduler) if self._owns_client else scheduler
        self._slots: dict[str, int] = {}
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._is_closed = True
        if self._owns_client:
            self._client.close()

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """As the builtin: lazy and in order. Each worker unpickles `function` once.

        It reads at most three items ahead for each task that the cluster can run at once.
        """
        # A task, unlike scattered data, is run again if the worker that held its result dies.
        shared = self._submit(bytes, require("cloudpickle").dumps(function))
        pending: deque[tuple[str, Any]] = deque()
        warned: set[str] = set()
        for item in items:
            slots = self._workers()
            # Left alone, Dask would favour the workers that already hold `shared`.
            busy = Counter(worker for worker, future in pending if not future.done())
            worker = min(slots, key=lambda address: busy[address] / slots[address])
            arguments = shared, pickle.dumps(item), slots[worker]
            pending.append((worker, self._submit(entry(), *arguments, worker=worker)))
            while len(pending) >= TASKS_A_SLOT * sum(slots.values()) or (
                pending and pending[0][1].done()
            ):
                yield self._result(pending.popleft()[1], warned)
        while pending:
            yield self._result(pending.popleft()[1], warned)

    def tag(
        self, texts: Iterable[str], tagger: "Tagger | StrPath" = "base"
    ) -> Iterator[list["TaggedWord"]]:
        """As `Tagger.pipe`, with a tagger or the name of one."""
        from fastwsd.streaming.tagging import PARTITION_CHARACTERS
        from fastwsd.tagger import Tagger
        from fastwsd.tagger.jobs import checked_text

        if isinstance(texts, str):
            raise InputError("tag takes many texts. Put the text in a list.")
        tagger = tagger if isinstance(tagger, Tagger) else Tagger.load(tagger)
        parts = partitions(map(_Text, map(checked_text, texts)), PARTITION_CHARACTERS)
        return chain.from_iterable(self.map(partial(_tag, tagger), parts))

    def encoder(self, model: Encoder | StrPath = "auto", **options: Any) -> Encoder:
        """A ready or named encoder, which runs on the workers until `close`, and then here."""
        encoder = as_encoder(model, **options)
        return SpreadEncoder(encoder, lambda *job: (map if self._is_closed else self.map)(*job))

    def _connect(self, address: Any) -> Any:
        advice = "Give the address that `dask scheduler` prints, such as tcp://10.0.0.5:8786."
        if not isinstance(address, str) or not address:  # Dask would start a cluster of its own.
            raise InputError(f"{address!r} is no scheduler's address. {advice}")
        outcome: Future[Any] = Future()

        def connect() -> None:
            try:
                outcome.set_result(self._dask.Client(address, set_as_default=False))
            except Exception as error:  # Another kind of server makes it fail in many ways.
                outcome.set_exception(error)

        # Dask's own time-out misses a server that accepts and stays silent, as its dashboard does.
        Thread(target=connect, daemon=True).start()
        try:
            return outcome.result(self._patience + 1)
        except Exception as error:
            cause = str(error) or "timed out"
            raise ClusterError(
                f"No Dask scheduler answers at {address} ({cause}). {advice}"
            ) from None

    def _workers(self) -> dict[str, int]:
        """How many tasks each worker may run at once."""
        with self._connected(OSError):
            if not (threads := self._client.nthreads()):
                logger.info(f"Waiting up to {self._patience:g} s for a Dask worker.")
                with suppress(TimeoutError):
                    self._client.wait_for_workers(1, self._patience)
                threads = self._client.nthreads()
            if not threads:
                raise ClusterError(
                    "The cluster has no workers. Start some, and run this again: "
                    f"dask worker {self._client.scheduler.address}"
                )
            if threads.keys() != self._slots.keys():
                machines = self._client.run(describer(), on_error="ignore")
                self._slots = share_cores(threads, machines)
        return self._slots

    def _submit(self, function: Any, *arguments: Any, worker: str | None = None) -> Any:
        place = {"workers": [worker], "allow_other_workers": True} if worker else {}
        with self._connected(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # It is sent only once.
            return self._client.submit(function, *arguments, key=f"fastwsd-{uuid4().hex}", **place)

    def _result(self, future: Any, warned: set[str]) -> Any:
        while (answer := self._answer(future)) is None:
            self._workers()  # Dask would wait for ever once the last one has gone.
        if isinstance(answer, str):
            raise ClusterError(answer)
        result, messages = pickle.loads(answer)
        for message in messages:
            if message not in warned:
                logger.warning(message)
                warned.add(message)
        return result

    def _answer(self, future: Any) -> bytes | str | None:
        try:
            with self._connected(), suppress(TimeoutError):
                return future.result(self._patience)
        except self._dask.KilledWorker:
            raise ClusterError(
                "Several workers died on the same partition, most often for lack of memory. Give "
                "each at least 2 GB (dask worker --memory-limit), and run this again."
            ) from None
        return None

    @contextmanager
    def _connected(self, *failures: type[Exception]) -> Iterator[None]:
        lost = ClusterError(
            "The connection to the Dask scheduler is closed. Restart it, and run this again."
        )
        if self._client.status != "running":
            raise lost
        try:
            yield
        except (CancelledError, self._dask.comm.CommClosedError, *failures) as error:
            raise lost from error


def share_cores(
    threads: Mapping[str, int], machines: Mapping[str, Sequence[Any]]
) -> dict[str, int]:
    """Each worker's threads, cut down to its share of any cores that others use too."""
    places = {worker: (host, *cores) for worker, (host, cores, _) in machines.items()}
    sharing, slots = Counter(places.values()), dict.fromkeys(threads, 1)
    for worker in threads.keys() & machines.keys():
        _, cores, quota = machines[worker]
        slots[worker] = max(1, min(threads[worker], quota, len(cores) // sharing[places[worker]]))
    return slots


class _Text(NamedTuple):
    text: str


def _tag(tagger: "Tagger", texts: list[_Text]) -> list[list["TaggedWord"]]:
    return list(tagger.pipe(text for (text,) in texts))
