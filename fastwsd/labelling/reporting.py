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
from fastwsd.data.output import check_format
from fastwsd.disambiguator.model import Disambiguator
from fastwsd.labelling.comparing import groups_of
from fastwsd.labelling.entries import describe_words
from fastwsd.labelling.fitting import read_for

PAGE = files(__package__) / "page"
PAGE_SUFFIXES = (".html", ".htm")
REPORT_POLICY = re.compile(rb"""'unsafe-inline'; script-src 'sha256-[\w+/=]+'">\s*<title>""")


def report(
    instances: Any,
    path: StrPath,
    wsd: Disambiguator | None = None,
    *,
    by: str | None = None,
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
    by : str, optional
        A column, as for `fastwsd.compare`. The senses' shares in its groups are drawn.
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
    check_format(path, PAGE_SUFFIXES)
    check_overwrite(path, unless_it_is("report", is_report), force=force)
    wsd, instances = read_for(wsd, instances, senses, encoding, columns)
    words = describe_words(instances, wsd, None if by is None else groups_of(instances, by))
    with atomic_write(path) as file:
        file.write(render(words, Path(path).stem).encode(errors="replace"))


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(REPORT_POLICY.search(file.read(1000)))


def render(words: list[dict[str, Any]] | None, title: str) -> str:
    """Without `words` it is the editable page, which fetches them from its server."""

    def part(name: str) -> str:
        return (PAGE / name).read_text("utf-8")

    # The page's policy lets only the script with this hash run, and lets nothing be fetched
    # but from the editable page's own server.
    last = "editor.js" if words is None else "start.js"
    script = "".join(map(part, ["map.js", "shares.js", "report.js", last]))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    data = json.dumps(words, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return Template(part("report.html")).substitute(
        title=html.escape(title),
        style=part("report.css"),
        script=script,
        editor=part("editor.html") if words is None else "",
        connect="connect-src 'self'; " if words is None else "",
        script_hash=f"sha256-{digest}",
        data=data.replace("<", "\\u003c"),  # Without "<", no text can end the element.
    )
