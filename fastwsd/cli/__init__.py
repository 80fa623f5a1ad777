"""The ``fastwsd`` command: a thin file per subcommand, which imports what it needs when it runs."""

import atexit
import gc
import glob
import io
import logging
import os
import sys
from collections import deque
from collections.abc import Callable
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from fastwsd import __version__
from fastwsd.errors import FastWSDError

CLOSED_PIPE = 141  # the status that a shell gives `cat` in `cat | head`
# In the order of the help. `fastwsd/cli/NAME.py` defines NAME: a function, or a Typer group.
COMMANDS = [
    "propagate",
    "predict",
    "find",
    "glossary",
    "discover",
    "suggest",
    "label",
    "report",
    "compare",
    "examples",
    "tag",
    "score",
    "experiment",
    "train",
    "download",
    "cache",
    "info",
]


def show_version(wanted: bool) -> None:
    if wanted:
        print(f"fastwsd {__version__}")
        raise typer.Exit


def program(
    version: Annotated[
        bool, typer.Option("--version", callback=show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Fast word sense disambiguation from a handful of labels."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=program,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,  # Rich would double the start-up time and eat [[marks]].
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in COMMANDS:
        command = getattr(import_module(f"fastwsd.cli.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for a terminal that lacks some characters
    gc.set_threshold(100_000)  # A table is many objects and few cycles.
    atexit.register(gc.freeze)  # The last search for garbage would take 0.4 s with torch loaded.
    logger = logging.getLogger("fastwsd")
    logger.handlers = [handler := logging.StreamHandler()]
    logger.setLevel(logging.INFO)
    handler.addFilter(once_each())
    if arguments is None:
        arguments = expand_wildcards(sys.argv[1:]) if os.name == "nt" else sys.argv[1:]
    try:
        run(arguments)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit.
        raise SystemExit(CLOSED_PIPE) from None
    except FastWSDError as error:
        fail(str(error))
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    except MemoryError:
        fail("Out of memory. Close other programs, or run fewer words at a time.")


def run(arguments: list[str]) -> None:
    try:
        build_app()(spread_inputs(arguments), prog_name="fastwsd")
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # Typer would call it a failure.
            raise stop.__context__ from None
        sys.stdout.flush()
        raise


def once_each() -> Callable[[logging.LogRecord], bool]:
    """A filter for the warnings that each partition of a stream would repeat."""
    recent: deque[str] = deque(maxlen=100)

    def is_news(record: logging.LogRecord) -> bool:
        if record.levelno == logging.WARNING:
            if record.getMessage() in recent:
                return False
            recent.append(record.getMessage())
        return True

    return is_news


def expand_wildcards(arguments: list[str]) -> list[str]:
    """Windows' shells leave ``*.txt`` to the program."""
    return [
        name
        for argument in arguments
        for name in ("*" in argument and sorted(glob.glob(argument))) or [argument]  # noqa: PTH207
    ]


def spread_inputs(arguments: list[str]) -> list[str]:
    """Turn ``-i a b`` into ``-i a -i b``, since Typer gives an option one value only."""
    spread: list[str] = []
    for argument in arguments:
        is_value = argument == "-" or not argument.startswith("-")
        if is_value and spread[-2:-1] in (["-i"], ["--input"]):
            spread.append("-i")
        spread.append(argument)
    return spread


def fail(message: str) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    raise SystemExit(1)
