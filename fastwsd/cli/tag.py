"""``fastwsd tag``"""

import gc
import os
import sys
from typing import Annotated

import typer

from fastwsd.cli.learning import Device, Precision
from fastwsd.cli.options import Inputs, Output
from fastwsd.errors import InputError


def tag(
    text: Annotated[
        str | None, typer.Argument(help="The text to tag. Default: standard input.")
    ] = None,
    inputs: Inputs = None,
    output: Output = None,
    model: Annotated[
        str, typer.Option(metavar="base|fast|PATH", help="A bundled tagger, or one you trained.")
    ] = "base",
    precision: Precision = None,
    device: Device = None,
) -> None:
    """Give WordNet senses to English text, or to the marked instances of a corpus or table."""
    from itertools import chain, islice

    from fastwsd.labelling.documents import STANDARD_INPUT
    from fastwsd.tagger import Tagger
    from fastwsd.tagger.output import check_destination, write_tagged
    from fastwsd.tagger.sources import read_parts, split_document, tag_parts

    if text is not None and inputs:
        raise InputError("Give either a text or -i FILE, not both.")
    if text is None and not inputs and sys.stdin.isatty():
        raise InputError('There is nothing to tag. Try: fastwsd tag "She sat on the bank."')
    if text and "." in text.strip(". ") and os.path.isfile(text):  # noqa: PTH113 (takes any text)
        raise InputError(f"{text} is a file. To tag what it holds, use: fastwsd tag -i {text}")
    if output:
        check_destination(output, inputs or [])
    parts = read_parts(inputs or [STANDARD_INPUT]) if text is None else split_document("", [text])
    first = list(islice(parts, 1))  # A wrong file is reported before the model loads.
    # Loading makes many lasting objects. Searching them for garbage, also at exit, takes 0.5 s.
    gc.disable()
    try:
        tagger = Tagger.load(model, precision=precision or "auto", device=device or "auto")
        gc.freeze()
    finally:
        gc.enable()
    write_tagged(tag_parts(tagger, chain(first, parts)), output)
