import json
import re
import shutil
from functools import partial

import numpy as np
import pytest

from fastwsd._utils.archive import FORMAT_VERSION
from fastwsd.corpora.all_words import read_sentences
from fastwsd.corpora.wordnet import WordNet
from fastwsd.data.sentences import NO_SENSE, Token, build_sentence
from fastwsd.encoders.threads import torch_threads
from fastwsd.errors import ModelError
from fastwsd.tagger import Tagger, model_file
from fastwsd.tagger.batch import NO_READING, SpanBatch
from fastwsd.tagger.lexicon import Lexicon
from fastwsd.tagger.recipe import Recipe
from fastwsd.tagger.training import train, uses
from fastwsd.tagger.training.examples import UNKNOWN, ExampleMaker
from fastwsd.tagger.training.glosses import Glosses
from fastwsd.tagger.training.material import Material
from fastwsd.tagger.training.reranker import tally
from fastwsd.tagger.training.train import train_tagger

SHORE, FIRM, PAY_IN = "bank%1:03:01::", "bank%1:03:02::", "bank%2:03:01::"
SENTENCES = [
    f"Geese/goose%1:03:01:: nest/X on/ADP the/DET muddy/X bank/{SHORE} ./.",
    f"The/DET bank/{FIRM} raised/X its/PRON interest/X rates/X ./.",
    f"We/PRON will/VERB bank/{PAY_IN} the/DET cheque/X ./.",
]


@pytest.fixture(scope="module")
def one_thread():
    """On a busy machine, a team of threads spends toy batches waiting for each other."""
    with torch_threads(1):
        yield


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, write_unified):
    """Each sentence is a document of its own."""
    folder = tmp_path_factory.mktemp("corpus")
    for number, sentence in enumerate(SENTENCES):
        write_unified(folder / f"{number}.data.xml", [sentence])
        path = folder / f"{number}.data.xml"
        path.write_text(path.read_text().replace('text id="d0"', f'text id="d{number}"'))
    return folder


@pytest.fixture(scope="module")
def trained(corpus, toy_wordnet, small_model, tmp_path_factory, one_thread):
    path = tmp_path_factory.mktemp("model") / "toy.npz"
    recipe = Recipe(small_model, layers=(2,), gloss_encoder=small_model, epochs=25, dimensions=32)
    train_tagger([corpus], path, recipe, wordnet=toy_wordnet, device="cpu")
    return path


def test_a_trained_tagger_learns_senses_and_parts_of_speech(trained, corpus):
    tagger = Tagger.load(trained, precision="float32")
    texts = [sentence.text for sentence in read_sentences(corpus)]
    assert [words[-1].sense for words in tagger.pipe(texts)] == [SHORE, FIRM, PAY_IN]


def test_a_model_holds_the_notice_and_no_text(trained):
    content = b"".join(array.tobytes() for array in np.load(trained).values())
    assert b"A toy, free to use." in content
    assert not any(text in content for text in (b"muddy", b"keeps money", b"fished"))


def test_a_model_travels_with_a_spacy_pipeline(trained, tmp_path):
    spacy = pytest.importorskip("spacy")
    import fastwsd.integrations.spacy  # noqa: F401

    own = shutil.copy(trained, tmp_path)
    nlp = spacy.blank("en")
    nlp.add_pipe("fastwsd", config={"model": own, "precision": "float32"})
    nlp.to_disk(tmp_path / "pipeline")
    (tmp_path / trained.name).unlink()
    assert spacy.load(tmp_path / "pipeline")("We will bank the cheque.")[2]._.sense == PAY_IN


def test_the_seed_decides_the_file(cli, corpus, toy_wordnet, small_model, tmp_path, one_thread):
    def digest(seed):
        models = ("--encoder", small_model, "--gloss-encoder", small_model)
        options = ("--wordnet", toy_wordnet, "--epochs", 2, "--seed", seed, "--device", "cpu")
        assert cli("train", "tagger", corpus, "-o", tmp_path / "m.npz", *models, *options).code == 0
        return model_file.load_model(tmp_path / "m.npz").digest()

    assert digest(1) == digest(1) != digest(2)


def test_the_reader_alone_is_fitted_as_in_a_whole_run(cli, corpus, trained, tmp_path, one_thread):
    def refit(source, seed):
        options = ("--reader-for", trained, "--seed", seed, "--device", "cpu")
        return cli("train", "tagger", source, "-o", tmp_path / "m.npz", *options)

    partly = tmp_path / "partial"
    shutil.copytree(corpus, partly)
    for path in partly.glob("*.xml"):
        path.write_text(re.sub(r'pos="[^N]\S*">', 'pos="">', path.read_text()))
    assert "every word was judged" in refit(partly, 0).err
    assert not (tmp_path / "m.npz").exists()
    for seed in (0, 1):
        assert refit(corpus, seed).code == 0
        digests = {model_file.load_model(path).digest() for path in (trained, tmp_path / "m.npz")}
        assert len(digests) == 1 + seed


def test_a_student_answers_as_its_teacher(
    cli, corpus, trained, toy_wordnet, small_model, tmp_path, one_thread
):
    texts = [sentence.text for sentence in read_sentences(corpus)]
    (tmp_path / "more.txt").write_text("\n\n".join(texts * 3))
    options = (
        "--wordnet",
        toy_wordnet,
        "--encoder",
        small_model,
        "--epochs",
        30,
        "--device",
        "cpu",
    )
    learn = partial(cli, "train", "tagger", corpus, "-o", tmp_path / "m.npz", *options)
    assert "--teacher" in learn("--text", tmp_path / "more.txt").err
    assert learn("--text", tmp_path / "more.txt", "--teacher", trained).code == 0
    student = Tagger.load(tmp_path / "m.npz", precision="float32")
    assert [words[-1].sense for words in student.pipe(texts)] == [SHORE, FIRM, PAY_IN]


def test_the_last_stage_learns_new_senses(corpus, trained, toy_wordnet, tmp_path, monkeypatch):
    new = ["Our sample bank stores blood.", "Donors filled the blood bank.", "A seed bank froze."]
    old = [sentence.text for sentence in read_sentences(corpus)]
    (glossary := tmp_path / "new.csv").write_text(
        f"word,sense,definition,examples\nbank.n,store,a stock,{'||'.join(new)}\n"
        f"bank,wordnet,,{'||'.join(old)}\n"
    )
    (expressions := tmp_path / "e.csv").write_text(
        "word,text,sense\ntake place,It took place.,wordnet\n"
    )
    monkeypatch.setattr(train, "GLOSSARY", glossary)
    monkeypatch.setattr(train, "EXPRESSIONS", expressions)
    monkeypatch.setattr(uses, "HOLD_BACK_EVERY", 1)
    model, material = model_file.load_model(trained), Material([corpus], toy_wordnet)
    model_file.save_model(
        train.with_coverage(model, material, Recipe(""), "cpu"), tmp_path / "m.npz"
    )
    found = Tagger.load(tmp_path / "m.npz").pipe(new + old)
    senses = [word.sense for words in found for word in words if word.lemma == "bank"]
    assert senses == [*3 * ["new:bank.n.store"], SHORE, FIRM, PAY_IN]
    for name in ("coverage/levels", "new/steps", "new/form_senses"):
        arrays = dict(np.load(tmp_path / "m.npz"))
        np.savez(tmp_path / "cut.npz", **arrays | {name: arrays[name][1:]})
        with pytest.raises(ModelError, match="damaged"):
            Tagger.load(tmp_path / "cut.npz")


def test_a_span_never_sees_the_tallies_of_its_own_fold():
    readings = np.array([[0, 3], [0, 3], [0, 3], [1, NO_READING]])
    spans = SpanBatch(None, None, readings, np.zeros(4, int), None)
    total, outcomes = tally(spans, np.array([1, 2, 0, 1]), np.array([0, 1, 1, 1]), 4)
    assert total.tolist() == [[1, 1, 1], [1, 0, 0], [0, 0, 0], [1, 1, 1]]
    assert outcomes[0].tolist() == [[0, 1, 1, 1], [1, 0, 1, 0]]
    assert outcomes[1].tolist() == [[1, 0, 0, 0], [0, 1, 0, 0]]


def test_weights_of_the_wrong_shape_are_refused(trained, tmp_path):
    for name in ("head/direct.bias", "reader/traits", "tallies"):
        arrays = dict(np.load(trained))
        np.savez(tmp_path / "m.npz", **arrays | {name: arrays[name][1:]})
        with pytest.raises(ModelError, match="damaged"):
            Tagger.load(tmp_path / "m.npz", precision="float32")


def test_a_corpus_without_its_key_is_refused(cli, corpus, toy_wordnet, small_model, tmp_path):
    alone = shutil.copy(corpus / "0.data.xml", tmp_path)
    options = ("--wordnet", toy_wordnet, "--encoder", small_model, "-o", tmp_path / "m.npz")
    outcome = cli("train", "tagger", alone, *options)
    assert outcome.code == 1
    assert "x.gold.key.txt" in outcome.err
    assert not (tmp_path / "m.npz").exists()


def test_names_and_false_expressions_are_taught_as_having_no_sense(toy_wordnet):
    lexicon = Lexicon.from_wordnet(WordNet(toy_wordnet))
    tokens = [
        Token("Ann_Bank", "person", "n", ("person%1:03:00::",)),
        Token("took", "take", "v", ("take%2:03:01::",)),
        Token("place", pos=NO_SENSE),
        Token("river"),
    ]
    [example] = ExampleMaker(lexicon, 0).examples([build_sentence("", tokens)])
    taught = {
        " ".join(example.passage.forms[match.first : match.last + 1]): (column, sense)
        for match, column, sense in zip(example.passage.matches, *example[1:3], strict=True)
    }
    take = lexicon.keys.index("take%2:03:01::")
    assert taught == {"Bank": (0, UNKNOWN), "took": (1, take), "took place": (0, UNKNOWN)}


def test_wordnet_tags_its_own_examples(toy_wordnet):
    wordnet = WordNet(toy_wordnet)
    glosses = Glosses(wordnet.synsets(), Lexicon.from_wordnet(wordnet))
    found = [(s.text[t.start : t.end], t.senses) for s in glosses.examples() for t in s.tokens]
    assert found == [("bank", (SHORE,)), ("bank", (FIRM,))]


def test_quantised_senses_keep_their_products():
    vectors, contexts = np.random.default_rng(0).normal(size=(2, 500, 64)).astype(np.float32)
    model = model_file.TaggerModel({}, None, model_file.quantize_senses(vectors, np.ones(500)))
    error = (
        model.senses.match(rows := np.arange(500), contexts, rows) - (vectors * contexts).sum(1) - 1
    )
    assert error.std() < 0.12 * np.sqrt(64)


def test_a_quantised_adapter_keeps_its_product():
    up, down = np.random.default_rng(0).normal(size=(2, 16, 50)).astype(np.float32)
    model = model_file.TaggerModel({}, None, model_file.quantize_adapter("layer", up.T, down))
    assert np.abs(np.matmul(*model.adapter()["layer"]) - up.T @ down).max() < 0.3


def test_damaged_foreign_and_later_files_are_refused(trained, tmp_path):
    path = tmp_path / "model.npz"
    for content in (b"", b"text", trained.read_bytes()[:5000]):
        path.write_bytes(content)
        with pytest.raises(ModelError, match="damaged"):
            Tagger.load(path)
    np.savez(path, about=np.array([{"pickled": 1}]))
    with pytest.raises(ModelError, match="damaged"):
        Tagger.load(path)
    later = json.dumps({"kind": "tagger", "version": FORMAT_VERSION + 1})
    np.savez(path, about=np.frombuffer(later.encode(), np.uint8))
    with pytest.raises(ModelError, match="Upgrade"):
        Tagger.load(path)
    with pytest.raises(ModelError, match="base or fast"):
        Tagger.load("quick")
