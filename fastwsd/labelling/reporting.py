"""Writes the report: one HTML file that holds its own data, style and script."""

import base64
import hashlib
import html
import json
import re
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from fastwsd._utils.files import StrPath, atomic_write, check_overwrite, unless_it_is
from fastwsd.corpora.glossaries import open_glossary
from fastwsd.data.options import ReadOptions
from fastwsd.data.output import check_format
from fastwsd.data.reading import read
from fastwsd.disambiguator.model import Disambiguator
from fastwsd.errors import InputError
from fastwsd.labelling.entries import describe_words

PAGE = files(__package__) / "page"
REPORT_POLICY = re.compile(rb"""'unsafe-inline'; script-src 'sha256-[\w+/=]+'">\s*<title>""")


def report(
    instances: Any,
    path: StrPath,
    wsd: Disambiguator | None = None,
    *,
    senses: Any = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    force: bool = False,
) -> None:
    """Write an offline page with each word's map, concordance and rows to check.

    Parameters
    ----------
    instances
        Whatever `fastwsd.read` takes. Rows that hold a prediction are shown with it, and the
        others are predicted from the labels.
    path : path
        An ``.html`` file. It holds the passages, so it is as confidential as they are.
    wsd : Disambiguator, optional
        Its encoder and method are used. It need not be fitted, and is left as it is.
    senses : optional
        A glossary, as for `Disambiguator`. Its definitions are shown too.
    encoding, columns
        As for `fastwsd.read`.
    force : bool
        Replace the file even if it is no earlier report.

    Examples
    --------
    >>> report("examples/senses.csv", "report.html")
    """
    check_format(path, (".html", ".htm"))
    check_overwrite(path, unless_it_is("report", is_report), force=force)
    wsd = wsd or Disambiguator()
    glossary = open_glossary(senses, ReadOptions(encoding, columns, wsd.language)) or wsd.glossary
    instances = read(
        instances, senses=glossary, encoding=encoding, columns=columns, language=wsd.language
    )
    if not instances:
        raise InputError("There are no rows to report on. Name a table of occurrences.")
    words = describe_words(instances, wsd, glossary)
    with atomic_write(path) as file:
        file.write(render(words, Path(path).stem).encode(errors="replace"))


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(REPORT_POLICY.search(file.read(1000)))


def render(words: list[dict[str, Any]], title: str) -> str:
    def part(name: str) -> str:
        return (PAGE / name).read_text("utf-8")

    # The page's policy lets only the script with this hash run, and lets nothing be fetched.
    script = part("map.js") + part("report.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    data = json.dumps(words, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return Template(part("report.html")).substitute(
        title=html.escape(title),
        style=part("report.css"),
        script=script,
        script_hash=f"sha256-{digest}",
        data=data.replace("<", "\\u003c"),  # Without "<", no text can end the element.
    )
