"""Reads single keys from the terminal."""

import codecs
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

ESCAPE = "\x1b"
END_OF_INPUT = "\x04"  # Ctrl-D
ENTER = ("\r", "\n")
BACKSPACE = ("\x7f", "\b")
# An arrow or function key arrives as several characters, none of which is an answer.
KEY = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1bO.|\x1b.|.", re.DOTALL)


@contextmanager
def keyboard() -> Iterator[Iterator[str]]:
    """Yield the keys as they are pressed, unechoed. What was typed beforehand is dropped."""
    if sys.platform == "win32":
        import typer

        yield (typer.getchar() for _ in count())
        return

    import termios
    import tty

    terminal = sys.stdin.fileno()
    settings = termios.tcgetattr(terminal)
    bursts = iter(lambda: os.read(terminal, 1024), b"")
    texts = codecs.iterdecode(bursts, sys.stdin.encoding, errors="ignore")
    try:
        tty.setcbreak(terminal)
        yield (key for text in texts for key in KEY.findall(text))
    finally:
        termios.tcsetattr(terminal, termios.TCSAFLUSH, settings)
