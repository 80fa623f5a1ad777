"""Time and peak memory of `fastwsd propagate` with static vectors, from start to exit.

    python -m benchmarks.million [--rows N] [--words N] [--largest N] [--dimensions N] [OPTION...]

The table and the vectors are synthetic. Other options, such as --method, go to the command.
"""

import argparse
import csv
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

VOCABULARY, TOPICS, SENSES = 100_000, 200, 5
SIDE = 15  # words on each side of the target
ON_TOPIC, LABELLED = 0.3, 0.05  # shares of a text's words, and of the rows


def write_vectors(path: Path, n_words: int, dimensions: int) -> None:
    """Word2Vec's binary format. Word n lies near the centre of topic n % TOPICS."""
    random = np.random.default_rng(0)
    centres = random.standard_normal((TOPICS, dimensions), np.float32)
    names = [f"w{n}" for n in range(VOCABULARY)] + [f"target{n}" for n in range(n_words)]
    with path.open("wb") as file:
        file.write(f"{len(names)} {dimensions}\n".encode())
        for number, name in enumerate(names):
            vector = centres[number % TOPICS] + random.standard_normal(dimensions, np.float32)
            file.write(f"{name} ".encode() + vector.astype("<f4").tobytes())


def write_table(path: Path, n_rows: int, n_words: int, largest: int) -> None:
    """Rows in random order, of which `largest` or its equal share have the first word."""
    random = np.random.default_rng(1)
    words = np.arange(n_rows) % n_words
    words[:largest] = 0
    topics = np.array([random.permutation(TOPICS)[:SENSES] for _ in range(n_words)])
    names = np.array([f"w{n}" for n in range(VOCABULARY)], object)
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["word", "text", "sense", "truth"])
        for part in np.array_split(random.permutation(words), n_rows // 10_000 + 1):
            shape, senses = (len(part), 2 * SIDE), random.integers(SENSES, size=len(part))
            common = (VOCABULARY ** random.random(shape)).astype(int)  # Zipf's law
            topical = common - common % TOPICS + topics[part, senses, None]
            texts = names[np.where(random.random(shape) < ON_TOPIC, topical, common)].tolist()
            labels = np.where(random.random(len(part)) < LABELLED, senses.astype(str), "")
            for word, text, label, sense in zip(part, texts, labels, senses, strict=True):
                text.insert(SIDE, f"[[target{word}]]")
                table.writerow([f"target{word}", " ".join(text), label, sense])


def accuracy(output: Path) -> float:
    with output.open(newline="") as file:
        rows = (row for row in csv.DictReader(file) if row["source"] != "given")
        return float(np.mean([row["sense"] == row["truth"] for row in rows]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--words", type=int, default=1000)
    parser.add_argument("--largest", type=int, default=0, help="the rows of the commonest word")
    parser.add_argument("--dimensions", type=int, default=300)
    size, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        table, vectors, output = (Path(folder, name) for name in ("in.csv", "w.bin", "out.csv"))
        write_vectors(vectors, size.words, size.dimensions)
        write_table(table, size.rows, size.words, size.largest)
        command = ["fastwsd", "propagate", table, "--model", vectors, "-o", output, *options]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", *command], check=True)
        seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(
            f"{size.rows:,} rows: {seconds:.0f} s, {used.ru_utime + used.ru_stime:.0f} s of CPU, "
            f"{peak / 1e9:.2f} GB, {accuracy(output):.1%} right"
        )


if __name__ == "__main__":
    main()
