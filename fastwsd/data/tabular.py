"""Results that are tables: shown as such in a notebook, and handed to pandas."""

import html
from collections.abc import Sequence
from typing import Any

from fastwsd._utils.extras import require
from fastwsd._utils.files import StrPath
from fastwsd.data.output import Output
from fastwsd.data.sheets import Row, all_columns
from fastwsd.data.terminal import show, table_lines

ROWS_SHOWN, CHARACTERS_SHOWN = 50, 400


class Tabular:
    """A subclass defines `to_rows`."""

    def to_rows(self) -> list[Row]:
        """The table, as a dict for each row."""
        raise NotImplementedError

    def to_frame(self) -> Any:
        """The table as a ``pandas.DataFrame``."""
        return require("pandas", "pandas").DataFrame(self.to_rows())

    def _repr_html_(self) -> str:
        return html_table(self.to_rows())


class Summary(Tabular):
    """A table that is worked out from the rows, and holds nothing of a person's."""

    COLUMNS: Sequence[str]

    def __init__(self, rows: list[Row]) -> None:
        self._rows = rows

    def __repr__(self) -> str:
        return "".join(table_lines(self._rows[:ROWS_SHOWN])).rstrip()

    def to_rows(self) -> list[Row]:
        return [dict(row) for row in self._rows]

    @classmethod
    def output(cls, path: StrPath | None, *, force: bool = False) -> Output:
        """The file for such a table, checked before there is one to write."""
        return Output(path, (), "summary", columns=cls.COLUMNS, force=force)

    def write(self, path: StrPath | None = None, *, force: bool = False) -> None:
        """Write a ``.csv``, ``.tsv``, ``.xlsx`` or ``.jsonl`` file, or else to stdout.

        Without `force`, only an unedited table of the same kind is replaced.
        """
        self.output(path, force=force).write_table(self._rows)


def html_table(rows: list[Row]) -> str:
    def line(tag: str, values: Sequence[object]) -> str:
        texts = (html.escape(show(value)[:CHARACTERS_SHOWN]) for value in values)
        cells = (f'<{tag} dir="auto" style="text-align: start">{text}</{tag}>' for text in texts)
        return f"<tr>{''.join(cells)}</tr>"

    columns = all_columns(shown := rows[:ROWS_SHOWN])
    body = "".join(line("td", [row.get(name) for name in columns]) for row in shown)
    more = f"<p>{len(shown)} of {len(rows):,} rows</p>" if len(shown) < len(rows) else ""
    # The classes keep MathJax from reading the text between two dollar signs as a formula.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><thead>{line("th", columns)}</thead>'
        f"<tbody>{body}</tbody></table>{more}"
    )
