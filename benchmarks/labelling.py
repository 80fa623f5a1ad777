"""How long `find`, `label` and `report` take, encoding apart. To print the figures:

python -m benchmarks.labelling TEXT_FILE...
"""

import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

import fastwsd
from fastwsd.corpora.decoding import read_text
from fastwsd.corpora.forms import WordMatcher
from fastwsd.labelling.session import Session

SENSES = 6
READING_SECONDS = 0.3  # before an answer; with many labels, the next row is chosen meanwhile


class Clusters:
    """Stands in for an encoder: a cloud of BERT-sized vectors for each sense."""

    def encode(self, instances: Sequence[fastwsd.Instance]) -> np.ndarray:
        rng = np.random.default_rng(0)
        places = rng.standard_normal((len(instances), 24), np.float32)
        places[np.arange(len(instances)), [int(i.row["truth"]) for i in instances]] += 4
        noise = rng.standard_normal((len(instances), 768), np.float32)
        return places @ rng.standard_normal((24, 768), np.float32) + 2 * noise


def one_word(size: int, labels: int) -> list[fastwsd.Instance]:
    side = "a passage of the usual length " * 5
    return fastwsd.read(
        {
            "id": f"bank-{row}",
            "word": "bank",
            "text": f"{side}[[bank]] {row} {side}",
            "sense": str(row % SENSES) if row < labels else "",
            "truth": row % SENSES,
        }
        for row in range(size)
    )


def seconds(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def search_word_by_word(words: list[str], files: list[str]) -> int:
    """The baseline: one regular expression for each word. It only counts."""
    texts = map(read_text, files)
    return sum(1 for text in texts for word in words for _ in WordMatcher(word).spans(text))


def measure_find(files: list[str]) -> None:
    counts = Counter(re.findall(r"\b[a-z]{4,}\b", " ".join(map(read_text, files))))
    middling = [word for word, _ in counts.most_common()[2000:]]
    size = sum(Path(file).stat().st_size for file in files) / 1e6
    for words in (middling[:1], middling[:20]):
        ours, theirs = (seconds(way, words, files) for way in (fastwsd.find, search_word_by_word))
        print(f"find {len(words)} words in {size:.0f} MB: {ours:.2f} s; one by one {theirs:.2f} s")


def measure_label(folder: Path) -> None:
    cases = [(1000, 0, "csv"), (10_000, 0, "csv"), (10_000, 0, "xlsx"), (10_000, 1000, "csv")]
    for size, labels, suffix in cases:
        fastwsd.write(one_word(size, labels), path := folder / f"{size}-{labels}.{suffix}")
        session = Session(path, fastwsd.Disambiguator(Clusters()))
        waits = []
        for _ in range(30):
            time.sleep(READING_SECONDS * bool(labels))
            waits.append(seconds(session.answer, str(session.current.row["truth"])))
        print(
            f"label {size:,} rows, {labels:,} labelled, {suffix}: "
            f"median {np.median(waits):.3f} s, longest {max(waits):.3f} s"
        )


def measure_report(folder: Path) -> None:
    page, wsd = folder / "report.html", fastwsd.Disambiguator(Clusters())
    wait = seconds(fastwsd.report, one_word(10_000, 100), page, wsd)
    print(f"report 10,000 rows: {wait:.1f} s, {page.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        if sys.argv[1:]:
            measure_find(sys.argv[1:])
        measure_label(Path(name))
        measure_report(Path(name))
