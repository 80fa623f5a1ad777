"""Processor time and peak memory of tag, find and predict on an input and on ten times as much.

    python -m benchmarks.streaming TEXT VECTORS [CASE...]

TEXT is English prose, which is repeated if it is too short, and VECTORS a file of word vectors.
The case `glossary` only reads one, which is held in memory.
"""

import csv
import gzip
import html
import json
import os
import re
import sys
import tempfile
import zlib
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from subprocess import DEVNULL, Popen

EXAMPLE = Path(__file__).parents[1] / "examples" / "senses.csv"
FASTWSD = ["-m", "fastwsd"]
TAG = [*FASTWSD, "tag", "--model", "fast", "-i"]
FIND = [*FASTWSD, "find", "bank", "line", "hard", "serve", "interest", "make", "time", "-i"]
GLOSSARY = ["-c", "import sys, fastwsd.data.glossary as g; g.Glossary(sys.argv[1])"]
PREDICT = [*FASTWSD, "predict", "model.wsd"]
# The command, the input, its size in characters, and the output.
CASES = {
    "tag-document": (TAG, "in.txt", 100_000, "out.jsonl"),
    "tag-records": (TAG, "in.jsonl.gz", 100_000, "out.csv"),
    "find-document": (FIND, "in.txt", 10_000_000, "out.csv"),
    "find-records": (FIND, "in.jsonl.gz", 10_000_000, "out.jsonl"),
    "find-folder": (FIND, "in", 1_000_000, "out.xlsx"),
    "find-html": (FIND, "in.html", 5_000_000, "out.csv"),
    "find-pdf": (FIND, "in.pdf", 2_000_000, "out.csv"),
    "glossary": (GLOSSARY, "senses.csv", 400_000, "out.csv"),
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
    if path.suffix == ".pdf":
        write_pdf(path, texts)
        return
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", encoding="utf-8") as file:
        if path.suffix == ".txt":
            file.writelines(f"{text}\n" for text in texts)
        elif path.suffix == ".html":
            file.writelines(f'<p class="a"><b>§</b> {html.escape(text)}</p>\n' for text in texts)
        elif path.name == "senses.csv":
            csv.writer(file).writerows(glossary_rows(texts))
        elif path.suffix == ".gz":
            file.writelines(json.dumps({"id": n, "text": t}) + "\n" for n, t in enumerate(texts))
        else:
            rows = ((n, "bank", f"{t[:80]} [[bank]] {t[80:160]}") for n, t in enumerate(texts))
            (table := csv.writer(file)).writerow(["id", "word", "text"])
            table.writerows(rows)


def glossary_rows(texts: Iterator[str]) -> Iterator[list[str]]:
    """Each word is new, and has four senses with a definition and two examples."""
    yield ["word", "sense", "definition", "examples"]
    for number, text in enumerate(texts):
        word = "q" + "".join(chr(ord("a") + int(digit)) for digit in str(number // 4))
        text = " ".join(re.findall(r"\w+", text))
        examples = f"{text[:40]} {word} {text[40:80]}||The {word} {text[80:160]}"
        yield [word, f"sense {number}", text[:100], examples]


def write_pdf(path: Path, texts: Iterator[str]) -> None:
    """Pages of 50 lines, each in a compressed stream."""
    lines = (line for text in texts for line in re.sub(r"[^\w\s.,]", "", text).splitlines())
    font = b"<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    with path.open("wb") as file:
        file.write(b"%PDF-1.4\n")
        places, kids = {}, []

        def add(number: int, content: bytes) -> None:
            places[number] = file.tell()
            file.write(b"%d 0 obj\n%b\nendobj\n" % (number, content))

        while page := "".join(f"({line})'" for line in islice(lines, 50)):
            data = zlib.compress(f"BT /F 10 Tf 14 TL 50 780 Td {page} ET".encode())
            number = 3 + len(places)
            add(
                number,
                b"<</Length %d/Filter/FlateDecode>>stream\n%b\nendstream" % (len(data), data),
            )
            add(number + 1, b"<</Type/Page/Parent 2 0 R/Contents %d 0 R>>" % number)
            kids.append(b"%d 0 R" % (number + 1))
        tree = b"<</Type/Pages/MediaBox[0 0 600 800]/Resources%b/Kids[%b]/Count %d>>"
        add(2, tree % (font, b" ".join(kids), len(kids)))
        add(1, b"<</Type/Catalog/Pages 2 0 R>>")
        start, size = file.tell(), len(places) + 1
        file.write(b"xref\n0 %d\n0000000000 65535 f \n" % size)
        file.writelines(b"%010d 00000 n \n" % places[number] for number in sorted(places))
        file.write(b"trailer<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (size, start))


def measure(arguments: list[str], folder: str) -> tuple[float, float]:
    """Seconds of processor time in all its processes, and the megabytes of the largest."""
    command = [sys.executable, *arguments]
    process = Popen(command, cwd=folder, stdout=DEVNULL, stderr=DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: python {' '.join(arguments)}")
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
                    measure([*FASTWSD, *fit, "--save", "model.wsd"], folder)
                elif command is TAG and scale == 1:
                    measure([*FASTWSD, "download", "fast"], folder)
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
