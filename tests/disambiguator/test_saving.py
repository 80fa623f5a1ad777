import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.svm import LinearSVC

import fastwsd
from fastwsd import Disambiguator
from fastwsd._utils.archive import DISAMBIGUATOR, HEADER, open_model, write_model
from fastwsd.errors import InputError, ModelError


def read_model(path):
    with open_model(path, DISAMBIGUATOR) as content:
        return content


@pytest.fixture
def saved(wsd, corpus, tmp_path):
    wsd.fit(corpus).save(tmp_path / "model.wsd")
    return tmp_path / "model.wsd"


@pytest.mark.parametrize(
    "method",
    [
        "auto",
        "omni",
        "network",
        fastwsd.SmoothedRidge(most_searched=9),
        fastwsd.LGC(alpha=0.9, n_neighbors=np.int64(7)),
    ],
    ids=str,
)
def test_a_loaded_model_gives_the_same_predictions(method, corpus, rows, tmp_path):
    wsd = Disambiguator("topics", method, min_score=0.6, width=24).fit(corpus)
    wsd.save(tmp_path / "model")
    loaded = Disambiguator.load(tmp_path / "model")
    new = corpus + rows("bank", "river", 5, first=40) + rows("bass", "ale", 3) + rows("x", "y", 1)
    assert loaded.apply(new).to_rows() == wsd.apply(new).to_rows()
    assert loaded.suggest(new, 2) == wsd.suggest(new, 2)
    assert set(Disambiguator.load(tmp_path / "model", min_score=1).predict(new)) == {""}
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()


def test_a_model_of_many_words_keeps_its_whitening(rows, tmp_path):
    words = [rows(f"w{n}", f"{topic}{n}", 12, 2) for n in range(60) for topic in "xy"]
    wsd = Disambiguator("topics", width=64).fit(*words)
    wsd.save(tmp_path / "model")
    assert read_model(tmp_path / "model")[1]["method.whitening"].shape == (2, 64, 64)
    new = rows("w3", "x3", 2, first=20) + rows("w4", "y4", 2, first=20)
    assert Disambiguator.load(tmp_path / "model").predict(new) == ["x3", "x3", "y4", "y4"]


def test_a_model_of_the_first_format_still_opens(rows):
    wsd = Disambiguator.load(Path(__file__).with_name("format-1.wsd"))
    results = wsd.apply(rows("bank", "river", 1, first=30) + rows("bank", "money", 1, first=30))
    assert results.guesses == ["river", "money"]
    assert results.scores == pytest.approx([0.7945, 0.9393], abs=0.001)  # as when it was saved


def test_a_model_holds_no_text(saved):
    assert b"bank" in saved.read_bytes()
    assert b"secret" not in saved.read_bytes()


def test_a_foreign_classifier_is_not_saved(corpus, tmp_path):
    with pytest.raises(InputError, match="without pickle"):
        Disambiguator("topics", LinearSVC()).fit(corpus).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_saving_replaces_a_model_and_nothing_else(wsd, saved, tmp_path):
    wsd.save(saved)
    (tmp_path / "labels.csv").write_text("word,text,sense\n")
    with pytest.raises(InputError, match="not overwritten"):
        wsd.save(tmp_path / "labels.csv")
    assert (tmp_path / "labels.csv").read_text() == "word,text,sense\n"


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"word,text\n",
        lambda data: data[: len(data) // 2],
        lambda data: data[:5000] + b"\xff\x00\xff" + data[5003:],
    ],
    ids=["empty", "table", "truncated", "changed"],
)
def test_a_damaged_file_is_refused(damage, saved):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(ModelError, match="damaged"):
        Disambiguator.load(saved)


def test_a_pickled_array_is_refused(saved):
    header, arrays = read_model(saved)
    arrays[HEADER] = np.frombuffer(json.dumps(header | {"version": 2}).encode(), np.uint8)
    with saved.open("wb") as file:
        np.savez(file, **arrays | {"forms": arrays["forms"].astype(object)})
    with pytest.raises(ModelError, match="damaged"):
        Disambiguator.load(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3, "written_by": "9.0"}, r"newer fastwsd \(9.0\)"),
        ({"method": {"name": "os.system"}}, "damaged"),
        ({"encoder": {"model": "topics", "width": 5}}, "5 dimensions"),
    ],
)
def test_a_model_that_cannot_run_says_why(change, message, saved, corpus):
    header, arrays = read_model(saved)
    write_model(saved, DISAMBIGUATOR, header | change, arrays)
    with pytest.raises(ModelError, match=message):
        Disambiguator.load(saved).predict(corpus)
