"""Progress on stderr: a bar on a terminal, and an occasional line anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

SECONDS_BETWEEN_LINES = 15
IS_HIDDEN = ContextVar("is_hidden", default=False)  # in a thread that works behind a screen


@contextmanager
def progress(
    description: str, total: int | None, *, show: bool = True
) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the number of steps just finished. No total, no bar."""
    if not show or IS_HIDDEN.get():
        yield lambda steps: None
    elif total is not None and sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(escape(description), total=total)
            yield lambda steps: bar.advance(task, steps)
    else:
        done, last_line = 0, time.monotonic()

        def advance(steps: int) -> None:
            nonlocal done, last_line
            done += steps
            if time.monotonic() - last_line >= SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                share = f"{done:,}" if total is None else f"{done:,} of {total:,}"
                print(f"{description}: {share}", file=sys.stderr)

        yield advance
