"""Time every command and public call from process start to exit, on a small and a large input.

    python -m benchmarks.interfaces

The inputs come from FASTWSD_DATA: the "line" and "serve" corpora, Reuters' news and SemCor.
"""

import csv
import html
import os
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import fastwsd
from benchmarks import workloads


class Size(NamedTuple):
    rows: int  # of a table, of which a tenth are labelled
    searched: int  # characters
    tagged: int
    vectors: int
    all_words: str
    semcor: int  # files


SIZES = [
    Size(40, 10_000, 100, 200, "semeval2007", 3),
    Size(3000, 8_000_000, 100_000, 30_000, "ALL", 100),
]
EXPERIMENT = """
corpus = "mine"
embedding = "base"
method = ["lp", "lgc", "grf", "omni", "svm"]
k = [3, 5, 10]
ratio = [0.5, 1.0]
corpora.mine.train = "gold.csv"
"""
NLP = "import spacy; nlp = spacy.blank('en'); nlp.add_pipe('fastwsd', config={'model': 'fast'})"
PARAGRAPHS = "open('tagged.txt').read().split('\\n\\n')"
GRAPH = "X, y = np.load('X.npy'), np.load('y.npy')"
# In order: a case may use what an earlier one wrote or cached.
COMMANDS = {
    "--help": "--help",
    "info": "info",
    "cache": "cache",
    "download, already present": "download fast",
    "find": "find bank interest rate share -i searched.txt -o found.csv",
    "propagate, encoding": "propagate rows.csv -o senses.csv --save my.wsd",
    "propagate": "propagate rows.csv -o senses.csv",
    "propagate --method grf": "propagate rows.csv --method grf -o grf.csv",
    "propagate --method network": "propagate rows.csv --method network -o network.csv",
    "propagate to XLSX": "propagate rows.csv -o senses.xlsx",
    "propagate --model cues": "propagate rows.csv --model cues -o cues.csv",
    "propagate with Word2Vec": "propagate rows.csv --model word2vec.bin -o static.csv",
    "predict": "predict my.wsd rows.csv -o predicted.csv",
    "suggest": "suggest rows.csv -n 10 -o sheet.csv",
    "report": "report senses.csv -o report.html",
    "discover": "discover rows.csv -o clusters.csv",
    "compare": "compare rows.csv --by year -o shares.csv",
    "examples": "examples rows.csv -o examples.csv",
    "propagate --senses": "propagate rows.csv --senses glossary.csv -o defined.csv",
    "score": "score gold.csv senses.csv",
    "tag": "tag -i tagged.txt -o base.jsonl",
    "tag --model fast": "tag -i tagged.txt --model fast -o fast.jsonl",
    "find in HTML": "find bank interest rate share -i searched.html -o page.csv",
    "experiment": "experiment grid.toml",
    "train vectors": "train vectors searched.txt --epochs 1 -o vectors.bin",
    "train lstm": "train lstm searched.txt --tokens 100000 -o lstm.safetensors",
    "train networks": "train networks semcor -o networks.wsd",
}
CALLS = {
    "import fastwsd": "",
    "read": "fastwsd.read('rows.csv')",
    "read and write, XLSX": "fastwsd.write(fastwsd.read('senses.xlsx'), 'copy.xlsx')",
    "find": "fastwsd.find(['bank', 'interest', 'rate', 'share'], 'searched.txt')",
    "encode": "fastwsd.encode(fastwsd.read('rows.csv'))",
    "Disambiguator.fit and save": "fastwsd.Disambiguator().fit('rows.csv').save('again.wsd')",
    "Disambiguator.load and predict": "fastwsd.Disambiguator.load('my.wsd').predict('rows.csv')",
    "Disambiguator.suggest": "fastwsd.Disambiguator().suggest('rows.csv', n=10)",
    "label, to the first question": "from fastwsd.labelling.session import Session; "
    "Session('rows.csv', fastwsd.Disambiguator()).current",
    "report": "fastwsd.report('senses.csv', 'again.html')",
    "discover": "fastwsd.discover('rows.csv')",
    "compare": "fastwsd.compare('rows.csv', 'year')",
    "Disambiguator.load and a call": "fastwsd.Disambiguator.load('my.wsd')('The line went dead.')",
    "score": "fastwsd.score('gold.csv', 'senses.csv')",
    "Tagger.pipe": f"list(fastwsd.Tagger.load().pipe({PARAGRAPHS}))",
    "Tagger.pipe, fast": f"list(fastwsd.Tagger.load('fast').pipe({PARAGRAPHS}))",
    "spaCy, fast": f"{NLP}; list(nlp.pipe({PARAGRAPHS}))",
    "Tagger.disambiguate, fast": "fastwsd.Tagger.load('fast').disambiguate(fastwsd.read('x.xml'))",
    "WordNetworks.load and predict": "fastwsd.WordNetworks.load('networks.wsd')"
    ".predict(fastwsd.read('rows.csv'))",
    "pairwise_distances, to 1,000": f"{GRAPH}; fastwsd.pairwise_distances(X, X[:1000])",
    "kneighbors": f"{GRAPH}; fastwsd.kneighbors(X, 10)",
    "knn_graph": f"{GRAPH}; fastwsd.knn_graph(X, 10)",
    **{
        f"{name}.fit": f"{GRAPH}; fastwsd.{name}().fit(X, y)"
        for name in ("LP", "LGC", "GRF", "OMNI")
    },
    "critical_difference": "fastwsd.evaluation.critical_difference(9, 3)",
}


def write_inputs(folder: Path, size: Size) -> None:
    data = Path(os.environ["FASTWSD_DATA"])
    rows = [
        r for word in ("line", "serve") for r in fastwsd.read(data / f"line-hard-serve/{word}.pos")
    ]
    rows = random.Random(0).sample(rows, size.rows)
    for name, every in ("gold.csv", 1), ("rows.csv", 10):
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            (table := csv.writer(file)).writerow(
                ["id", "word", "text", "start", "end", "sense", "year"]
            )
            for n, row in enumerate(rows):
                sense = "" if n % every else row.senses[0]
                table.writerow([n, row.word, row.text, row.start, row.end, sense, 1990 + n % 3])
    with (folder / "glossary.csv").open("w", newline="", encoding="utf-8") as file:
        senses = sorted({(row.word, row.senses[0], row.senses[0].lower()) for row in rows})
        csv.writer(file).writerows([("word", "sense", "definition"), *senses])
    news = (data / "plain-text/reuters.txt").read_text("utf-8", errors="replace")
    (folder / "searched.txt").write_text(news[: size.searched], "utf-8")
    page = html.escape(news[: size.searched]).replace("\n\n", "<p>")
    (folder / "searched.html").write_text(page, "utf-8")
    (folder / "tagged.txt").write_text(news[: size.tagged], "ascii", errors="replace")
    (folder / "grid.toml").write_text(EXPERIMENT)
    shutil.copy(data / "word2vec-sample.bin", folder / "word2vec.bin")
    shutil.copy(data / f"all-words/{size.all_words}/{size.all_words}.data.xml", folder / "x.xml")
    (folder / "semcor").mkdir()
    for file in sorted(data.glob("semcor/brown1/*/*"))[: size.semcor]:
        shutil.copy(file, folder / "semcor")
    np.save(folder / "X.npy", workloads.vectors(workloads.default_source(), size.vectors))
    np.save(folder / "y.npy", np.resize([0, 1, 2, *[-1] * 57], size.vectors))


def seconds(arguments: list[str], folder: Path) -> float:
    start = time.perf_counter()
    settings = os.environ | {"FASTWSD_CACHE": str(folder.parent / "cache")}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=settings, capture_output=True
    )
    if done.returncode:
        raise SystemExit(f"{shlex.join(arguments)} failed:\n{done.stderr.decode()}")
    return time.perf_counter() - start


def main() -> None:
    tables = {
        "Command": {name: ["-m", "fastwsd", *line.split()] for name, line in COMMANDS.items()},
        "Python": {
            name: ["-c", f"import fastwsd{', numpy as np' * ('np.' in code)}\n{code}"]
            for name, code in CALLS.items()
        },
    }
    with tempfile.TemporaryDirectory() as temporary:
        folders = [Path(temporary, str(size.rows)) for size in SIZES]
        for folder, size in zip(folders, SIZES, strict=True):
            folder.mkdir()
            write_inputs(folder, size)
        for model in ("base", "fast"):
            seconds(["-m", "fastwsd", "download", model], folders[0])
        for title, cases in tables.items():
            print(f"\n| {title} | Small, s | Large, s |\n|---|--:|--:|")
            for name, arguments in cases.items():
                small, large = (seconds(arguments, folder) for folder in folders)
                print(f"| `{name}` | {small:.2f} | {large:.2f} |", flush=True)


if __name__ == "__main__":
    main()
