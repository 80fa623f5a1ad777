"""Maps a job over partitions, and sends the rows to stdout or, by way of a journal, to a file."""

import hashlib
import json
import logging
import pickle
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from fastwsd import __version__
from fastwsd._utils.partitions import partitions
from fastwsd.data.sheets import Row, all_columns
from fastwsd.data.writing import has_accents, piped, print_lines
from fastwsd.streaming.journal import PartitionJournal, open_journal
from fastwsd.streaming.packing import pack, unpack
from fastwsd.streaming.sink import TERMINAL, Sink

logger = logging.getLogger(__name__)

Counts = Counter[str]
# As the builtin `map`: lazy and in order. It takes the partitions in the calling thread.
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


class Job(NamedTuple):
    """What a command does with a partition of its items.

    Attributes
    ----------
    work : callable
        Gives a partition's rows, and counts of whatever the command reports. It can be pickled.
    identity
        Everything beside the partition that the rows depend on. Its pickle goes into a digest.
    characters : int
        The size of a partition. It is fixed, so that no output depends on where the work is done.
    show : callable
        Lays out rows for a terminal.
    columns : tuple of str
        Those that lead the table. With them, a table without rows is written too.
    finish : callable
        Changes the rows of each partition just before they are written, once and in order.
    """

    work: Callable[[Any], tuple[list[Row], Counts]]
    identity: object
    characters: int
    show: Callable[[list[Row]], Iterable[str]]
    columns: tuple[str, ...] = ()
    finish: Callable[[list[Row]], list[Row]] = list


class Summary(NamedTuple):
    """What must be known of all the rows before the first is written."""

    rows: int
    columns: list[str]
    has_accents: bool
    counts: dict[str, int]


def run(
    job: Job,
    items: Iterable[Any],
    sink: Sink,
    mapper: Mapper = map,
    advance: Callable[[int], None] = lambda rows: None,
) -> Counts:
    """Write the rows of all the items, and return the sum of the counts."""
    parts, counts = partitions(items, job.characters), Counts()
    if sink.path is None:
        show = job.show if sink.form == TERMINAL else piped
        for rows, more in mapper(job.work, parts):
            print_lines(show(job.finish(rows)) if rows else ())
            counts.update(more)
        return counts
    with open_journal(sink.path) as journal:
        order: list[bytes] = []
        columns, height, accents = dict.fromkeys(job.columns), 0, False
        for digest, summary in _complete(job, sink.form, parts, journal, mapper):
            order.append(digest)
            columns |= dict.fromkeys(summary.columns)
            accents |= summary.has_accents
            counts.update(summary.counts)
            advance(summary.rows)
            sink.check_room(height := height + summary.rows)
        if height or job.columns:
            stored = (row for digest in order for row in job.finish(unpack(journal.rows(digest))))
            sink.write(stored, list(columns), accents, journal.draft)
    return counts


def _complete(
    job: Job, form: str, parts: Iterable[Any], journal: PartitionJournal, mapper: Mapper
) -> Iterator[tuple[bytes, Summary]]:
    """Work on the partitions that the journal lacks. Yield every partition's entry, in order."""
    identity = pickle.dumps((__version__, form, job.identity))
    waiting: deque[tuple[bytes, str | None]] = deque()
    reused = 0

    def missing() -> Iterator[Any]:
        nonlocal reused
        for partition in parts:
            digest = hashlib.blake2b(identity + pickle.dumps(partition), digest_size=16).digest()
            waiting.append((digest, summary := journal.summary(digest)))
            if summary is None:
                yield partition
            elif (reused := reused + 1) == 1:
                logger.info("Resuming: the work of an earlier run is used again.")

    def finished() -> Iterator[tuple[bytes, Summary]]:
        while waiting and (summary := waiting[0][1]):
            yield waiting.popleft()[0], Summary(*json.loads(summary))

    for summary, rows in mapper(partial(_packed, job.work), missing()):
        yield from finished()
        journal.add(digest := waiting[0][0], summary, rows)
        waiting[0] = digest, summary
        yield from finished()
    yield from finished()


def _packed(work: Callable[[Any], tuple[list[Row], Counts]], partition: Any) -> tuple[str, str]:
    rows, counts = work(partition)
    summary = Summary(len(rows), all_columns(rows), has_accents(rows), counts)
    return json.dumps(summary), pack(rows)
