"""``fastwsd glossary``"""

from typing import Annotated

import typer

from fastwsd.cli import options
from fastwsd.errors import InputError, some


def glossary(
    words: Annotated[
        list[str], typer.Argument(metavar="WORD...", help="Such as bank, or bank.n for the noun.")
    ],
    output: options.TableOption = None,
    force: options.Force = False,
) -> None:
    """Write WordNet's senses of some words as a glossary to edit."""
    from fastwsd.corpora.glossaries import WordNetGlossary
    from fastwsd.data.output import Output
    from fastwsd.data.terminal import printable

    destination, wordnet = Output(output, (), "glossary", force=force), WordNetGlossary()
    if unknown := [word for word in words if not wordnet.entries_of(word)]:
        raise InputError(f"WordNet lacks {some(unknown)}. Give each word's base form.")
    rows = [row for word in dict.fromkeys(words) for row in wordnet.rows_of(word)]
    lines = (printable("{sense}  {definition}".format_map(row)) + "\n" for row in rows)
    destination.write_table(rows, lambda _: lines)
