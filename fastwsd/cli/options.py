"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fastwsd.errors import InputError

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        help="Tables (CSV, TSV, XLSX, JSON Lines), lexical samples, or keys that label them.",
    ),
]
OutputOption = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="OUT",
        help="A .csv, .tsv, .xlsx, .jsonl or .key file. Default: a table on a terminal, "
        "JSON Lines in a pipe.",
    ),
]
TableOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="OUT", help="A .csv, .tsv, .xlsx or .jsonl file."),
]
BY = typer.Option(
    "--by",
    metavar="COLUMN",
    help="The column whose values are compared, such as a year; also the file or folder that "
    "find recorded.",
)
InputsOption = Annotated[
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
        metavar="TABLE|wordnet",
        help="A glossary: word, sense, and optionally definition and examples, which count as "
        "evidence. A label that it lacks is refused as a slip.",
    ),
]
Force = Annotated[
    bool, typer.Option("--force", help="Replace the output even if work in it is lost.")
]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Of files that are not UTF-8, such as cp1250 or gbk."),
]
Column = Annotated[
    list[str] | None,
    typer.Option(
        metavar="OURS=THEIRS",
        help="Read your column as word, text, sense, id, pos, span, start, end, byte_start, "
        "byte_end, definition or examples. Repeat it for each.",
    ),
]
Language = Annotated[
    str | None,
    typer.Option(metavar="CODE", help="Of the text, such as de. By default it is identified."),
]
Form = Annotated[
    list[str] | None,
    typer.Option(
        metavar="WORD=FORM,...", help="Also find these forms of the word; a final * is any ending."
    ),
]
Exclude = Annotated[
    list[str] | None,
    typer.Option(metavar="FORM,...", help="Find nothing within these forms or phrases."),
]


def forms(form: list[str] | None) -> dict[str, list[str]]:
    added: dict[str, list[str]] = {}
    for pair in form or ():
        word, _, listed = pair.partition("=")
        if not listed:
            raise InputError(f"Cannot follow --form {pair}. Write --form flor=flores.")
        added.setdefault(word, []).extend(listed.split(","))
    return added


def excluded(exclude: list[str] | None) -> list[str]:
    return [form for listed in exclude or () for form in listed.split(",")]


def reading(encoding: str | None, column: list[str] | None) -> dict[str, Any]:
    """The options as `fastwsd.read` takes them."""
    columns: dict[str, str] = {}
    for pair in column or ():
        ours, _, theirs = pair.partition("=")
        if not theirs or columns.setdefault(ours, theirs) != theirs:
            raise InputError(
                f"Cannot follow --column {pair}. Give each of our names once, and then yours, as "
                "in --column text=sentence."
            )
    return {"encoding": encoding, "columns": columns}
