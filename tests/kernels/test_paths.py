"""Each instruction set is tested as itself, and a kernel module loads only when it is used."""

import os
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from fastwsd import GRF, _ext, kneighbors, pairwise_distances

X = np.eye(4)


def fit():
    GRF(affinity="precomputed").fit(1 - X, [0, 1, -1, -1])


@pytest.mark.parametrize(
    ("module", "function", "call"),
    [
        ("pairwise", "distances", lambda: pairwise_distances(X)),
        ("neighbors", "search", lambda: kneighbors(X, 1)),
        ("propagation", "inspect", fit),
        ("propagation", "solve", fit),
        ("propagation", "decide", fit),
    ],
)
def test_public_calls_reach_the_build_under_test(each_path, monkeypatch, module, function, call):
    build = _ext.load(module, each_path)
    spy = Mock(wraps=getattr(build, function))
    monkeypatch.setattr(build, function, spy)
    call()
    assert spy.called


def test_no_caller_binds_a_build_at_import():
    """It would keep the default build, whichever one `each_path` chose."""
    binding = re.compile(rf"_ext import [\w, ]*\b({'|'.join(_ext.MODULES)})\b")
    own = Path(_ext.__file__)
    sources = [file for file in own.parents[1].rglob("*.py") if file != own]
    assert not [file for file in sources if binding.search(file.read_text("utf-8"))]


def search_on(wanted):
    """Prints the chosen path, the search's own word for it, and the kernel modules loaded."""
    code = """
import sys
from fastwsd import _ext, kneighbors
kneighbors([[0], [1]], 1)
loaded = [name for name in _ext.MODULES if f"fastwsd._ext.{name}_{_ext.PATH}" in sys.modules]
print(_ext.PATH, _ext.neighbors.PATH, *loaded)
"""
    environment = os.environ | {"FASTWSD_SIMD": wanted}
    return subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )


def test_the_environment_forces_a_path_and_only_one_module_loads():
    paths = _ext.available_paths()
    assert search_on("").stdout.split() == [paths[0], paths[0], "neighbors"]
    assert search_on(paths[-1]).stdout.split() == [paths[-1], paths[-1], "neighbors"]
    assert f"choose from {paths[0]}" in search_on("mmx").stderr


@pytest.mark.usefixtures("each_path")
@pytest.mark.parametrize(
    "rows", [np.ones((4, 8)), np.ones((8, 4), np.float32).T, np.ones(4, np.float32)]
)
def test_a_kernel_refuses_an_array_of_the_wrong_type_or_layout(rows):
    with pytest.raises(ValueError, match=r"dtype mismatch|contiguous|number of dimensions"):
        _ext.encoder.rotate_rows(rows)
