"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        help="Tables (CSV, TSV, XLSX, JSON Lines), lexical samples, or keys that label them.",
    ),
]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="OUT",
        help="A .csv, .tsv, .xlsx, .jsonl or .key file. Default: a table on a terminal, "
        "JSON Lines in a pipe.",
    ),
]
Inputs = Annotated[
    list[Path] | None,
    typer.Option(
        "--input",
        "-i",
        metavar="FILE...",
        readable=False,  # The command names an unreadable file, and goes on with the rest.
        help="Text files or folders; - is stdin.",
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Do the work on a Dask cluster that you trust."),
]
SensesTable = Annotated[
    Path | None,
    typer.Option(
        "--senses",
        metavar="TABLE",
        help="A table with the columns word and sense. Any other label is refused as a slip.",
    ),
]
