"""Runs an installed fastwsd as a user would, with the bundled files that each command needs."""

import json
import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

COMMAND = Path(sysconfig.get_path("scripts"), "fastwsd")
EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "senses.csv"


def run(*arguments: str | Path) -> list[str]:
    return subprocess.check_output([COMMAND, *arguments], encoding="utf-8").splitlines()


print(*run("info"), sep="\n")

rows = [json.loads(line) for line in run("propagate", EXAMPLE)]
for cue, sense in [("robbed", "money"), ("otter", "river"), ("cursor", "device")]:
    [row] = [row for row in rows if cue in row["text"]]
    assert (row["sense"], row["source"]) == (sense, "propagated"), row

for model in ("base", "fast"):
    words = map(json.loads, run("tag", "She sat on the bank of the river.", "--model", model))
    synsets = {word["text"]: word["synset"] for word in words}
    assert synsets["bank"] == "bank.n.01", synsets

with tempfile.TemporaryDirectory() as folder:
    page = Path(folder, "report.html")
    run("report", EXAMPLE, "-o", page)
    assert "otter" in page.read_text(encoding="utf-8")

rows = [json.loads(line) for line in run("discover", EXAMPLE)]
assert {"bank#1", "bank#2"} <= {row["cluster"] for row in rows}, rows

with tempfile.TemporaryDirectory() as folder:
    table = shutil.copy(EXAMPLE, folder)
    command, quiet = [COMMAND, "label", table, "--browser"], os.environ | {"BROWSER": "true"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", env=quiet) as server:
        address, fetch = server.stdout.readline().strip(), build_opener(ProxyHandler({})).open
        assert b"<script" in fetch(address).read()
        fetch(Request(address, b'{"action": "quit"}', {"Origin": address.partition("/?")[0]}))
    assert server.returncode == 0

print("propagate, tag, report, discover and label --browser work.")
