import bz2
import json

import numpy as np
import pytest

import fastwsd
from fastwsd.encoders.training.text import token_file
from fastwsd.encoders.vector_files import WordVectors
from fastwsd.errors import InputError, ModelError

PAGE = "<page><title>T</title><ns>{}</ns><id>1</id><revision><text>{}</text></revision></page>"
DUMP = '<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.10/">{}</mediawiki>'.format(
    PAGE.format(0, "The '''bank''' of a [[Stream|river]]{{cite|x}}")
    + PAGE.format(0, "#REDIRECT [[Bank]]")
    + PAGE.format(1, "Talk")
)


@pytest.fixture(scope="module")
def lstm(plain_text, tmp_path_factory):
    from fastwsd.encoders.training.lstm import train_lstm

    path = tmp_path_factory.mktemp("lstm") / "context.lstm"
    losses = train_lstm([plain_text], path, dimensions=16, epochs=8, n_jobs=1)
    # Guessing among 13 words costs ln 13, and knowing the topic about ln 7. Less would be a leak.
    assert 1.7 < losses[-1] < 2.3 < losses[0]
    return path


def tokens_of(path, limit=None):
    with token_file([path], path.parent / "out.bin", limit) as text:
        return text.read_text().split()


def test_a_wikipedia_dump_gives_its_articles_prose(tmp_path):
    pytest.importorskip("gensim")
    (dump := tmp_path / "wiki.xml.bz2").write_bytes(bz2.compress(DUMP.encode()))
    assert tokens_of(dump) == ["the", "bank", "of", "a", "river"]
    assert tokens_of(dump, 2) == ["the", "bank"]
    dump.write_bytes(bz2.compress(DUMP[:-30].encode()))
    with pytest.raises(InputError, match="not a whole Wikipedia dump"):
        tokens_of(dump)
    assert list(tmp_path.iterdir()) == [dump]


def test_no_word_is_cut_between_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr("fastwsd._utils.decoding.BLOCK_BYTES", 64)
    (text := tmp_path / "a.txt").write_text("Riverside\n" * 30 + "riverside " * 30)
    assert tokens_of(text) == ["riverside"] * 60


@pytest.mark.parametrize(
    ("architecture", "name"), [("cbow", "v.vec"), ("skip-gram", "v.bin"), ("fasttext", "v.bin")]
)
def test_trained_vectors_know_topics(cli, plain_text, tmp_path, architecture, name):
    pytest.importorskip("gensim")
    options = ["--architecture", architecture, "--dimensions", 10, "--epochs", 20, "--jobs", 1]
    assert cli("train", "vectors", plain_text, "-o", tmp_path / name, *options).code == 0
    vectors = WordVectors(tmp_path / name).look_up(["mud", "fish", "loan", "muddy"])
    distances = fastwsd.pairwise_distances(vectors)[0]
    assert vectors.shape == (4, 10)
    assert distances[1] < distances[2] / 2
    assert vectors[3].any() == (architecture == "fasttext")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["vectors", "a.txt", "-o", "a.txt"], "was not overwritten"),
        (["vectors", "a.txt", "-o", "a.txt", "--force"], "one of the texts"),
        (["vectors", "a.txt", "-o", "notes.txt"], "was not overwritten"),
        (["lstm", "a.txt", "-o", "notes.txt"], "was not overwritten"),
        (["vectors", "a.txt", "-o", "v.model"], "End its name"),
        (["vectors", "a.txt", "-o", "v.bin"], "No word occurs 5 times"),
        (["vectors", "b.txt", "-o", "v.bin"], "no file or folder"),
        (["lstm", "a.txt", "-o", "v.bin"], "Give more text"),
    ],
)
def test_bad_training_input_writes_nothing(cli, tmp_path, monkeypatch, arguments, cause):
    pytest.importorskip("gensim")
    monkeypatch.chdir(tmp_path)
    files = {"a.txt": "a few words", "notes.txt": "mine"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    outcome = cli("train", *arguments)
    assert outcome.code == 1
    assert cause in outcome.err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_the_lstm_reads_both_sides_but_not_the_target(lstm, marked):
    texts = ["mud [[bank]] fish", "mud [[loan]] fish", "cash [[bank]] fish", "mud [[bank]] cash"]
    X = fastwsd.encode([marked(text) for text in [*texts, "mud " * 50 + "[[bank]]"]], lstm)
    assert [np.allclose(X[0], row, atol=1e-5) for row in X[1:4]] == [True, False, False]
    np.testing.assert_allclose(fastwsd.encode([marked(texts[0])], lstm), X[:1], atol=1e-5)


def test_a_cut_lstm_file_is_refused(lstm, tmp_path):
    (cut := tmp_path / "cut.lstm").write_bytes(lstm.read_bytes()[:-50])
    with pytest.raises(ModelError, match="cut short"):
        fastwsd.encode([], cut)


@pytest.mark.parametrize("method", ["lp", "network"])
@pytest.mark.parametrize("model", ["cues", "vector_file", "lstm"])
def test_propagate_save_and_predict(cli, request, sentences, tmp_path, model, method):
    model = model if model == "cues" else request.getfixturevalue(model)
    rows = [f"bank,{text},{sense * (n < 30)}" for n, (sense, text) in enumerate(sentences)]
    (table := tmp_path / "all.csv").write_text("\n".join(["word,text,sense", *rows[:50]]))
    (new := tmp_path / "new.csv").write_text("\n".join(["word,text,sense", *rows[50:]]))
    saved = tmp_path / "model.wsd"
    first = cli("propagate", table, "--model", model, "--method", method, "--save", saved)
    lines = (first.out + cli("predict", saved, new).out).splitlines()
    assert [json.loads(line)["sense"] for line in lines] == [sense for sense, _ in sentences]


def test_a_compressed_text_is_no_dump(tmp_path):
    (path := tmp_path / "a.txt.bz2").write_bytes(bz2.compress(b"A few words"))
    with token_file([path], tmp_path / "out.bin", None) as text:
        assert text.read_text().split() == ["a", "few", "words"]
