import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from fastwsd.encoders.transformer.adapters import bundled_file
from fastwsd.errors import ModelError
from fastwsd.tagger import Tagger, loading, model_file

TEXTS = [
    "She sat on the bank of the river.",
    "The bank raised its interest rates, and the markets fell. Nobody was surprised.",
    "Geese",
    "He plays the bass in a band that took off last spring.",
    "A light wind blew over the plain.\n\nThe plant closed in March.",
]


def test_a_pickle_is_small_and_the_same_in_another_process(tagger):
    program = (
        "import fastwsd, pickle, sys; "
        "print(pickle.loads(sys.stdin.buffer.read())('Geese')[0].lemma, "
        "pickle.dumps(fastwsd.Tagger.load('fast')).hex())"
    )
    tagger(TEXTS[0])
    sent = pickle.dumps(tagger)
    output = subprocess.check_output([sys.executable, "-c", program], input=sent)
    assert output.decode().split() == ["goose", sent.hex()]
    assert len(sent) < 200


def test_copies_load_the_model_once_and_only_when_used(tagger, monkeypatch):
    loads = []
    monkeypatch.setattr(
        loading, "load_model", lambda name: loads.append(name) or model_file.load_model(name)
    )
    loading._reopen.cache_clear()
    copies = [pickle.loads(pickle.dumps(tagger)) for _ in range(4)]
    assert loads == []
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda copy: copy(TEXTS[0]), copies)) == [tagger(TEXTS[0])] * 4
    assert loads == ["fast"]


def test_a_pickle_finds_its_file_from_anywhere_and_refuses_another(tmp_path, monkeypatch):
    models = bundled_file("base").parent
    monkeypatch.chdir(tmp_path)
    shutil.copy(models / "fast.npz", "mine.npz")
    sent = pickle.dumps(Tagger.load("mine.npz"))
    monkeypatch.chdir(models)
    shutil.copy("base.npz", tmp_path / "mine.npz")
    with pytest.raises(ModelError, match="differs from the one that was pickled"):
        pickle.loads(sent)("Geese")


def test_threads_share_a_tagger(tagger):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(tagger, TEXTS * 8)) == [*map(tagger, TEXTS)] * 8
