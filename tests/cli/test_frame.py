import json
import os
import subprocess
import sys

import pytest

import fastwsd
from fastwsd import _ext
from fastwsd.cli import COMMANDS, expand_wildcards, spread_inputs


@pytest.fixture
def keys(tmp_path):
    (tmp_path / "gold.key").write_text("art.n 1 a\nart.n 2 b\nplay.v 1 a\n")
    (tmp_path / "answers.key").write_text("art.n 1 a\nart.n 2 a\n")
    return tmp_path / "gold.key", tmp_path / "answers.key"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "fastwsd", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "scipy", "sklearn", "torch", "transformers", "lxml", "rich"}
    assert all(name in run.stdout for name in COMMANDS)


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        (fastwsd.FastWSDError("Do this."), 1, "Error: Do this.\n"),
        (PermissionError(13, "Permission denied", "a.csv"), 1, "Error: a.csv: Permission denied"),
        (MemoryError(), 1, "Error: Out of memory"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_failures_are_one_line(cli, keys, monkeypatch, error, code, message):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr("fastwsd.corpora.scoring.score", fail)
    outcome = cli("score", *keys)
    assert (outcome.code, outcome.out) == (code, "")
    assert outcome.err.startswith(message)
    assert outcome.err.count("\n") == bool(message)


@pytest.mark.parametrize("arguments", ["score gold.key answers.key", "cache", "--version", "-h"])
def test_a_closed_pipe_ends_quietly(keys, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "fastwsd", *arguments.split()]
    run = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, cwd=keys[0].parent)
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, b"")


def test_one_input_option_takes_several_files():
    spread = spread_inputs(["find", "a", "-i", "x", "-", "z", "-o", "out", "b"])
    assert " ".join(spread) == "find a -i x -i - -i z -o out b"


def test_wildcards_are_expanded_where_they_match(keys, monkeypatch):
    monkeypatch.chdir(keys[0].parent)
    assert expand_wildcards(["2 * 3", "*.key", "-o"]) == ["2 * 3", "answers.key", "gold.key", "-o"]


def test_score(cli, keys, monkeypatch):
    figures = json.loads(cli("score", *keys).out)
    assert (figures["precision"], figures["recall"], figures["f1"]) == (50, 33.3, 40)
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert cli("score", *keys, "--by", "word").out.splitlines() == [
        "word      f1  precision  recall  correct  attempted  total",
        "art.n   50.0       50.0    50.0      1.0        2.0      2",
        "play.v   0.0        0.0     0.0      0.0        0.0      1",
        "(all)   40.0       50.0    33.3      1.0        2.0      3",
    ]


def test_info(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("FASTWSD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("FASTWSD_DATA", str(tmp_path / "corpora"))
    shown = cli("info").out
    for fact in (fastwsd.__version__, _ext.PATH, tmp_path / "cache", tmp_path / "corpora"):
        assert str(fact) in shown
