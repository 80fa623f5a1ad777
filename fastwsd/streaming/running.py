"""Maps a job over partitions, and sends the rows to stdout or, by way of a journal, to a file."""

import base64
import logging
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from fastwsd import __version__
from fastwsd._utils.journal import Journal
from fastwsd._utils.partitions import partitions
from fastwsd.data.inputs import Inputs
from fastwsd.data.output import Output
from fastwsd.data.output_rows import is_ascii
from fastwsd.data.sheets import Row, all_columns
from fastwsd.errors import FastWSDError
from fastwsd.labelling.finding import Counts
from fastwsd.streaming.packing import pack, unpack
from fastwsd.streaming.resuming import key_of_content, resuming

logger = logging.getLogger(__name__)

# As the builtin `map`: lazy and in order. It takes the partitions in the calling thread.
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


class Job(NamedTuple):
    """What a command does with a partition of its items.

    Attributes
    ----------
    work : callable
        Gives a partition's rows, and counts of whatever the command reports. It can be pickled.
    identity
        Everything beside the partition that the rows depend on. Its JSON goes into a digest.
    characters : int
        The size of a partition. It is fixed, so that no output depends on where the work is done.
    show : callable or None
        Lays out rows for a terminal, if they are no instances.
    columns : tuple of str
        Those that lead the table. With them, a table without rows is written too.
    finish : callable
        Changes the rows of each partition just before they are written, once and in order.
    """

    work: Callable[[Any], tuple[list[Row], Counts]]
    identity: object
    characters: int
    show: Callable[[list[Row]], Iterable[str]] | None = None
    columns: tuple[str, ...] = ()
    finish: Callable[[list[Row]], list[Row]] = list


class Summary(NamedTuple):
    """What must be known of all the rows before the first is written."""

    rows: int
    columns: list[str]
    is_ascii: bool
    counts: dict[str, int]


def run(
    job: Job,
    items: Iterable[Any],
    inputs: Inputs,
    output: Output,
    mapper: Mapper = map,
    advance: Callable[[int], None] = lambda rows: None,
) -> Counts:
    """Write the rows of all the items, and return the sum of the counts."""
    parts, counts = partitions(items, job.characters), Counts()
    if output.path is None:
        for rows, more in mapper(job.work, parts):
            if rows:
                output.print_rows(job.finish(rows), job.show)
            counts.update(more)
        return counts
    with resuming(output.path) as (journal, draft):
        order: list[str] = []
        columns, height, is_all_ascii = dict.fromkeys(job.columns), 0, True
        for key, summary in _complete(job, output.form, parts, journal, mapper):
            order.append(key)
            columns |= dict.fromkeys(summary.columns)
            is_all_ascii &= summary.is_ascii
            counts.update(summary.counts)
            advance(summary.rows)
            output.writer.check_room(height := height + summary.rows)
        if height or job.columns:
            if inputs.failures and (output.is_input or not inputs.successes):
                raise FastWSDError(f"{output.path} was not written. Mend what is named above.")
            stored = (row for key in order for row in job.finish(_stored_rows(journal, key)))
            output.write_rows(stored, list(columns), is_all_ascii, draft)
    return counts


def _complete(
    job: Job, form: str, parts: Iterable[Any], journal: Journal, mapper: Mapper
) -> Iterator[tuple[str, Summary]]:
    """Work on the partitions that the journal lacks. Yield every partition's entry, in order."""
    identity = key_of_content(__version__, form, job.identity)
    waiting: deque[tuple[str, Summary | None]] = deque()
    reused = 0

    def missing() -> Iterator[Any]:
        nonlocal reused
        for partition in parts:
            entry = journal.get(key := key_of_content(identity, partition))
            waiting.append((key, Summary(*entry[0]) if entry else None))
            if not entry:
                yield partition
            elif (reused := reused + 1) == 1:
                logger.info("Resuming: the work of an earlier run is used again.")

    def finished() -> Iterator[tuple[str, Summary]]:
        while waiting and (summary := waiting[0][1]):
            yield waiting.popleft()[0], summary

    for summary, rows in mapper(partial(_packed, job.work), missing()):
        yield from finished()
        journal.add(key := waiting[0][0], [summary, rows])
        waiting[0] = key, summary
        yield from finished()
    yield from finished()


def _packed(work: Callable[[Any], tuple[list[Row], Counts]], partition: Any) -> tuple[Summary, str]:
    rows, counts = work(partition)
    compressed = base64.b64encode(zlib.compress(pack(rows).encode(), 1)).decode()
    return Summary(len(rows), all_columns(rows), is_ascii(rows), counts), compressed


def _stored_rows(journal: Journal, key: str) -> list[Row]:
    return unpack(zlib.decompress(base64.b64decode(journal.get(key)[1])).decode())
