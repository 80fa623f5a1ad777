"""A new format, encoder or method takes one file and one line of a registry."""

import json
import sys

import pytest

import fastwsd
from fastwsd.data import formats
from fastwsd.data.formats import registry as format_registry
from fastwsd.data.sheets import Kind
from fastwsd.encoders.registry import ENCODERS
from fastwsd.methods.registry import METHODS

FORMAT = """
from fastwsd.data.formats.base import Writer
from fastwsd.data.sheets import as_text, build_sheet

def read_tildes(source):
    header, *body = (line.rstrip("\\n").split("~") for line in source.lines())
    yield build_sheet(header, 1, enumerate(body, 2), source.request)

class TildeWriter(Writer):
    def header(self, columns, is_ascii):
        return ("~".join(columns) + "\\n").encode()

    def lines(self, rows, columns):
        return [self.header([as_text(row.get(name)) for name in columns], True) for row in rows]
"""
ENCODER = """
import numpy as np
from fastwsd.encoders import Encoder

class Vowels(Encoder):
    settings = {"model": "vowels"}

    def encode(self, instances):
        return np.float32([[one.text.count(vowel) for vowel in "io"] for one in instances])
"""
METHOD = """
import numpy as np
from fastwsd.methods.base import Method

class Centroids(Method):
    def fit(self, X, y, groups):
        self.sums_ = {g: y[groups == g].T @ X[groups == g] for g in set(groups)}
        return self

    def predict_proba(self, X, groups):
        odds = np.exp([self.sums_[g] @ x / 10 for x, g in zip(X, groups)])
        return odds / odds.sum(axis=1, keepdims=True)
"""
ROWS = [("ii", "i"), ("iii", "i"), ("oo", "o"), ("ooo", "o"), ("iiii", ""), ("oooo", "")]


@pytest.fixture
def added(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, code in {"tildes": FORMAT, "vowels": ENCODER, "centroids": METHOD}.items():
        (tmp_path / f"{name}.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path)])
    tildes = format_registry.Format("tildes", Kind.TABLE, (".til",), writer="tildes:TildeWriter")
    monkeypatch.setitem(format_registry.BY_SUFFIX, ".til", tildes)
    monkeypatch.setitem(ENCODERS, "vowels:Vowels", lambda model: model == "vowels")
    monkeypatch.setitem(METHODS, "centroids", "centroids:Centroids")
    format_registry.WRITTEN_SUFFIXES.append(".til")
    yield
    format_registry.WRITTEN_SUFFIXES.remove(".til")
    del sys.modules["vowels"], sys.modules["centroids"]


def test_one_of_each_serves_the_commands(added, cli, tmp_path):
    lines = ["word~text~sense", *(f"bank~bank {text}~{sense}" for text, sense in ROWS)]
    (tmp_path / "in.til").write_text("\n".join(lines) + "\n")
    options = "--model", "vowels", "--method", "centroids", "--save", "my.wsd"
    assert cli("propagate", "in.til", "-o", "out.til", *options).code == 0
    assert [one.row["sense"] for one in fastwsd.read("out.til")] == [*"iiooio"]
    predicted = map(json.loads, cli("predict", "my.wsd", "in.til").out.splitlines())
    assert [row["predicted"] for row in predicted] == [*"iiooio"]
