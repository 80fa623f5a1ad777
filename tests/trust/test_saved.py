"""The files in saved/ were written by the first release of each format. Never write them again."""

import json
import pickle
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from fastwsd import Disambiguator, Tagger, read
from fastwsd._utils.archive import HEADER
from fastwsd.encoders import make_encoder
from fastwsd.encoders.transformer.adapters import bundled_file
from fastwsd.errors import InputError, ModelError
from fastwsd.evaluation.config import Setting
from fastwsd.evaluation.outcomes import Outcome, resume_experiment
from fastwsd.tagger import model_file
from fastwsd.word_networks import WordNetworks

SAVED = Path(__file__).with_name("saved")
ROWS = read({"word": "bank", "text": text} for text in ("mud bank boat", "loan bank rate"))


def scores(predictions):
    return {one.sense: one.score for one in predictions}


def disambiguate(path):
    return scores(Disambiguator.load(path, n_jobs=1).apply(ROWS).predictions)


def ask_networks(path):
    return scores(WordNetworks.load(path).predict(ROWS))


def encode(path):
    return make_encoder(path, n_jobs=1).encode(ROWS).ravel().tolist()


def tag(path):
    tagger = Tagger.load(path, precision="float32", n_jobs=1)
    return tagger("Geese nest on the muddy bank. The bank raised its rates.")


def resume(path):
    return resume_experiment(path, {"seed": 0})[1]


SETTING = Setting("toy", "lgc", "cues", "word", "cosine", 15, 0.25)
VECTORS = [0.3917, 0.6993, -0.5979, 0.3301, 0.7291, -0.5995]
RECORDED = {
    "graph-1.wsd": (disambiguate, pytest.approx({"river": 0.9988, "money": 0.9988}, abs=2e-4)),
    "network-1.wsd": (disambiguate, pytest.approx({"river": 0.718, "money": 0.7546}, abs=2e-4)),
    "networks-1.wsd": (ask_networks, pytest.approx({"river": 0.7189, "money": 0.7555}, abs=2e-4)),
    "lstm-1.safetensors": (encode, pytest.approx(VECTORS, abs=2e-4)),
    "journal-1.jsonl": (resume, {SETTING: Outcome("int8", [[12, 7], [11, 8]], [30, 29])}),
}
# These hold the same models in the second version of the format.
RECORDED |= {
    "graph-2.wsd": RECORDED["graph-1.wsd"],
    "networks-2.wsd": RECORDED["networks-1.wsd"],
    "lstm-2.npz": RECORDED["lstm-1.safetensors"],
}


@pytest.fixture
def edited(tmp_path):
    """A saved archive with other values in its header or arrays, under true checksums."""

    def edit(name, header=(), header_name=HEADER, **changes):
        arrays = dict(np.load(SAVED / name))
        header = json.loads(arrays[header_name].tobytes()) | dict(header)
        arrays[header_name] = np.frombuffer(json.dumps(header).encode(), np.uint8)
        with (tmp_path / name).open("wb") as file:
            np.savez(file, **arrays | {key: change(arrays[key]) for key, change in changes.items()})
        return tmp_path / name

    return edit


@pytest.mark.parametrize("name", RECORDED)
def test_a_stored_file_gives_its_recorded_answers(name, tmp_path):
    use, answers = RECORDED[name]
    assert use(Path(shutil.copy(SAVED / name, tmp_path))) == answers


@pytest.mark.parametrize("name", RECORDED)
def test_a_changed_byte_never_changes_an_answer(name, tmp_path):
    use, whole, path = RECORDED[name][0], (SAVED / name).read_bytes(), tmp_path / name
    path.write_bytes(whole)
    expected, refused, random = use(path), 0, np.random.default_rng(0)
    for place in random.choice(len(whole) - 1, 120, replace=False):
        data = bytearray(whole)
        data[place] ^= 1 << random.integers(8)
        path.write_bytes(data)
        refused += 1
        with suppress(InputError, ModelError):
            assert use(path) == expected
            refused -= 1
    assert refused > 60


def test_a_stored_model_of_the_base_encoder_gives_its_recorded_answers():
    found = Disambiguator.load(SAVED / "base-2.wsd").apply(read(SAVED / "output-1.csv")[6:])
    assert found.guesses == ["money", "river", "money", "river"]
    assert found.scores == pytest.approx([0.895, 0.922, 0.853, 0.856], abs=0.03)


@pytest.mark.parametrize("name", ["tagger-1.npz", "tagger-2.npz"])
def test_a_stored_tagger_gives_its_recorded_answers(name):
    words = tag(SAVED / name)
    recorded = {"goose%1:03:01::": 0.9972, "bank%1:03:01::": 0.9485, "bank%1:03:02::": 0.8712}
    assert scores(words) == pytest.approx(recorded, abs=0.002)
    assert (words[1].synset, words[1].synonyms, words[1].hypernym) == (
        "bank.n.01",
        ("shore",),
        "land",
    )


def test_a_copy_of_a_bundled_tagger_passes_every_check(tmp_path):
    copy = shutil.copy(bundled_file("fast"), tmp_path)
    assert model_file.load_model(copy).digest() == model_file.load_model("fast").digest()


@pytest.mark.parametrize(
    ("array", "change"),
    [
        ("lexicon/form_readings", lambda a: a + 99),
        ("lexicon/hypernyms", lambda a: a - 99),
        ("lexicon/sense_counts", np.zeros_like),
        ("lexicon/keys", np.flip),
        ("sense_levels", lambda a: a[1:]),
        ("head/scale", lambda a: a * np.nan),
        ("head/shapes", lambda a: a[1:]),
    ],
)
def test_an_impossible_tagger_is_refused(array, change, edited):
    with pytest.raises(ModelError, match="damaged"):
        tag(edited("tagger-1.npz", header_name="about", **{array: change}))


def test_a_tagger_fetches_no_model_of_its_own_choice(edited):
    about = {"encoder": {"model": "a/b", "revision": "c", "layers": [1]}}
    with pytest.raises(ModelError, match="fastwsd download a/b --revision c"):
        model_file.load_model(edited("tagger-1.npz", about, "about"))


def test_members_hidden_in_the_directory_are_noticed(tmp_path):
    data = bytearray((SAVED / "graph-1.wsd").read_bytes())
    last = data.rindex(b"PK\1\2")
    data[data.rindex(b"PK\1\2", 0, last) + 32] = data.rindex(b"PK\5\6") - last  # a comment's length
    (tmp_path / "a").write_bytes(data)
    with pytest.raises(ModelError, match="unexpected directory"):
        disambiguate(tmp_path / "a")


@pytest.mark.parametrize(
    ("name", "array", "change"),
    [
        ("graph-1.wsd", "groups", lambda a: a + 1),
        ("graph-1.wsd", "groups", lambda a: a - 1),
        ("graph-1.wsd", "groups", lambda a: a[1:]),
        ("graph-1.wsd", "forms", lambda a: a + 10**9),
        ("graph-1.wsd", "labels", np.zeros_like),
        ("graph-1.wsd", "vectors", lambda a: a * np.nan),
        ("graph-1.wsd", "vectors", lambda a: a.astype(">f4")),
        ("graph-1.wsd", "log_odds", lambda a: a + 255),
        ("graph-1.wsd", "usual_distance", lambda a: a * 1e-30),
        ("networks-1.wsd", "hidden", np.ravel),
        ("networks-1.wsd", "outputs", np.zeros_like),
    ],
)
def test_impossible_arrays_are_refused(name, array, change, edited):
    with pytest.raises(ModelError, match=f"damaged.*unexpected {array}"):
        RECORDED[name][0](edited(name, **{array: change}))


@pytest.mark.parametrize(
    "header",
    [
        {"senses": {"bank": ["money"]}},
        {"senses": {"bank": ["money", "\ud800"]}},
        {"forms": [["bass", "bank"]]},
        {"min_score": "high"},
        {"method": {"name": "lgc", "parameters": {"n_steps": 10**15}}},
        {"method": {"name": "lgc", "parameters": {"metric": []}}},
        {"encoder": {"model": "cues", "vectors": __file__}},
        {"encoder": {"model": __file__}},
        {"encoder": {"model": "cues", "device": "cuda"}},
    ],
)
def test_an_impossible_header_is_refused(header, edited):
    with pytest.raises(ModelError, match="damaged"):
        disambiguate(edited("graph-1.wsd", header))


@pytest.mark.parametrize("pos", [False, True])
def test_a_saved_file_fetches_no_model_of_its_own_choice(pos, edited, monkeypatch):
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: pytest.fail("fetch"))
    path = edited("graph-1.wsd", {"encoder": {"model": "a/b", "revision": "c", "pos": pos}})
    with pytest.raises(ModelError, match="fastwsd download a/b --revision c"):
        disambiguate(path)


@pytest.mark.parametrize("name", ["networks-1.wsd", "lstm-1.safetensors", "journal-1.jsonl"])
def test_a_newer_file_asks_for_an_upgrade(name, edited, tmp_path):
    data = (SAVED / name).read_bytes()
    (tmp_path / name).write_bytes(data.replace(b'n":"1"', b'n":"3"').replace(b'n": 1', b'n": 3'))
    path = edited(name, {"version": 3}) if name.endswith(".wsd") else tmp_path / name
    with pytest.raises((InputError, ModelError), match=r"newer fastwsd.*Upgrade"):
        RECORDED[name][0](path)


@pytest.mark.parametrize(
    ("name", "use", "advice"),
    [
        ("networks-1.wsd", disambiguate, "WordNetworks.load"),
        ("graph-1.wsd", ask_networks, "Disambiguator.load"),
        ("graph-1.wsd", Tagger.load, "Disambiguator.load"),
        ("tagger-1.npz", disambiguate, "Tagger.load"),
        ("graph-1.wsd", encode, "Disambiguator.load"),
        ("lstm-1.safetensors", disambiguate, "propagate --model"),
    ],
)
def test_a_file_of_another_kind_says_what_it_is(name, use, advice):
    with pytest.raises(ModelError, match=advice):
        use(SAVED / name)


def test_an_lstm_is_pickled_as_its_path():
    data = pickle.dumps(make_encoder(SAVED / "lstm-1.safetensors"))
    assert b"torch" not in data
    assert pickle.loads(data).encode(ROWS).ravel() == pytest.approx(VECTORS, abs=2e-4)
