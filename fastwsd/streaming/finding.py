"""The jobs of `fastwsd find`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from fastwsd.data.output_rows import rows_for
from fastwsd.data.sheets import Row
from fastwsd.data.words.search import Search, Stretch
from fastwsd.labelling.finding import Counts, instances_in, numbering
from fastwsd.streaming.running import Job

PARTITION_CHARACTERS = 1 << 18


@contextmanager
def searching(search: Search, form: str) -> Iterator[Job]:
    """The job on stretches of text. It counts the forms of each word."""
    with numbering() as number:

        def finish(rows: list[Row]) -> list[Row]:
            return [row | {"id": number(row["id"])} for row in rows]

        yield Job(partial(_work, search, form), search, PARTITION_CHARACTERS, finish=finish)


def copying(form: str) -> Job:
    """The job of ``--sample``, whose rows are known only once the whole input has been read."""
    return Job(lambda drawn: (rows_for(form, drawn), Counts()), None, PARTITION_CHARACTERS)


def _work(search: Search, form: str, stretches: list[Stretch]) -> tuple[list[Row], Counts]:
    counts = Counts()
    return rows_for(form, list(instances_in(search, stretches, counts))), counts
