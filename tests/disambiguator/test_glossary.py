"""A glossary as evidence, with the real encoders, on the bundled example."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import fastwsd
from fastwsd import Disambiguator, Tagger, read
from fastwsd.errors import InputError, ModelError
from fastwsd.labelling.session import Session
from fastwsd.methods import ridge

RIVER, MONEY = "Reeds lined the bank of the stream.", "The bank refused us a loan."


@pytest.fixture(scope="module")
def glossary(example):
    return example.with_name("glossary.csv")


@pytest.fixture(scope="module")
def uses(example):
    return example.with_name("uses.csv")


@pytest.fixture(scope="module")
def truth(example):
    """The example's own labels, which the other tests never see."""
    return {one.text: one.senses[0] for one in read(example) if one.senses}


@pytest.fixture(scope="module")
def alone(glossary):
    return Disambiguator(senses=glossary).fit()


def accuracy(results, truth):
    pairs = zip(results.instances, results.guesses, strict=True)
    return np.mean([truth[one.text] == guess for one, guess in pairs if one.text in truth])


def bank(text, sense=""):
    return {"word": "bank", "text": text, "sense": sense}


@pytest.mark.parametrize("options", [{}, {"encoder": "fast"}, {"drop": False}])
def test_no_label_is_needed(options, uses, glossary, truth):
    results = Disambiguator(**options).fit(uses, senses=glossary).results_
    assert accuracy(results, truth) >= 17 / 18
    assert {one.source for one in results.predictions} == {"glossary"}
    assert results.probabilities.shape == (42, 3)
    assert len(results.vectors) == 42


@pytest.mark.parametrize("method", ["auto", "lgc", "network"])
def test_any_encoder_and_method_read_entries_as_labels(method, uses, glossary, small_model):
    wsd = Disambiguator(small_model, method, senses=glossary).fit(uses)
    assert wsd.senses["charge"] == ("accuse", "battery", "price")
    assert all(wsd.transduction_)
    assert wsd.predict([bank(RIVER)]) in (["river"], ["money"])


def test_the_ridge_fits_what_the_priors_leave():
    random = np.random.default_rng(0)
    features = random.standard_normal((30, 8), np.float32)
    priors = ridge.softmax(random.standard_normal((30, 3), np.float32))
    labels = np.zeros((30, 3), np.float32)
    labels[np.arange(9), np.arange(9) % 3] = 1
    X = np.c_[features, np.full(30, ridge.BIAS_FEATURE)]

    def solved(rows):
        gram = X[rows].T @ X[rows] + ridge.RIDGE * np.eye(9)
        return priors + X @ np.linalg.solve(gram, X[rows].T @ (labels - priors)[rows])

    fit = ridge.fit_word(features, labels, priors)
    assert fit.scores == pytest.approx(solved(np.arange(9)), abs=1e-3)
    held_out = ridge.softmax(fit.inverse_temperature * solved(np.arange(1, 9))[0])
    assert fit.probabilities[0] == pytest.approx(held_out, abs=1e-2)


def test_source_tells_a_sense_that_nobody_labelled(glossary):
    rows = [bank("She paid it into the bank.", "money"), bank(MONEY), bank(RIVER)]
    found = Disambiguator(senses=glossary).fit(rows).results_.predictions
    assert [(one.sense, one.source) for one in found] == [
        ("money", "given"),
        ("money", "propagated"),
        ("river", "glossary"),
    ]


def test_some_senses_are_defined_and_others_labelled():
    senses = [
        {"word": "bank", "sense": "river", "definition": "the sloping land beside a river"},
        {"word": "bank", "sense": "money"},
        {"word": "bass", "sense": "fish"},
        {"word": "bass", "sense": "music"},
    ]
    rows = [bank("She paid it into the bank.", "money"), bank(MONEY), bank(RIVER)]
    rows += [
        {"word": "bass", "text": "We grilled the bass.", "sense": "fish"},
        {"word": "bass", "text": "She plays bass.", "sense": "music"},
        {"word": "bass", "text": "He caught a bass."},
    ]
    found = Disambiguator(senses=senses).fit(rows).transduction_
    assert found == ["money", "money", "river", "fish", "music", "fish"]


def test_uses_that_fit_no_definition_are_flagged(uses, glossary):
    odd = [bank("You can bank on his support."), {"word": "bass", "text": "Mr Bass will see you."}]
    flags = Disambiguator(senses=glossary).fit(uses, odd).results_.flags
    assert flags[-2:] == ["far from labels"] * 2
    assert sum(map(bool, flags[:-2])) <= 4


def test_an_expansion_is_a_definition():
    names = "multiple sclerosis", "mass spectrometry", "Mississippi"
    wsd = Disambiguator(senses=[{"word": "MS", "sense": n, "definition": n} for n in names]).fit()
    texts = [
        "Patients with relapsing MS had new brain lesions.",
        "The peptides were ionised and identified by tandem MS.",
        "She drove from Memphis to Jackson, MS.",
    ]
    assert tuple(use.sense for [use] in wsd.pipe(texts)) == names


def test_a_glossary_alone_is_saved_and_pickled(alone, tmp_path):
    alone.save(path := tmp_path / "glossary.wsd")
    text = f"{RIVER} An owl caught two mice."
    assert [use.sense for use in alone(text)] == ["river", "animal"]
    for twin in Disambiguator.load(path), pickle.loads(pickle.dumps(alone)):
        assert twin(text) == alone(text)
        assert twin.definitions["mouse"]["animal"] == "a small rodent with a long tail"
        assert len(twin.suggest([bank(RIVER), bank(MONEY)], 1)) == 1


def test_a_saved_model_repeats_its_answers_without_caching(uses, glossary, tmp_path):
    wsd = Disambiguator(senses=glossary).fit(uses)
    wsd.save(path := tmp_path / "my.wsd")
    loaded = Disambiguator.load(path, cache=False)
    assert loaded.apply(uses).predictions == wsd.results_.predictions
    assert loaded._fitted.definitions.sentence_encoder.cache is False


@pytest.mark.parametrize("name", ["entries", "targets", "biases", "sentences"])
def test_a_damaged_glossary_is_refused(name, alone, tmp_path):
    alone.save(path := tmp_path / "my.wsd")
    arrays = dict(np.load(path))
    with path.open("wb") as file:
        np.savez(file, **arrays | {name: arrays[name][1:]})
    with pytest.raises(ModelError, match="damaged"):
        Disambiguator.load(path)


def test_an_output_does_not_turn_into_labels(cli, uses, glossary, tmp_path):
    output, page = tmp_path / "out.csv", tmp_path / "report.html"
    assert cli("propagate", uses, "--senses", glossary, "-o", output).code == 0
    assert not any(one.senses for one in read(output))
    assert cli("propagate", output, "--senses", glossary, "-o", output).code == 0
    assert cli("report", output, "--senses", glossary, "-o", page).code == 0
    assert page.read_text("utf-8").count('"source":"glossary"') == 42
    assert len(cli("suggest", output, "--senses", glossary, "-n", 2).out.splitlines()) == 8


def test_the_glossary_is_never_the_output(cli, uses, glossary, tmp_path):
    (copy := tmp_path / "glossary.csv").write_bytes(glossary.read_bytes())
    for command in ("propagate", uses), ("tag", RIVER):
        assert cli(*command, "--senses", copy, "-o", copy).code != 0
    assert copy.read_bytes() == glossary.read_bytes()


@pytest.mark.parametrize("suffix", [".xlsx", ".jsonl", ".tsv", "frame"])
def test_any_format_and_column_names(suffix, cli, uses, glossary, tmp_path):
    frame, path = pd.read_csv(glossary), tmp_path / f"terms{suffix}"
    expected = Disambiguator(senses=glossary).fit(uses).results_.predictions
    if suffix == "frame":
        assert Disambiguator(senses=frame).fit(uses).results_.predictions == expected
        return
    frame = frame.rename(columns={"definition": "Explanation", "examples": "Usage"})
    {
        ".xlsx": lambda: frame.to_excel(path, index=False),
        ".jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        ".tsv": lambda: frame.to_csv(path, sep="\t", index=False),
    }[suffix]()
    columns = "--column", "definition=explanation", "--column", "examples=usage"
    rows = map(json.loads, cli("propagate", uses, "--senses", path, *columns).out.splitlines())
    assert [row["score"] for row in rows] == [one.score for one in expected]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("bank,a,one,\nBank,A,two,", r"line 3: 'Bank' has the sense 'A' already, at .*line 2"),
        ("bank,a,one,\nbank,b,two,A bank. || No such word.", r"(?s)example 2.*line 3"),
        ("bank,,one,", "line 2: fill in both"),
    ],
)
def test_a_faulty_glossary_names_its_line(lines, message, tmp_path):
    (path := tmp_path / "terms.csv").write_text(f"word,sense,definition,examples\n{lines}\n")
    with pytest.raises(InputError, match=message):
        Disambiguator(senses=path)


def test_too_many_senses_are_refused(glossary, monkeypatch):
    monkeypatch.setattr("fastwsd._utils.limits.SENSES", 8)
    with pytest.raises(InputError, match="limit of 8 senses"):
        Disambiguator(senses=glossary)


def test_wordnet_is_a_glossary(data, cli, tmp_path):
    rows = [{"word": "bank.n", "text": text} for text in (RIVER, MONEY)]
    expected = ["bank%1:17:01::", "bank%1:14:00::"]
    assert Disambiguator(senses="wordnet").fit(rows).transduction_ == expected
    assert cli("glossary", "bank.n", "-o", path := tmp_path / "bank.csv").code == 0
    assert len(pd.read_csv(path)) == 10
    assert Disambiguator(senses=path).fit(rows).transduction_ == expected
    assert "--force" in cli("glossary", "bass", "-o", path).err
    assert "WordNet lacks" in cli("glossary", "blorf").err


def test_a_tagger_answers_from_the_glossary_for_its_words(glossary):
    text = "Geese nest here. The mice sat on the muddy bank."
    plain, tagger = Tagger.load("fast"), Tagger.load("fast", senses=glossary)
    words = tagger(text)
    own = [(word.text, word.lemma, word.sense, word.sentence) for word in words if not word.synset]
    assert own == [("mice", "mouse", "animal", (17, 48)), ("bank", "bank", "river", (17, 48))]
    others = [word for word in plain(text) if word.text not in ("mice", "bank")]
    assert [word for word in words if word.synset] == others
    assert [word.start for word in words] == sorted(word.start for word in words)
    assert pickle.loads(pickle.dumps(tagger))(text) == words
    assert tagger.disambiguate(read([bank(MONEY)]))[0].sense == "money"


def test_a_tagger_finds_terms_that_wordnet_lacks():
    senses = [
        {"word": "zorb", "sense": "ball", "definition": "a large ball in which a person rolls"},
        {"word": "zorb", "sense": "drug", "definition": "a medicine that patients swallow"},
        {"word": "heat pump", "sense": "machine", "definition": "a machine that warms a house"},
    ]
    texts = ["Zorb!", "", "The doctor prescribed two zorbs a day.", "Our heat pump broke."]
    found = list(Tagger.load("fast", senses=senses).pipe(texts))
    assert [word.text for word in found[0]] == ["Zorb"]
    assert [word.sense for word in found[2] if not word.synset] == ["drug"]
    assert [word.text for word in found[3]] == ["heat pump", "broke"]


def test_a_tagger_keeps_to_the_glossarys_part_of_speech():
    senses = [{"word": "bank.n", "sense": "river", "definition": "the land beside a river"}]
    words = Tagger.load("fast", senses=senses)("We bank our pay. They sat on the bank.")
    assert [word.sense == "river" for word in words if word.text == "bank"] == [False, True]


def test_a_session_asks_with_the_glossary(uses, glossary, tmp_path):
    (path := tmp_path / "uses.csv").write_bytes(uses.read_bytes())
    session = Session(path, senses=glossary)
    session.wait_for_vectors()
    own = [one for one in Disambiguator(senses=glossary).suggest(uses, 1) if one.word == "bank"]
    assert [session.current] == own
    session.answer("river")
    assert 0 < session.word.accuracy.accuracy < 1


def test_a_labellers_answers_are_its_own(uses, glossary, tmp_path):
    (path := tmp_path / "uses.csv").write_bytes(uses.read_bytes())
    asked = []

    def first_sense(use, senses):
        assert sum(bool(one.row.get("labeller")) for one in read(path)) == len(asked)
        asked.append(use)
        return None if len(asked) == 1 else next(iter(senses)).upper()

    assert fastwsd.label(path, senses=glossary, labeller=first_sense, budget=5) == 5
    assert fastwsd.label(path, senses=glossary, labeller=first_sense, budget=3) == 3
    assert sorted(one.word for one in set_of(asked)) == sorted(
        2 * ["bank", "bass", "charge", "mouse"]
    )
    Disambiguator(senses=glossary).fit(path).results_.write(output := tmp_path / "out.csv")
    frame = pd.read_csv(output, dtype=str)
    assert frame.given_sense.isna().all()
    theirs = frame[frame.source == "labeller"]
    assert len(theirs) == 7
    assert set(theirs.labeller) == {"first_sense"}
    assert set(theirs.sense) == {"money", "fish", "animal", "price"}
    with pytest.raises(InputError, match="labeller"):
        fastwsd.write(read(uses), path)
    # A person's answer goes before the labeller's.
    frame.loc[theirs.index[0], "given_sense"] = "?"
    found = Disambiguator(senses=glossary).fit(frame).results_.predictions
    assert sum(one.source == "labeller" for one in found) == 6


def set_of(instances):
    return {one.text: one for one in instances}.values()


@pytest.mark.parametrize(("answer", "message"), [("other", "Add 'other'"), (3, "gave 3")])
def test_a_labellers_bad_answer_is_not_stored(answer, message, uses, glossary, tmp_path):
    (path := tmp_path / "uses.csv").write_bytes(uses.read_bytes())
    with pytest.raises(InputError, match=message):
        fastwsd.label(path, senses=glossary, labeller=lambda *_: answer, budget=1)
    assert path.read_bytes() == uses.read_bytes()


def test_a_users_own_column_of_labellers_is_not_written_into(glossary, tmp_path):
    (path := tmp_path / "uses.csv").write_text(f"word,text,labeller\nbank,{RIVER},team 2\n")
    with pytest.raises(InputError, match="column 'labeller' of its own"):
        fastwsd.label(path, senses=glossary, labeller=lambda *_: "river", budget=1)
