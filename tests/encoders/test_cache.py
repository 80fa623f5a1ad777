import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from fastwsd import Instance, encode
from fastwsd._utils import cache
from fastwsd._utils.cache import Cache
from fastwsd.encoders import TransformerEncoder
from fastwsd.encoders.transformer import batches
from fastwsd.errors import InputError

pytestmark = pytest.mark.usefixtures("empty_cache")

EXACT = {"precision": "float32", "device": "cpu"}
WRITER = """
import sys
from fastwsd._utils.cache import Cache
name, rounds = sys.argv[1].encode(), int(sys.argv[2])
for n in range(rounds):
    Cache().put("vectors", {b"%b %d %d" % (name, n, i): name * 3000 for i in range(50)})
    print(n, flush=True)
"""


def start_writer(name, rounds, prelude=""):
    command = [sys.executable, "-c", prelude + WRITER, name, str(rounds)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def stored(name, n):
    keys = [f"{name} {n} {i}".encode() for i in range(50)]
    return [value for _, value in Cache().get_many(keys)]


def test_only_new_rows_are_encoded(tiny, instances, passes):
    first = encode(instances[:4], tiny, **EXACT)
    passes.clear()
    relabelled = [replace(instance, senses=("x",), id="new") for instance in instances]
    second = encode([*relabelled[::-1], instances[0]], tiny, **EXACT)
    assert len(passes) == len(instances) - 4
    np.testing.assert_array_equal(second[-5:], first[[3, 2, 1, 0, 0]])


def test_a_cached_run_imports_no_model(tiny):
    expected = encode([Instance("a", "a b", 0, 1)], tiny)
    code = (
        "import fastwsd, sys\n"
        f"print(fastwsd.encode([fastwsd.Instance('a', 'a b', 0, 1)], {str(tiny)!r}).tolist())\n"
        "print({'torch', 'transformers', 'tokenizers'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.splitlines() == [str(expected.tolist()), "set()"]


def test_whatever_changes_a_vector_changes_its_key(tiny, make_model):
    row = Instance("b", "a b c d e f g h", 2, 3)
    variants = [
        (row, tiny, {}),
        (replace(row, start=4, end=5), tiny, {}),
        (replace(row, text="z b c d e f g h"), tiny, {}),
        (row, make_model(seed=1), {}),
        (row, tiny, {"layers": [1]}),
        (row, tiny, {"window": 1}),
        (row, tiny, {"precision": "float16"}),
    ]
    vectors = [encode([row], model, **EXACT | options) for row, model, options in variants]
    assert len({vector.tobytes() for vector in vectors}) == len(variants)


@pytest.mark.usefixtures("needs_int8")
def test_auto_shares_vectors_with_the_precision_it_stands_for(tiny, instances, passes, monkeypatch):
    from fastwsd.encoders.transformer import int8, runtime

    fast = encode(instances[:3], tiny, precision="int8")
    passes.clear()
    for _ in range(2):
        encoder = TransformerEncoder(tiny, device="cpu")
        np.testing.assert_array_equal(encoder.encode(instances[:3]), fast)
        assert (encoder.precision_used, encoder.device_used) == ("int8", "cpu")
    assert not passes

    # The same cache on another machine: old and new precisions are not mixed.
    runtime.load.cache_clear()
    monkeypatch.setattr(int8, "is_fast_here", lambda: False)
    expected = encode(instances, tiny, cache=False, **EXACT)
    np.testing.assert_array_equal(encode(instances, tiny, device="cpu"), expected)


def test_an_interrupted_run_resumes(tiny, passes, monkeypatch):
    rows = [Instance("a", f"a {n} " + "filler " * 10, 0, 1) for n in range(40)]
    run = batches.run

    def interrupted(*arguments):
        yield next(run(*arguments))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(batches, "run", interrupted)
        with pytest.raises(KeyboardInterrupt):
            encode(rows, tiny, **EXACT)
    passes.clear()
    resumed = encode(rows, tiny, **EXACT)
    assert 0 < len(passes) < len(rows)
    np.testing.assert_allclose(resumed, encode(rows, tiny, cache=False, **EXACT), atol=1e-6)


def test_turning_it_off(tiny, instances, empty_cache, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("FASTWSD_CACHE_GB", "0")
        encode(instances, tiny)
    assert not empty_cache.exists()
    encode(instances, tiny, cache=False)
    assert cache.usage()["vectors"] == 0


def test_the_command_shows_and_clears_it(tiny, instances, empty_cache, cli):
    encode(instances, tiny)
    (empty_cache / "notes.txt").write_text("mine")
    assert cache.usage()["vectors"] == len(instances) * 48 * 4
    assert str(empty_cache) in cli("cache").out
    assert cli("cache", "--clear").code == 0
    assert [path.name for path in empty_cache.iterdir()] == ["notes.txt"]


def test_it_holds_no_text_and_is_private(tiny):
    encode([Instance("secret", "secret merger plans", 0, 6)], tiny)
    assert b"merger" not in Cache().path.read_bytes()
    assert os.name == "nt" or Cache().path.stat().st_mode & 0o077 == 0


def test_the_least_recently_used_entries_make_room(monkeypatch):
    monkeypatch.setenv("FASTWSD_CACHE_GB", "0.001")
    store = Cache()
    store.put("vectors", {b"used": b"1", b"unused": b"2"})
    for day in range(1, 12):
        monkeypatch.setattr(cache, "_today", lambda day=day: time.time() // 86_400 + day)
        assert store.get(b"used") == b"1"
        store.put("vectors", {b"%d %d" % (day, n): bytes(3000) for n in range(100)})
        assert store.path.stat().st_size <= 1_000_000
    store.put("models", {b"too": bytes(600_000), b"big": bytes(600_000)})
    assert store.get(b"unused") is None
    assert store.get(b"11 99") == bytes(3000)


@pytest.mark.parametrize("size", ["lots", "-1", "nan"])
def test_a_bad_size_is_named(monkeypatch, size):
    monkeypatch.setenv("FASTWSD_CACHE_GB", size)
    with pytest.raises(InputError, match="FASTWSD_CACHE_GB"):
        Cache()


@pytest.mark.parametrize("damage", ["entries", "header", "truncated", "table"])
def test_damage_is_reported_and_repaired(tiny, instances, passes, caplog, damage):
    from fastwsd.encoders.transformer.runtime import load

    expected, path = encode(instances, tiny), Cache().path
    if damage in ("entries", "table"):
        with closing(sqlite3.connect(path)) as database, database:
            wipe = "UPDATE entries SET value = ZEROBLOB(LENGTH(value))"
            database.execute(wipe if damage == "entries" else "ALTER TABLE entries RENAME TO other")
    else:
        whole = path.read_bytes()
        path.write_bytes(b"junk" * 9 + whole[36:] if damage == "header" else whole[:40_000])
    load.cache_clear()
    np.testing.assert_array_equal(encode(instances, tiny), expected)
    assert "damaged" in caplog.text
    passes.clear()
    np.testing.assert_array_equal(encode(instances, tiny), expected)
    assert not passes


ARRAYS = {"bytes": np.arange(7, dtype=np.int8), "floats": np.ones((300, 333), np.float32)}


def test_arrays_are_mapped_aligned_private_and_counted(monkeypatch):
    Cache().put_arrays(b"key", {"layers": [1]}, ARRAYS)
    monkeypatch.setattr(os, "utime", Mock(side_effect=PermissionError))  # as if read-only
    about, found = Cache().get_arrays(b"key")
    assert about == {"layers": [1]}
    np.testing.assert_equal(found, ARRAYS)
    assert not any(array.ctypes.data % 64 or array.flags.writeable for array in found.values())
    [(_, size, path)] = Cache().array_files()
    assert cache.usage()["models"] == size
    assert os.name == "nt" or path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: whole[:-4096],
        lambda whole: bytes(len(whole)),
        lambda whole: whole[:8192] + bytes(4096) + whole[12_288:],
        lambda whole: whole.replace(b"300", b"200"),
    ],
)
def test_damaged_arrays_are_not_used(caplog, damage):
    Cache().put_arrays(b"key", {}, ARRAYS)
    [(_, _, path)] = Cache().array_files()
    path.write_bytes(damage(path.read_bytes()))
    assert Cache().get_arrays(b"key") is None
    assert "damaged" in caplog.text


def test_arrays_and_entries_share_the_limit(monkeypatch):
    monkeypatch.setenv("FASTWSD_CACHE_GB", "0.001")
    store = Cache()
    for key in b"used", b"unused":
        store.put_arrays(key, {}, ARRAYS)
    for *_, path in store.array_files():
        os.utime(path, (0, 0))
    assert store.get_arrays(b"used")
    store.put("vectors", {b"new": bytes(300_000)})
    assert store.get(b"new")
    assert store.get_arrays(b"used")
    assert store.get_arrays(b"unused") is None


def test_an_unusable_folder_costs_only_time(tiny, instances, empty_cache, caplog):
    empty_cache.write_text("a file where the folder should be")
    assert encode(instances, tiny).shape == (len(instances), 48)
    assert caplog.text.count("Going on without the cache") == 1


def test_a_read_only_cache_serves_quietly(monkeypatch, caplog):
    Cache().put("models", {b"key": b"value"})
    connect = sqlite3.connect
    monkeypatch.setattr(cache, "_today", lambda: 0)
    monkeypatch.setattr(sqlite3, "connect", lambda p, **_: connect(f"file:{p}?mode=ro", uri=True))
    assert Cache().get(b"key") == b"value"
    assert not caplog.text


@pytest.mark.skipif(os.name == "nt", reason="needs a limit on file size")
def test_a_full_disk_is_reported_and_loses_nothing():
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))"
    writer = start_writer("a", 5, limit)
    assert "Going on without the cache" in writer.communicate()[1]
    assert writer.returncode == 0
    assert stored("a", 0) == [b"a" * 3000] * 50


def test_concurrent_writers_lose_nothing():
    writers = [start_writer(name, 20) for name in "abc"]
    assert [writer.communicate()[1] for writer in writers] == ["", "", ""]
    for name in "abc":
        assert all(stored(name, n) == [name.encode() * 3000] * 50 for n in range(20))


def test_a_kill_keeps_what_was_finished(caplog):
    for delay, name in enumerate("abcd"):
        writer = start_writer(name, 10**6)
        writer.stdout.readline()
        time.sleep(delay * 0.003)
        writer.kill()
        finished = 1 + len(writer.communicate()[0].split())
        counts = [len(stored(name, n)) for n in range(finished + 1)]
        assert counts[:-1] == [50] * finished
        assert counts[-1] in (0, 50)
    assert not caplog.text
