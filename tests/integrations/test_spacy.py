import os
import subprocess
import sys
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

import fastwsd

spacy = pytest.importorskip("spacy")

RIVER = "She sat on the bank of the river."
SHORE = "bank%1:17:01::"


def with_senses(nlp, **config):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    EntryPoint("fastwsd", project["entry-points"]["spacy_factories"]["fastwsd"], "").load()
    nlp.add_pipe("fastwsd", config={"model": "fast", **config})
    return nlp


@pytest.fixture(scope="module")
def nlp():
    return with_senses(spacy.blank("en"))


def test_tokens_and_spans_get_senses_and_stay_as_they_are(nlp):
    text = f"{RIVER}  It took place."
    doc = nlp(text)
    assert [token.text for token in doc] == [token.text for token in nlp.make_doc(text)]
    assert (doc[0]._.sense, doc[4]._.sense, doc[4]._.synset) == (None, SHORE, "bank.n.01")
    expression = doc.spans["senses"][-1]
    assert (expression.text, expression.label_) == ("took place", "happen.v.01")
    assert expression._.sense == expression[0]._.sense == expression[1]._.sense
    assert len(nlp("").spans["senses"]) == 0


def test_part_of_a_token_gets_no_sense(nlp):
    doc = nlp(spacy.tokens.Doc(nlp.vocab, ["a", "river/lake", "bank"]))
    assert [span.text for span in doc.spans["senses"]] == ["bank"]


def test_upstream_entities_and_parts_of_speech_count_if_asked():
    nlp = with_senses(spacy.blank("en"), hints=True)

    def senses(**upstream):
        doc = nlp(spacy.tokens.Doc(nlp.vocab, ["an", "apple", "bank"], **upstream))
        return list(doc.spans["senses"])

    assert [span.text for span in senses()] == ["apple", "bank"]
    assert [span.text for span in senses(ents=["O", "B-ORG", "O"])] == ["bank"]
    assert senses(pos=["DET", "NOUN", "VERB"])[-1].label_.split(".")[1] == "v"


def test_saving_and_two_processes(nlp, tmp_path):
    nlp.to_disk(tmp_path / "pipeline")
    loaded = spacy.load(tmp_path / "pipeline")
    assert loaded(RIVER)[4]._.sense == SHORE
    docs = list(loaded.pipe([RIVER] * 6, n_process=2, batch_size=2))
    assert [(doc[4]._.sense, len(doc.spans["senses"])) for doc in docs] == [(SHORE, 3)] * 6


def test_after_a_trained_pipeline():
    nlp = with_senses(pytest.importorskip("en_core_web_sm").load())
    doc = nlp("Apple opened a shop in France, and she ate an apple.")
    assert (doc[0]._.synset, doc[5]._.synset, doc[-2]._.synset) == (
        None,
        "france.n.01",
        "apple.n.01",
    )


def test_a_trained_pipeline_takes_no_senses_away():
    tagger = fastwsd.Tagger.load("fast")
    nlp = with_senses(pytest.importorskip("en_core_web_sm").load())
    texts = ["Storm Damages Village Church Roof", "KEEP THIS GATE CLOSED", "I read his tweets."]
    for doc, words in zip(nlp.pipe(texts), tagger.pipe(texts), strict=True):
        assert len(words) > 1
        assert [span._.sense for span in doc.spans["senses"]] == [word.sense for word in words]


def test_a_saved_model_of_your_own_is_a_component(tmp_path, example):
    with_senses(spacy.blank("en"))  # It registers the factory.
    (wsd := fastwsd.Disambiguator("cues").fit(example)).save(tmp_path / "my.wsd")
    (nlp := spacy.blank("en")).add_pipe("fastwsd", config={"model": str(tmp_path / "my.wsd")})
    nlp.to_disk(tmp_path / "pipeline")
    (tmp_path / "my.wsd").unlink()
    doc, [use] = spacy.load(tmp_path / "pipeline")(RIVER), wsd(RIVER)
    assert [(span.text, span.label_) for span in doc.spans["senses"]] == [("bank", use.sense)]
    assert (doc[4]._.sense, doc[4]._.sense_score, doc[4]._.synset) == (use.sense, use.score, None)


def test_a_saved_glossary_is_a_component(tmp_path, example):
    with_senses(spacy.blank("en"))
    fastwsd.Disambiguator(senses=example.with_name("glossary.csv")).fit().save(tmp_path / "my.wsd")
    (nlp := spacy.blank("en")).add_pipe("fastwsd", config={"model": str(tmp_path / "my.wsd")})
    doc = nlp(RIVER)
    assert [span.label_ for span in doc.spans["senses"]] == ["river"]


def test_forked_processes_do_not_wait_for_the_tokenizers_threads():
    script = (
        "import spacy, fastwsd.integrations.spacy; nlp = spacy.blank('en'); "
        "nlp.add_pipe('fastwsd', config={'model': 'fast'}); nlp('The river bank.'); "
        "print(*(len(doc.spans['senses']) for doc in nlp.pipe(['Geese nest.'] * 2, n_process=2)))"
    )
    environment = os.environ | {"TOKENIZERS_PARALLELISM": "true"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, timeout=120)
    assert output.split() == [b"2", b"2"]
