"""Errors that a user can act on. The command line prints them without a traceback."""

from collections.abc import Callable, Sequence
from typing import Any

SHOWN_IN_A_MESSAGE = 5


class FastWSDError(Exception):
    """A failure whose message gives the cause and the next step."""


class InputError(FastWSDError, ValueError):
    """A file, array or option cannot be used as given."""


class OverwriteError(InputError):
    """An existing file was left as it is, since replacing it could lose someone's work."""


class ModelError(FastWSDError, OSError):
    """An encoder or a saved model cannot be fetched, opened or run."""


def some(items: Sequence[Any], separator: str = ", ", show: Callable[[Any], str] = str) -> str:
    """The first few of `items`, and how many more there are."""
    shown = [show(item) for item in items[:SHOWN_IN_A_MESSAGE]]
    more = len(items) - len(shown)
    return separator.join([*shown, f"and {more:,} more"] if more else shown)
