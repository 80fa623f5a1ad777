"""How well and how fast `find` finds words. FASTWSD_DATA names the folder of corpora.

python -m benchmarks.finding
"""

import logging
import os
import re
import timeit
from collections import Counter
from functools import partial
from pathlib import Path

import fastwsd
from fastwsd._utils.decoding import read_text
from fastwsd.corpora.all_words import read_sentences
from fastwsd.data.sentences import Token
from fastwsd.data.words.matcher import Matcher

NAMES = ("person", "group", "location")  # SemCor's lemmas for proper names


def agreement_with_semcor(data: Path, words: slice = slice(300)) -> tuple[float, float]:
    """Precision and recall on the tagged one-word tokens, for lemmas of these ranks."""

    def is_scored(token: Token) -> bool:
        is_one_word = " " not in token.text and "_" not in token.lemma
        return bool(token.lemma and token.senses) and is_one_word and token.lemma not in NAMES

    sentences = list(read_sentences(data / "semcor"))
    counts = Counter(t.lemma.lower() for s in sentences for t in s.tokens if is_scored(t))
    wanted = dict(counts.most_common()[words])
    matcher, right, found = Matcher(list(wanted)), 0, 0
    for sentence in sentences:
        lemmas = {(t.start, t.end): t.lemma.lower() for t in sentence.tokens if is_scored(t)}
        for word, start, end in matcher.find(sentence.text):
            found += (start, end) in lemmas
            right += lemmas.get((start, end)) == word
    return right / found, right / sum(wanted.values())


def search_word_by_word(words: list[str], files: list[Path]) -> int:
    """The baseline: a plain regular expression for each word. It only counts."""
    patterns = [re.compile(rf"\b{word}(?:s|ed|ing)?\b", re.IGNORECASE) for word in words]
    return sum(len(pattern.findall(text)) for text in map(read_text, files) for pattern in patterns)


def measure_speed(files: list[Path]) -> None:
    counts = Counter(re.findall(r"\b[a-z]{4,}\b", " ".join(map(read_text, files))))
    middling = [word for word, _ in counts.most_common()[2000:]]
    size = sum(file.stat().st_size for file in files) / 1e6
    for words in (middling[:1], middling[:20]):
        ours, theirs = (
            min(timeit.repeat(partial(way, words, files), number=1, repeat=3))
            for way in (fastwsd.find, search_word_by_word)
        )
        print(f"find {len(words)} words in {size:.0f} MB: {ours:.2f} s; one by one {theirs:.2f} s")


if __name__ == "__main__":
    logging.getLogger("fastwsd").setLevel(logging.ERROR)
    folder = Path(os.environ["FASTWSD_DATA"])
    for ranks in slice(0, 300), slice(300, 3000):
        precision, recall = agreement_with_semcor(folder, ranks)
        print(f"SemCor's lemmas {ranks.start + 1} to {ranks.stop}: ", end="")
        print(f"precision {precision:.2%}, recall {recall:.2%}")
    measure_speed(sorted(folder.glob("plain-text/*.txt")))
