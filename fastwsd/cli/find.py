"""``fastwsd find``"""

import logging
import sys
from collections import Counter
from typing import Annotated

import typer

from fastwsd.cli.options import Inputs, Output
from fastwsd.errors import InputError

logger = logging.getLogger(__name__)


def find(
    words: Annotated[
        list[str],
        typer.Argument(metavar="WORD...", help='Words, abbreviations or "quoted phrases".'),
    ],
    inputs: Inputs = None,
    output: Output = None,
) -> None:
    """Collect the occurrences of words in your texts into a table.

    Inflected forms match too (bank: banks, banked; bank.n: the noun's only). An abbreviation
    matches in its own case. Reads text, Markdown, DOCX and JSON Lines, gzipped or not.
    """
    from fastwsd.corpora import check_output, write
    from fastwsd.corpora.writing import FORMATS, check_format
    from fastwsd.labelling.finding import check_not_searched, find

    if not inputs and sys.stdin.isatty():
        raise InputError("There is no text to search. Name files or folders after -i.")
    if output:
        check_format(output, [suffix for suffix in FORMATS if suffix != ".key"])
        check_output(output, [])
        check_not_searched(output, inputs or [])
    errors: list[InputError] = []

    def note(error: InputError) -> None:
        errors.append(error)
        logger.error(f"Error: {error}")

    instances = find(words, inputs or "-", on_error=note)
    if not instances:
        hint = "" if inputs else " To search files, name them after -i."
        raise InputError(f"Nothing was found, so nothing was written.{hint}")
    write(instances, output)
    counts = Counter(instance.word for instance in instances)
    logger.info("Found " + ", ".join(f"{word} ({count:,})" for word, count in counts.items()) + ".")
    if errors:
        raise InputError(f"The table lacks {len(errors):,} unreadable file(s), named above.")
