"""Errors that a user can act on. The command line prints them without a traceback."""


class FastWSDError(Exception):
    """A failure whose message gives the cause and the next step."""


class InputError(FastWSDError, ValueError):
    """A file, array or option cannot be used as given."""


class ModelError(FastWSDError, OSError):
    """An encoder or a saved model cannot be fetched, opened or run."""
