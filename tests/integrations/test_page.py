import shutil
from pathlib import Path

import fastwsd

GRID = """
corpus = "mine"
embedding = "cues"
method = "grf"
corpora.mine = { train = "rows.csv", test = "rows.csv" }
"""


def test_the_example_in_the_docs(processes, example, vectors, tmp_path, monkeypatch, run_example):
    monkeypatch.chdir(tmp_path)
    shutil.copy(example, "rows.csv")
    Path("grid.toml").write_text(GRID)
    swaps = {
        "tcp://10.0.0.5:8786": processes.address,
        "google-bert/bert-base-uncased": vectors.as_posix(),
        "experiments/table4.toml": "grid.toml",
    }
    rows = fastwsd.read(example)
    given = {"texts": ["A river bank."], "instances": rows, "tables": [rows[:3], rows[3:]]}
    names = run_example("docs/large-corpora.md", swaps.items(), **given)
    assert [sense for table in names["answers"] for sense in table] == names["wsd"].predict(rows)
    assert list(Path("results/grid").glob("*.csv"))
