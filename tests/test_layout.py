"""The source keeps to the map in CONTRIBUTING.md."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def imported(source):
    for node in ast.walk(ast.parse(source.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_up_the_map():
    table = (ROOT / "CONTRIBUTING.md").read_text("utf-8").split("| Where |")[1].split("\n\n")[0]
    rows = re.findall(r"^\| (.+?) \|", table, re.MULTILINE)
    level = {name: n for n, row in enumerate(rows) for name in re.findall(r"`(\w+)`", row)}
    level |= {"__version__": -1, "__init__": len(rows), "__main__": len(rows)}
    wrong = [
        (source, name)
        for source in (ROOT / "fastwsd").rglob("*.py")
        for own in [level[source.relative_to(ROOT).parts[1].removesuffix(".py")]]
        for name in imported(source)
        if name.startswith("fastwsd.") and level[name.split(".")[1]] > own
    ]
    assert not wrong
