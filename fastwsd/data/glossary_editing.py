"""Renames, merges, adds and defines senses in a glossary's file, and keeps all else in it."""

from collections.abc import Mapping
from pathlib import Path

from fastwsd.data.editing import open_for_editing
from fastwsd.data.formats.base import Writer
from fastwsd.data.formats.csv import CsvWriter
from fastwsd.data.glossary import DEFINITION_COLUMNS, EXAMPLE_COLUMNS, column_among
from fastwsd.data.instance import SENSE_SEPARATOR, fold, uncapitalise
from fastwsd.data.options import ReadOptions
from fastwsd.data.sheets import Request, Row, Sheet, all_columns, cell


def edited_glossary(
    path: Path,
    options: ReadOptions,
    senses: Mapping[str, Mapping[str, str]],
    renamed: tuple[str, str, str] | None,
) -> tuple[bytes | None, bytes]:
    """The file's content, if it exists, and its content with these words' senses and definitions.

    `renamed` is a word, a sense's old name and its new one.
    """
    writer: Writer
    content, writer, sheets = None, CsvWriter(str(path)), list[Sheet]()
    if path.exists():
        content, writer, sheets = open_for_editing(
            path, Request(str(path), ("word", "sense"), options)
        )
    rows = [dict(row) for sheet in sheets for row in sheet.rows.values()]
    usual = column_among(all_columns(rows), DEFINITION_COLUMNS) or DEFINITION_COLUMNS[0]
    if renamed:
        rename(rows_of(renamed[0], rows), *renamed[1:])
    for word, definitions in senses.items():
        own = rows_of(word, rows)
        for sense, definition in definitions.items():
            if not (listed := [row for row in own if fold(cell(row, "sense")) == fold(sense)]):
                listed = [{"word": own[0]["word"] if own else word, "sense": sense}]
                rows += listed
            for row in listed:
                column = column_among(row, DEFINITION_COLUMNS) or usual
                if cell(row, column) != definition:
                    row[column] = definition
    if not writer.is_edited:  # In a workbook, the other rows stay on their lines.
        rows = [row for row in rows if any(row.values())]
    return content, writer.rewrite(rows, all_columns(rows))


def rows_of(word: str, rows: list[Row]) -> list[Row]:
    """As `Glossary.entries_of` finds them."""
    exact = [row for row in rows if uncapitalise(cell(row, "word")) == uncapitalise(word)]
    return exact or [row for row in rows if fold(cell(row, "word")) == fold(word)]


def rename(rows: list[Row], old: str, new: str) -> None:
    """Where `new` is another sense, it takes over the cells of `old`, whose row is emptied."""
    olds, news = ([row for row in rows if fold(cell(row, "sense")) == fold(s)] for s in (old, new))
    for row in olds:
        if not news or fold(old) == fold(new):
            row["sense"] = new
            continue
        examples = column_among(row, EXAMPLE_COLUMNS)
        for column in row.keys() - {"word", "sense"}:
            separator = f" {SENSE_SEPARATOR} " if column == examples else "; "
            for kept in news:
                if cell(row, column) not in ("", cell(kept, column)):
                    kept[column] = separator.join(
                        filter(None, [cell(kept, column), cell(row, column)])
                    )
        row.update(dict.fromkeys(row, ""))
