"""What `tag`, `find` and `predict` share: going on past bad files, and saying so at the end."""

import logging
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import typer

from fastwsd.errors import InputError

if TYPE_CHECKING:
    from fastwsd.data.inputs import Inputs
    from fastwsd.data.output import Output
    from fastwsd.integrations.dask import Cluster
    from fastwsd.streaming.running import Job

logger = logging.getLogger(__name__)


def report(error: InputError) -> None:
    logger.error(f"Error: {error}")


def begin(items: Iterator[Any], inputs: "Inputs", if_empty: str = "") -> Iterator[Any]:
    """Read the first item now, and stop before any slow work if no file could be read."""
    first = list(islice(items, 1))
    if not first and inputs.failures:
        raise typer.Exit(1)
    if not first and if_empty:
        raise InputError(if_empty)
    return chain(first, items)


def stream(
    job: "Job", items: Iterator[Any], inputs: "Inputs", output: "Output", cluster: "Cluster | None"
) -> Counter[str]:
    from fastwsd._utils.progress import progress
    from fastwsd.streaming.running import run

    with progress("Rows so far", None) as advance:
        return run(job, items, inputs, output, cluster.map if cluster else map, advance)


def end(inputs: "Inputs") -> None:
    if inputs.failures:
        raise InputError(f"{inputs.failures:,} file(s), named above, could not be read in full.")
