import csv

import pytest

import fastwsd
from fastwsd.word_networks import WordNetworks, highly_ambiguous_words
from fastwsd.word_networks.training import TEST, TRAINING, VALIDATION, split_corpora

KEYS = {"river": "bank%1:17:01::", "money": "bank%1:14:00::"}
RANKS = {**dict(zip(KEYS.values(), (1, 2), strict=True)), "bank%2:38:00::": 1}
RANKS |= {"mud%1:27:00::": 2, "mud%1:27:01::": 1}


def unified(rows):
    sentences = []
    for number, (lemma, pos, text) in enumerate(rows):
        words = (
            f'<instance id="t{number}" lemma="{lemma}" pos="{pos}">{word[2:-2]}</instance>'
            if "[[" in word
            else f"<wf>{word}</wf>"
            for word in text.split()
        )
        sentences.append(f'<sentence id="s{number}">{"".join(words)}</sentence>')
    return f'<corpus lang="en"><text id="d">{"".join(sentences)}</text></corpus>'


@pytest.fixture
def corpus(sentences, tmp_path, monkeypatch):
    """A corpus in the unified XML, with a WordNet of two words installed."""
    monkeypatch.setenv("FASTWSD_DATA", str(tmp_path))
    for folder in "wordnet", "corpus":
        (tmp_path / folder).mkdir()
    for name in "noun", "verb", "adj", "adv":
        (tmp_path / "wordnet" / f"data.{name}").touch()
    index = "".join(f"{key} 00000001 {rank} 0\n" for key, rank in RANKS.items())
    (tmp_path / "wordnet" / "index.sense").write_text(index)
    rows = [("bank", "NOUN", text) for _, text in sentences] + [("mud", "NOUN", "[[mud]]")]
    keys = [KEYS[sense] for sense, _ in sentences] + ["mud%1:27:00::"]
    (tmp_path / "corpus" / "a.data.xml").write_text(unified(rows))
    lines = (f"t{number} {key}\n" for number, key in enumerate(keys))
    (tmp_path / "corpus" / "a.gold.key.txt").write_text("".join(lines))
    return tmp_path / "corpus"


def test_the_split_keeps_ambiguous_words_six_two_two(corpus):
    split = split_corpora([corpus], min_senses=3)
    assert split.senses == {"bank": ["bank%1:17:01::", "bank%2:38:00::", "bank%1:14:00::"]}
    assert [len(split.part(part)) for part in (TRAINING, VALIDATION, TEST)] == [36, 12, 12]
    assert len({one.id for one in split.instances}) == 60
    assert split.part(TEST) != split_corpora([corpus], min_senses=3, seed=1).part(TEST)


def test_train_save_and_answer_with_first_sense_back_off(cli, corpus, tmp_path):
    pytest.importorskip("matplotlib")
    saved, report = tmp_path / "networks.wsd", tmp_path / "report"
    trained = cli("train", "networks", corpus, "-o", saved, "--min-senses", 3, "--report", report)
    assert "networks: F1 100.0 on 12 test instances" in trained.out
    assert {path.name for path in report.iterdir()} == {"cost.png", "pca.png", "words.csv"}
    [row] = csv.DictReader((report / "words.csv").read_text().splitlines())
    assert float(row["most frequent sense"]) < float(row["networks"]) == 100

    rows = [
        ("bank", "NOUN", "cash loan the [[bank]] debt vault"),
        ("bank", "VERB", "cash loan [[bank]]"),
        ("mud", "NOUN", "[[mud]]"),
        ("zzz", "NOUN", "[[zzz]]"),
    ]
    (test := tmp_path / "test.xml").write_text(unified(rows))
    assert cli("predict", saved, test, "-o", tmp_path / "out.key").code == 0
    answers = (tmp_path / "out.key").read_text().splitlines()
    assert answers == [f"t0 {KEYS['money']}", "t1 bank%2:38:00::", "t2 mud%1:27:01::"]

    [(word, prediction)] = WordNetworks.load(saved).answer("Fish hid in reeds by the Banks' mud.")
    assert (word.target, prediction.sense) == ("Banks", KEYS["river"])


def test_no_ambiguous_word_is_an_error(cli, corpus, tmp_path):
    outcome = cli("train", "networks", corpus, "-o", tmp_path / "networks.wsd")
    assert (outcome.code, "has 10 senses" in outcome.err) == (1, True)


def test_wordnets_highly_ambiguous_words(data):
    words = highly_ambiguous_words()
    assert len(words) == 824
    assert (min(map(len, words.values())), len(words["break"])) == (10, 75)


@pytest.mark.parametrize(
    ("model", "method", "floor"), [("word2vec-sample.bin", "lp", 0.66), ("cues", "network", 0.60)]
)
def test_senseval3_floors(data, model, method, floor):
    folder = data / "senseval3"
    training = fastwsd.read(folder / "EnglishLS.train" / "EnglishLS.train")
    test_file = folder / "EnglishLS.test" / "EnglishLS.test"
    wsd = fastwsd.Disambiguator(model if model == "cues" else data / model, method)
    answers = wsd.fit(training, test_file).transduction_[len(training) :]
    assert fastwsd.score(fastwsd.read(test_file, f"{test_file}.key"), answers).f1 >= floor


def test_the_example_in_the_docs(cli, corpus, tmp_path, monkeypatch, run_example):
    monkeypatch.chdir(tmp_path)
    assert cli("train", "networks", corpus, "-o", "networks.wsd", "--min-senses", 3).code == 0
    assert (
        run_example("docs/experiments.md", [("the company", "the bank")])["word"].target == "bank"
    )
