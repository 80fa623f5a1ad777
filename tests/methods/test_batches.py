"""Batches bound memory, and change no answer."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastwsd
from fastwsd import Disambiguator, Instance
from fastwsd.encoders import make_encoder
from fastwsd.methods import batches

WIDTH = 128


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors") / "vectors.txt"
    table = np.random.default_rng(0).normal(size=(500, WIDTH)).round(3).astype(str)
    path.write_text("".join(f"w{n} {' '.join(row)}\n" for n, row in enumerate(table)))
    return make_encoder(path)


def corpus(n_rows, n_words):
    """Words in random order, of which the first has a tenth of the rows on top of its share."""
    random, instances = np.random.default_rng(1), []
    for row, word in enumerate(random.integers(-n_words // 10, n_words, n_rows).clip(0)):
        sense, others = random.integers(3), random.integers(500, size=6)
        text = f"x{row % 2} " + " ".join(f"w{n}" for n in (*others, *others // 3 * 3 + sense))
        instances.append(Instance(f"x{word}", text, 0, 2, senses=(str(sense),) * (row % 4 == 0)))
    return instances


@given(st.lists(st.integers(0, 9), max_size=60), st.integers(1, 4))
def test_batches_hold_whole_groups_in_order_and_share_the_threads(numbers, threads):
    groups = np.array(numbers, np.int64)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "BATCH_ROWS", 4)
        patch.setattr(batches, "LARGE_ROWS", 8)
        found = list(batches.map_batches(lambda rows, n: (rows, n), groups, threads))
    assert [row for rows, _ in found for row in rows] == np.argsort(groups, stable=True).tolist()
    assert sum(len(set(groups[rows])) for rows, _ in found) == len(set(numbers))
    for rows, share in found:
        assert len(rows) < 4 + np.bincount(groups[rows]).max()
        assert share == threads if len(rows) > 8 else 1 <= share <= threads


@pytest.mark.parametrize("method", ["auto", "grf", "network"])
def test_answers_ignore_the_batches_and_when_features_are_made(method, encoder, monkeypatch):
    class Eager:
        encode = encoder.encode

    instances = corpus(1000, 12)
    old, new = instances[:900], instances[900:]
    monkeypatch.setattr(batches, "BATCH_ROWS", 10**9)
    whole = Disambiguator(Eager(), method).fit(old)
    monkeypatch.setattr(batches, "BATCH_ROWS", 100)
    monkeypatch.setattr(batches, "LARGE_ROWS", 150)
    monkeypatch.setattr("fastwsd.methods.features.ROWS_AT_ONCE", 70)
    parts = Disambiguator(encoder, method, n_jobs=3).fit(old)
    for one, other in (whole.results_, parts.results_), (whole.apply(new), parts.apply(new)):
        np.testing.assert_allclose(one.probabilities, other.probabilities, atol=1e-3)
        np.testing.assert_allclose(one.remoteness, other.remoteness, atol=1e-5)
        np.testing.assert_array_equal(one.vectors, other.vectors)


@pytest.mark.parametrize("method", ["auto", "lp"])
def test_fitting_never_holds_all_the_static_features(method, encoder):
    instances, wsd = corpus(12_000, 100), Disambiguator(encoder, method, n_jobs=1)
    wsd.fit(instances[:500])  # Imports are not the point.
    peaks = []
    for count in (6000, 12_000):
        tracemalloc.start()
        wsd.fit(instances[:count])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 6000 * fastwsd.encode(instances[:1], **encoder.settings).nbytes
