"""``fastwsd glossary``"""

from pathlib import Path
from typing import Annotated

import typer

from fastwsd.cli import options
from fastwsd.errors import InputError, some


def glossary(
    words: Annotated[
        list[str], typer.Argument(metavar="WORD...", help="Such as bank, or bank.n for the noun.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT", help="A .csv, .tsv, .xlsx or .jsonl file."),
    ] = None,
    force: options.Force = False,
) -> None:
    """Write WordNet's senses of some words as a glossary to edit."""
    from fastwsd.corpora.glossaries import WordNetGlossary
    from fastwsd.data.output import Output, check_format
    from fastwsd.data.output_rows import is_ascii
    from fastwsd.data.terminal import printable

    if output:
        check_format(output, (".csv", ".tsv", ".xlsx", ".jsonl"))
    destination, wordnet = Output(output, (), "glossary", force=force), WordNetGlossary()
    if unknown := [word for word in words if not wordnet.entries_of(word)]:
        raise InputError(f"WordNet lacks {some(unknown)}. Give each word's base form.")
    rows = [row for word in dict.fromkeys(words) for row in wordnet.rows_of(word)]
    if output:
        destination.write_rows(rows, list(rows[0]), is_ascii(rows))
    else:
        lines = (printable("{sense}  {definition}".format_map(row)) + "\n" for row in rows)
        destination.print_rows(rows, lambda _: lines)
