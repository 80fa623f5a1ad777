import csv
import statistics
from pathlib import Path

import numpy as np
import pytest

import fastwsd
from fastwsd.evaluation import run_experiment
from fastwsd.evaluation.config import DEFAULTS, read_config, settings_of
from fastwsd.evaluation.corpora import describe_corpus, load_corpus
from fastwsd.evaluation.embeddings import describe_embedding
from fastwsd.evaluation.grid import Grid

COMMITTED = Path(__file__).parents[2] / "experiments"
CONFIG = """
protocol = "paper"
corpus = "toy"
embedding = "cues"
method = ["lp", "grf", "mfs"]
k = [2, 8]
ratio = [0.25, 1.0]
trials = 3

[corpora.toy]
train = "train.csv"
test = "test.csv"
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    """A config beside a corpus in which a sense makes three of nine words likelier."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FASTWSD_DATA", str(tmp_path / "data"))
    random = np.random.default_rng(0)
    for name, count in ("train", 40), ("test", 20):
        lines = ["word,pos,text,sense"]
        for word, pos in ("bank", "n"), ("run", "v"):
            for sense in np.resize([0, 1, 0, 2], count):
                context = [*random.integers(0, 3, 3) + 3 * sense, *random.integers(0, 9, 4)]
                text = " ".join(f"w{number}" for number in random.permutation(context))
                lines.append(f"{word},{pos},{text} [[{word}]],s{sense}")
        Path(f"{name}.csv").write_text("\n".join(lines))
    Path("toy.toml").write_text(CONFIG)
    return Path("toy.toml")


def rows_of(path, **wanted):
    rows = csv.DictReader(path.read_text().splitlines())
    return [row for row in rows if wanted.items() <= row.items()]


def test_rows_say_how_they_were_made_and_tables_summarise_them(cli, config):
    outcome, folder = cli("experiment", config), Path("results/toy")
    assert len(rows_of(folder / "results.csv")) == 5 * 4 * 3  # settings, draws, parts of speech
    wanted = {"method": "lp", "k": "8", "ratio": "0.25", "pos": "all"}
    trials = rows_of(folder / "results.csv", **wanted)
    made = {"protocol": "paper", "scope": "word", "seed": "0", "precision": "float32"}
    assert all((made | {"beta": "0.25", "scored": "100"}).items() <= row.items() for row in trials)
    f1 = [float(row["f1"]) for row in trials]
    [mean] = rows_of(folder / "summary.csv", **wanted)
    assert float(mean["f1_deviation"]) == pytest.approx(statistics.stdev(f1), abs=1e-3)
    cell = f"{statistics.mean(f1):.1f} ± {statistics.stdev(f1):.1f}"
    assert f"| LP cosine (k=8, β=0.25) | {cell} |" in outcome.out
    assert "| 50.0 |\n\n## Nouns" in outcome.out
    assert outcome.out == (folder / "tables.md").read_text()


@pytest.mark.parametrize("method", ["lp", "network", "auto"])
def test_all_labels_give_the_disambiguators_score(config, method):
    folder = run_experiment(config, overrides=[f"method='{method}'", "k=5", "ratio=1"])
    training, test = fastwsd.read("train.csv"), fastwsd.read("test.csv")
    wsd = fastwsd.Disambiguator("cues", method).fit(training + [i.relabel("") for i in test])
    expected = 100 * fastwsd.score(test, wsd.transduction_[len(training) :]).f1
    [row] = rows_of(folder / "results.csv", pos="all")
    assert float(row["f1"]) == pytest.approx(expected, abs=2.5)  # Tied neighbours may move a row.


def test_baselines_and_any_classifier_beat_the_most_frequent_sense(config):
    methods = ["svm", "1-nn", "self-training", "sklearn.naive_bayes.BernoulliNB", "forest", "lgc"]
    forest = "classifiers.forest={class='sklearn.ensemble.ExtraTreesClassifier', n_estimators=20}"
    folder = run_experiment(config, overrides=[f"method={methods}", "ratio=1", "k=8", forest])
    scores = {row["method"]: float(row["f1"]) for row in rows_of(folder / "results.csv", pos="all")}
    assert list(scores) == methods
    assert min(scores.values()) > 50


def test_the_clean_protocol_chooses_without_the_test_answers(config):
    overrides = ["protocol='clean'", "method='lgc'", "k=[60,3,8]", "scope=['word','corpus']"]
    rows = rows_of(run_experiment(config, "a", overrides=overrides) / "results.csv", pos="all")
    assert [(row["scope"], row["scored"]) for row in rows] == [("word", "40")] * 4 + [
        ("corpus", "40")
    ] * 4
    assert rows[3]["k"] in ("3", "8")
    Path("test.csv").write_text(Path("test.csv").read_text().replace(",s0", ",s1"))
    again = rows_of(run_experiment(config, "b", overrides=overrides) / "results.csv", pos="all")
    assert [row["k"] for row in again] == [row["k"] for row in rows]
    assert again[3]["f1"] != rows[3]["f1"]


def test_resuming_does_only_what_a_kill_left_undone(config, monkeypatch):
    folder = run_experiment(config, n_jobs=1)
    whole, journal = (folder / "results.csv").read_text(), folder / "journal.jsonl"
    lines = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join(lines[:4]) + lines[4][:30])
    (folder / "results.csv").unlink()
    asked, evaluate = [], Grid.evaluate
    monkeypatch.setattr(
        Grid, "evaluate", lambda grid, s, *rest: asked.extend(s) or evaluate(grid, s, *rest)
    )
    run_experiment(config, n_jobs=2)
    run_experiment(config)
    assert len(asked) == 2
    assert (folder / "results.csv").read_text() == whole


def test_resuming_refuses_a_changed_config_or_corpus(cli, config):
    journal = run_experiment(config) / "journal.jsonl"
    before = journal.read_bytes()
    assert "was started: seed." in cli("experiment", config, "--set", "seed=1").err
    Path("train.csv").write_text(Path("train.csv").read_text().replace(",s2", ",s1", 1))
    assert "was started: the corpus toy." in cli("experiment", config).err
    assert journal.read_bytes() == before


def test_a_name_is_never_a_formula(config):
    overrides = ["corpus='=1+1'", "corpora.'=1+1'.train='train.csv'", "method='mfs'"]
    row = rows_of(run_experiment(config, overrides=overrides) / "results.csv")[0]
    assert (row["corpus"], row["k"], row["scope"]) == ("'=1+1", "", "")


def test_a_folder_of_other_files_is_left_alone(cli, config):
    Path("results/toy").mkdir(parents=True)
    Path("results/toy/results.csv").write_text("mine")
    assert "holds other files" in cli("experiment", config).err
    assert Path("results/toy/results.csv").read_text() == "mine"


def test_every_missing_input_is_listed_before_any_work(cli, config, monkeypatch):
    monkeypatch.setattr("fastwsd.data.installed.nltk_folders", list)
    corpora = "corpus=['toy','senseval3','semeval2007','semcor-sample']"
    outcome = cli("experiment", config, "--set", corpora, "--set", "embedding='glove.txt'")
    for part in "EnglishLS.test.key: get it from http", "task17", "download semcor", "glove.txt":
        assert part in outcome.err
    assert (outcome.code, Path("results").exists()) == (1, False)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("trails=3", "Did you mean 'trials'?"),
        ("k=[0]", "k has the value 0"),
        ("ratio=25", "ratio has the value 25"),
        ("alpha=true", "alpha has the value True"),
        ("metric=cosine", "Write TOML"),
        ("method='LP'", "Did you mean 'lp'?"),
        ("method='pathlib.Path'", "no scikit-learn classifier"),
        ("method='lesk'", "definitions"),
        ("method=[]", "names no method"),
        ("k=[]", "k is empty"),
        ("corpus='senseval'", "Unknown corpus"),
        ("embeddings.cues={model='cues', paper=true}", "does not suit"),
        ("grid=[{corpus='toy'}]", "unknown key 'corpus'"),
        ("trials=1000000", "Ask for fewer"),
        ("figures='ranks'\nratio=1", "two rows and two columns"),
    ],
)
def test_a_bad_config_is_explained(cli, config, line, cause):
    outcome = cli("experiment", config, "--set", line)
    assert cause in outcome.err
    assert (outcome.code, Path("results").exists()) == (1, False)


def test_trains_its_vectors_once_and_draws_its_figures(config):
    pytest.importorskip("gensim")
    pytest.importorskip("matplotlib")
    Path("text.txt").write_text(Path("train.csv").read_text())
    Path("more.toml").write_text("""
        extends = "toy.toml"
        embedding = "own"
        figures = ["ranks", "ratios", "distances"]
        embeddings.own = { train = "cbow", dimensions = 5, text = "text.txt" }
        published."A | B" = { "100%" = 99.5 }
    """)
    folder = run_experiment("more.toml")
    [trained] = Path("results/trained").iterdir()
    written = trained.stat().st_mtime_ns
    assert run_experiment("more.toml") == folder
    assert trained.stat().st_mtime_ns == written
    pictures = {path.name for path in folder.glob("*.png")}
    assert pictures == {"ranks.png", "ratios.png", "distances-toy-own.png"}
    tables = (folder / "tables.md").read_text()
    assert "| A &#124; B, as published | – | 99.5 |" in tables
    assert "Friedman χ²(5)" in tables


def test_a_balanced_sample_takes_the_commonest_senses(config):
    spec = {"train": ["train.csv"], "senses": 2, "per_sense": 9}
    data = load_corpus(spec, Path, 0, definitions=False)
    assert data.senses == [["s0"], ["s0"]]
    assert (np.diff(data.starts).tolist(), data.n_training.tolist()) == ([9, 9], [6, 6])


def test_the_committed_configs_have_the_papers_sizes():
    sizes = {}
    for path in COMMITTED.glob("*.toml"):
        config = read_config(path)
        settings = settings_of(config)
        for name in {setting.embedding for setting in settings} - {""}:
            describe_embedding(name, config)
        sizes[path.stem] = len(settings) // len(config["corpus"])
    expected = {"table2": 64, "table3": 22, "table4": 5, "table5": 129, "grid": 256, "figure3": 0}
    assert (expected | {"figure2a": 64, "figure2b": 5, "figure2c": 5}).items() <= sizes.items()


def test_senseval3s_most_frequent_sense_and_definitions(data, tmp_path):
    (config := tmp_path / "mfs.toml").write_text("corpus = 'senseval3'\nmethod = 'mfs'")
    [row] = rows_of(run_experiment(config, tmp_path) / "results.csv", pos="all")
    assert row["scored"] == "3944"
    assert float(row["f1"]) == pytest.approx(55.2, abs=0.15)  # Senses that tie decide the rest.
    corpus = load_corpus(describe_corpus("senseval3", DEFAULTS), data.joinpath, 0, definitions=True)
    assert "chemistry" in corpus.definitions["activate.v", "38202"]
