"""The tagger on today's English: senses that WordNet lacks, repeated words, and expressions.

    python -m benchmarks.modern_text [MODEL...]

The development sets in benchmarks/modern/ are model-written and model-labelled, independently of
the bundled glossary. [[…]] marks a use that WordNet lacks, a repeated word or an expression, and
{{…}} a use that it has, of a word that also has a newer one. "Unchecked" is the same tagger
without its model of coverage and its new senses.
"""

import csv
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fastwsd.tagger import TaggedWord, Tagger
from fastwsd.tagger.model_file import load_model, save_model

CONFIDENT = 0.5
MARK = re.compile(r"\[\[(.*?)\]\]|\{\{(.*?)\}\}")
Place = tuple[int, int]


def load(name: str) -> list[dict[str, str]]:
    with (Path(__file__).parent / "modern" / f"{name}.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def marked(text: str) -> list[Place]:
    """The places of the [[…]], once all marks are gone."""
    marks = enumerate(MARK.finditer(text))
    return [(mark.start() - 4 * n, mark.end() - 4 * n - 4) for n, mark in marks if mark[1]]


def tag(tagger: Tagger, rows: list[dict[str, str]]) -> list[dict[Place, TaggedWord]]:
    texts = (MARK.sub(r"\1\2", row["text"]) for row in rows)
    return [{(word.start, word.end): word for word in words} for words in tagger.pipe(texts)]


def confident(tagger: Tagger, rows: list[dict[str, str]]) -> set[tuple[int, int]]:
    """The row and offset of each word that has a confident sense of WordNet's, or lies in one."""
    return {
        (number, word.start + part.start())
        for number, words in enumerate(tag(tagger, rows))
        for word in words.values()
        if word.synset and word.score >= CONFIDENT
        for part in re.finditer(r"\w+", word.text)
    }


def unlisted(tagger: Tagger, unchecked: Tagger) -> str:
    rows = load("sentences")
    uses = {(n, start) for n, row in enumerate(rows) for start, _ in marked(row["text"])}
    before, after = confident(unchecked, rows), confident(tagger, rows)
    new = {
        (n, w.start) for n, ws in enumerate(tag(tagger, rows)) for w in ws.values() if not w.synset
    }
    others, beyond = before - uses, uses - new
    return (
        f"{len(uses)} unlisted uses with a confident WordNet sense: "
        f"{len(after & uses) / len(uses):.1%} (unchecked {len(before & uses) / len(uses):.1%}), "
        f"keeping {len(after & others) / len(others):.1%} of {len(others)} other confident words\n"
        f"  given a new sense: {len(new & uses)}, and {len(new - uses)} unmarked words; of the "
        f"other {len(beyond)}, {len(after & beyond)} confident, unchecked {len(before & beyond)}"
    )


def repeats(tagger: Tagger) -> str:
    rows, right = load("repeats"), {True: [], False: []}
    texts, spans = (
        (MARK.sub(r"\1", row["text"]) for row in rows),
        (marked(row["text"]) for row in rows),
    )
    for row, words in zip(rows, tagger.pipe(texts, spans), strict=True):
        keys = row["first"].split(), row["second"].split()
        right[set(keys[0]).isdisjoint(keys[1])] += [
            word.sense in own for word, own in zip(words, keys, strict=True)
        ]
    two, one = np.mean(right[True]), np.mean(right[False])
    return f"a word twice, right: {two:.1%} in two senses, {one:.1%} in one"


def expressions(tagger: Tagger) -> str:
    rows, joined = load("expressions"), {"yes": [], "no": []}
    for row, words in zip(rows, tag(tagger, rows), strict=True):
        joined[row["joined"]].append(any(w.lemma == row["lemma"].lower() for w in words.values()))
    meant, literal = map(np.mean, joined.values())
    return f"joined: {meant:.1%} of expressions, {literal:.1%} of literal phrases"


def main() -> None:
    for name in sys.argv[1:] or ["base", "fast"]:
        with TemporaryDirectory() as folder:
            path = Path(folder, "unchecked.npz")
            save_model(load_model(name).with_part("coverage", {}).with_part("new", {}), path)
            tagger, unchecked = Tagger.load(name), Tagger.load(path)
        print(f"{name}: {unlisted(tagger, unchecked)}")
        print(
            f"  {repeats(tagger)}\n  {expressions(tagger)}\n  unchecked, {expressions(unchecked)}"
        )


if __name__ == "__main__":
    main()
