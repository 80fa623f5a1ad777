import itertools
import os
import pickle
import shutil
import subprocess
import sys
from dataclasses import asdict
from importlib import resources
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastwsd
from fastwsd.encoders.transformer.adapters import BUNDLED, bundled_file
from fastwsd.errors import InputError
from fastwsd.tagger import Span, Tagger, model_file
from fastwsd.tagger.choosing import share_evidence
from fastwsd.tagger.recipe import RECIPES
from fastwsd.tagger.scoring import SPANS_AT_ONCE

RIVER = "She sat on the bank of the river."
MONEY = "The bank raised the fees on its credit cards."


def synsets(words):
    return {word.text: word.synset for word in words}


@pytest.fixture(scope="module", params=BUNDLED)
def bundled(request):
    return Tagger.load(request.param)


def test_words_get_their_senses(bundled):
    sat, bank, river = bundled(RIVER)
    assert bank[:7] == ("bank", 15, 19, "bank", "n", "bank%1:17:01::", "bank.n.01")
    assert (sat.lemma, sat.pos, river.hypernym, river.sentence) == ("sit", "v", "stream", (0, 33))
    assert synsets(bundled(MONEY)) == {
        "bank": "depository_financial_institution.n.01",
        "raised": "raise.v.01",
        "fees": "fee.n.01",
        "credit cards": "credit_card.n.01",
    }
    scores = [bank.score, *(other.score for other in bank.alternatives)]
    assert len(scores) == 10
    assert scores == sorted(scores, reverse=True)
    assert 0.8 < sum(scores) < 1.001
    assert pickle.loads(pickle.dumps(bank)) == bank


@pytest.mark.parametrize(
    ("text", "tagged"),
    [
        ("I will have eaten a pear by noon.", "eaten pear noon"),
        ("She has left", "left"),
        ("It's cold, and she wasn’t angry.", "'s cold was n’t angry"),
        ("He's leaving, and his dog isn't barking.", "leaving dog n't barking"),
        ("We can't swim and don't have boats.", "n't swim n't have boats"),
        ("The bank sued Apple.", "bank sued"),
        ("we can do it in a kitchen", "kitchen"),
        ("Geese sat on the bank", "Geese sat bank"),
        ("He was bitten by Mrs. Zorblat in Paris.", "bitten Paris"),
    ],
)
def test_function_words_and_unknown_names_get_none(bundled, text, tagged):
    assert [word.text for word in bundled(text) if word.text != "do"] == tagged.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Please pick it up.", {"pick": "pick_up"}),
        ("He put the book on the table.", {"put": "put"}),
        ("He made up his mind.", {"made up his mind": "make_up_one's_mind"}),
        ("He took one step and fell.", {"one": "one", "step": "step"}),
        ("Investors sold their shares.", {"Investors": "investor"}),
    ],
)
def test_expressions_and_their_look_alikes(bundled, text, expected):
    lemmas = {word.text: word.lemma for word in bundled(text)}
    assert expected.items() <= lemmas.items()
    assert not {"up", "on"} & lemmas.keys()


def test_the_development_set_holds_its_level(bundled, data):
    stem = data / "all-words/semeval2007/semeval2007"
    gold = fastwsd.read(f"{stem}.data.xml", f"{stem}.gold.key.txt")
    answers = bundled.disambiguate(gold)
    assert [word.text for word in answers] == [one.target for one in gold]
    right = np.mean([word.sense in one.senses for word, one in zip(answers, gold, strict=True)])
    assert right > (0.71 if "roberta" in bundled.about["encoder"]["model"] else 0.65)


def test_the_bundled_files_are_small_and_follow_their_recipes():
    assert sum(p.stat().st_size for p in bundled_file("base").parent.iterdir()) < 45e6
    for name, recipe in RECIPES.items():
        about = model_file.load_model(name).about
        used = about["recipe"] | {"reader_passages": about["reader"]["passages"]}
        assert (asdict(recipe) | {"layers": list(recipe.layers)}).items() <= used.items()
        assert about["encoder"]["revision"] == recipe.revision
        assert "Princeton University" in about["notice"]


@pytest.mark.parametrize(
    "text",
    [
        "😀 She sat on the bank 🌊 of the river. 👩‍👩‍👧",
        "Rene\u0301e sat on the bank of the ri\u0301ver.",
        "She sat on the\r\nbank of\r\nthe river.\r\n",
        "“She sat on the bank of the river,” he’d said.",
        RIVER.upper(),
        f"{RIVER} https://example.org/bank?loan=1",
        f"\ufeff\0{RIVER}\ud800",
    ],
)
def test_messy_text(tagger, text):
    [bank] = [word for word in tagger(text) if word.lemma == "bank"]
    assert (text[bank.start : bank.end].lower(), bank.synset) == ("bank", "bank.n.01")


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["bank", " ", "took", "place", "-", "\n", "."]) | st.text()))
def test_offsets_slice_any_text(tagger, pieces):
    words = tagger(text := "".join(pieces))
    assert all(text[w.start : w.end] == w.text and 0 < w.score <= 1 for w in words)
    assert all(a.end <= b.start for a, b in itertools.pairwise(words))


def test_long_text_without_punctuation_is_tagged_to_its_end(tagger, monkeypatch):
    text = "the geese crossed the river and " * 500
    whole = tagger(text)
    assert sum(word.lemma == "goose" for word in whole) == 500
    monkeypatch.setattr("fastwsd.tagger.tagger.WORDS_AT_ONCE", 100)
    assert [word[:7] for word in tagger(text)] == [word[:7] for word in whole]


def test_pipe_streams_and_equals_single_calls(tagger, monkeypatch):
    monkeypatch.setattr("fastwsd.tagger.tagger.WORDS_AT_ONCE", 20)
    texts = [RIVER, "", MONEY, " \n", "of the"]
    for text, words in zip(texts * 2, tagger.pipe(itertools.cycle(texts)), strict=False):
        assert words == tagger(text)


def test_other_texts_in_the_batch_change_nothing(tagger):
    texts = resources.files("fastwsd.encoders.transformer") / "calibration.txt"
    texts = texts.read_text(encoding="utf-8").splitlines()
    together = list(tagger.pipe(texts))
    assert sum(map(len, together)) > SPANS_AT_ONCE
    assert list(tagger.pipe(texts[::-1]))[::-1] == together == [*map(tagger, texts)]


def test_given_spans_lemmas_and_parts_of_speech(tagger):
    spans = [(27, 32), Span(15, 19, pos="VERB"), (15, 19, "shore"), (0, 3), (4, 7, "", "ADJ")]
    found = [(word.text, word.lemma, word.pos) for word in tagger(RIVER, spans)]
    assert found[:2] == [("river", "river", "n"), ("bank", "bank", "v")]
    assert [word[:2] for word in found[2:]] == [("bank", "shore"), ("sat", "sit")]
    assert tagger(RIVER, []) == []


@pytest.mark.parametrize("pos", ["r", "MD", "PROPN", "nonsense", None, 7])
def test_a_wrong_part_of_speech_or_lemma_is_ignored(tagger, pos):
    assert synsets(tagger(RIVER, [(15, 19, "zorblat", pos)])) == {"bank": "bank.n.01"}


def test_a_span_may_end_before_a_negation(tagger):
    assert tagger("It wasn't to be.", [(3, 6, "be"), (6, 9, "not")])[0].lemma == "be"


def test_hints(tagger):
    text = "She ate an apple in turkey."
    hinted = synsets(tagger(text, hints=[(4, 7, "", "AUX"), (11, 26, "", "PROPN")]))
    assert hinted == {"turkey": "turkey.n.02"}
    unlikely = tagger(RIVER, hints=[(15, 19, "", "VERB"), (27, 32, "", "ADV")])
    assert [(word.text, word.pos) for word in unlikely[1:]] == [("bank", "v"), ("river", "n")]
    assert synsets(tagger("She has left", hints=[(4, 7, "", "VBZ")])).keys() == {"left"}


@pytest.mark.parametrize(
    "call",
    [
        lambda tagger: tagger(None),
        lambda tagger: tagger(RIVER, [(30, 99)]),
        lambda tagger: tagger(RIVER, (15, 19)),
        lambda tagger: tagger.pipe(RIVER),
        lambda tagger: list(tagger.pipe([RIVER, RIVER], [[]])),
    ],
)
def test_bad_calls(tagger, call):
    with pytest.raises(InputError):
        call(tagger)


def test_neighbouring_sentences_can_use_a_word_in_two_senses(bundled):
    words = bundled("The mouse ate the cheese. Click the mouse to open the file.")
    assert [word.synset for word in words if word.lemma == "mouse"] == ["mouse.n.01", "mouse.n.04"]


def test_clauses_can_use_a_word_in_two_senses(bundled):
    words = bundled("Workers left the plant, and she watered the plant.")
    assert [word.synset for word in words if word.lemma == "plant"] == ["plant.n.01", "plant.n.02"]


def test_only_like_contexts_of_one_word_share_evidence():
    scores = np.array([0.4, 0.6, 1, 0, 0.4, 0.6, 0.4, 0.6], np.float32)
    contexts = np.array([[1, 0], [2, 0], [0, 1], [1, 0]], np.float32)
    share_evidence(scores, np.arange(0, 9, 2), np.array([0, 0, 0, 1]), contexts, 1.5)
    assert scores == pytest.approx([0.76, 0.24, 0.64, 0.36, 0.4, 0.6, 0.4, 0.6])


def test_tagging_is_offline_light_and_stores_nothing(tagger):
    def stored():
        return {p: p.read_bytes() for p in Path(os.environ["FASTWSD_CACHE"]).iterdir()}

    before = stored()
    program = (
        f"import fastwsd, sys; print(fastwsd.Tagger.load('fast')({RIVER!r})[1].synset, "
        "*{'torch', 'transformers', 'sklearn', 'scipy', 'nltk', 'spacy'} & set(sys.modules))"
    )
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    assert subprocess.check_output([sys.executable, "-c", program], env=offline) == b"bank.n.01\n"
    assert stored() == before


def test_names_and_relatives_agree_with_nltk(tagger, data, tmp_path, monkeypatch):
    nltk = pytest.importorskip("nltk", minversion="3.10")
    shutil.copytree(data / "wordnet", tmp_path / "corpora/wordnet")
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    from nltk.corpus import wordnet

    assert tagger(RIVER)[1].to_nltk() == wordnet.synset("bank.n.01")
    lexicon = model_file.load_model("fast").lexicon
    for sense in range(0, len(lexicon.keys), 97):
        synset = wordnet.lemma_from_key(lexicon.keys[sense]).synset()
        above = [s.lemma_names()[0] for s in synset.hypernyms() + synset.instance_hypernyms()]
        assert lexicon.synset_name(sense) == synset.name()
        assert lexicon.hypernym(sense).replace(" ", "_").lower() in [
            a.lower() for a in above or [""]
        ]
        assert {word.replace(" ", "_") for word in lexicon.synonyms(sense)} < {
            *synset.lemma_names()
        }
