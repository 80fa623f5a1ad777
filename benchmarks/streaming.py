"""Processor time and peak memory of tag, find and predict on an input and on ten times as much.

    python -m benchmarks.streaming TEXT VECTORS [CASE...]

TEXT is English prose, which is repeated if it is too short, and VECTORS a file of word vectors.
"""

import csv
import gzip
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from subprocess import DEVNULL, Popen

EXAMPLE = Path(__file__).parents[1] / "examples" / "senses.csv"
TAG = ["tag", "--model", "fast", "-i"]
FIND = ["find", "bank", "line", "hard", "serve", "interest", "make", "time", "-i"]
PREDICT = ["predict", "model.wsd"]
# The command, the input, its size in characters, and the output.
CASES = {
    "tag-document": (TAG, "in.txt", 100_000, "out.jsonl"),
    "tag-records": (TAG, "in.jsonl.gz", 100_000, "out.csv"),
    "find-document": (FIND, "in.txt", 10_000_000, "out.csv"),
    "find-records": (FIND, "in.jsonl.gz", 10_000_000, "out.jsonl"),
    "find-folder": (FIND, "in", 1_000_000, "out.xlsx"),
    "predict-document": (PREDICT, "in.txt", 10_000_000, "out.jsonl"),
    "predict-table": (PREDICT, "in.csv", 5_000_000, "out.csv"),
}


def paragraphs(text: Path, size: int) -> Iterator[str]:
    while size > 0:
        with text.open(encoding="utf-8", errors="replace") as file:
            for is_blank, lines in groupby(file, str.isspace):
                if size > 0 and not is_blank:
                    yield (paragraph := "".join(lines))
                    size -= len(paragraph)


def write_input(path: Path, texts: Iterator[str]) -> None:
    if not path.suffix:
        for number, text in enumerate(texts):
            (folder := path / str(number // 1000)).mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.txt").write_text(text, encoding="utf-8")
        return
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", encoding="utf-8") as file:
        if path.suffix == ".txt":
            file.writelines(f"{text}\n" for text in texts)
        elif path.suffix == ".gz":
            file.writelines(json.dumps({"id": n, "text": t}) + "\n" for n, t in enumerate(texts))
        else:
            rows = ((n, "bank", f"{t[:80]} [[bank]] {t[80:160]}") for n, t in enumerate(texts))
            (table := csv.writer(file)).writerow(["id", "word", "text"])
            table.writerows(rows)


def measure(arguments: list[str], folder: str) -> tuple[float, float]:
    """Seconds of processor time, and megabytes."""
    command = [sys.executable, "-m", "fastwsd", *arguments]
    process = Popen(command, cwd=folder, stdout=DEVNULL, stderr=DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: fastwsd {' '.join(arguments)}")
    unit = 1 if sys.platform == "darwin" else 1024
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6


def main(text: Path, vectors: Path, cases: list[str]) -> None:
    print("| Case | Text | Seconds | At 10× | Ratio | MB | At 10× | Ratio |\n" + "|---" * 8 + "|")
    for case in cases:
        command, source, size, output = CASES[case]
        results = []
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                if command is PREDICT:
                    fit = ["propagate", str(EXAMPLE), "--model", str(vectors), "-o", "fitted.csv"]
                    measure([*fit, "--save", "model.wsd"], folder)
                elif command is TAG and scale == 1:
                    measure(["download", "fast"], folder)
                write_input(Path(folder, source), paragraphs(text, scale * size))
                results.append(measure([*command, source, "-o", output], folder))
        (time, memory), (long_time, long_memory) = results
        print(
            f"| {case} | {size / 1e6:g} MB | {time:.1f} | {long_time:.1f} | {long_time / time:.1f} "
            f"| {memory:.0f} | {long_memory:.0f} | {long_memory / memory:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).resolve(), sys.argv[3:] or list(CASES))
