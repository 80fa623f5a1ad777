"""The WordNet tagger's accuracy and speed, beside its peers.

    FASTWSD_DATA=DIR python -m benchmarks.tagging accuracy|speed|start|peers [MODEL...]

`accuracy` scores the all-words test sets, or with --development only SemEval-2007. `speed` sets
raw text through `pipe` against the float32 BERT-base forward pass alone, on the same news and
fiction. `peers` needs nltk with its data, and optionally pywsd 1.2.5.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

import fastwsd
from fastwsd.corpora.wordnet import WordNet
from fastwsd.data.instance import Instance
from fastwsd.tagger import TaggedWord, Tagger
from fastwsd.tagger.words import split_sentences

SENTENCE = "She sat on the bank of the river."
SETS = ("senseval2", "senseval3", "semeval2007", "semeval2013", "semeval2015")
POS = {"n": "nouns", "v": "verbs", "a": "adjectives", "r": "adverbs"}
Answers = Sequence[TaggedWord | None]


def data(name: str) -> Path:
    return Path(os.environ["FASTWSD_DATA"], name)


def load_gold(name: str) -> list[Instance]:
    folder = data("all-words") / name
    return fastwsd.read(folder / f"{name}.data.xml", folder / f"{name}.gold.key.txt")


def from_raw_text(tagger: Tagger, gold: list[Instance]) -> Iterator[TaggedWord | None]:
    """Tag each document as one string, and pick out the words that have exactly the gold spans."""
    texts, spans = [], []
    for _, document in groupby(gold, lambda one: one.id.rsplit(".", 2)[0]):
        texts.append("")
        spans.append([])
        for sentence, instances in groupby(document, lambda one: one.text):
            offset = len(texts[-1])
            spans[-1] += [(offset + one.start, offset + one.end) for one in instances]
            texts[-1] += f"{sentence} "
    for wanted, words in zip(spans, tagger.pipe(texts), strict=True):
        yield from map({(word.start, word.end): word for word in words}.get, wanted)


def subsets(gold: list[Instance]) -> dict[str, list[bool]]:
    first = {sense.key for sense in WordNet().senses() if sense.rank == 1}
    masks = {"all": [True] * len(gold)}
    masks |= {name: [one.id.startswith(name) for one in gold] for name in SETS}
    masks |= {name: [one.pos == pos for one in gold] for pos, name in POS.items()}
    return masks | {"not the first sense": [first.isdisjoint(one.senses) for one in gold]}


def report(name: str, gold: list[Instance], senses: Sequence[str | None]) -> None:
    """A missing answer counts as wrong, so with none missing this is F1."""
    right = np.array([sense in one.senses for one, sense in zip(gold, senses, strict=True)])
    masks = subsets(gold)
    figures = [
        f"{part} {100 * right[mask].mean():.1f}" for part, mask in masks.items() if any(mask)
    ]
    print(f"{name}: {', '.join(figures)}; {sum(s is None for s in senses)} unanswered", flush=True)


def calibration_error(gold: list[Instance], answers: Answers) -> float:
    pairs = [(w.score, w.sense in one.senses) for one, w in zip(gold, answers, strict=True) if w]
    scores, right = np.array(pairs).T
    return np.abs(np.bincount((scores * 9.999).astype(int), scores - right)).sum() / len(scores)


def accuracy(models: list[str], gold: list[Instance]) -> None:
    for model in models:
        tagger = Tagger.load(model)
        ways = {"given spans": tagger.disambiguate(gold), "raw": list(from_raw_text(tagger, gold))}
        for way, answers in ways.items():
            report(f"{model}, {tagger.precision}, {way}", gold, [w and w.sense for w in answers])
            print(f"  expected calibration error {calibration_error(gold, answers):.3f}")


def sample_texts(characters: int) -> list[str]:
    """News and fiction, in paragraphs."""
    texts = []
    for name in ("reuters.txt", "gutenberg.txt"):
        with (data("plain-text") / name).open(encoding="latin-1") as file:
            texts += file.read(characters // 2).split("\n\n")
    return texts


def timed(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def speed(models: list[str], characters: int) -> None:
    import torch
    from transformers import AutoModel, AutoTokenizer

    from fastwsd.encoders import DEFAULT_MODEL

    texts = sample_texts(characters)
    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_MODEL)
    bert = AutoModel.from_pretrained(DEFAULT_MODEL, dtype=torch.float32)
    sentences = [t[s.starts[0] : s.ends[-1]] for t in texts for s in split_sentences(t)]
    sentences.sort(key=lambda sentence: len(tokenizer.tokenize(sentence)))
    batches = [
        tokenizer(sentences[first : first + 16], padding=True, return_tensors="pt")
        for first in range(0, len(sentences), 16)
    ]
    words = sum(len(text.split()) for text in texts)
    with torch.inference_mode():
        bert(**batches[0])
        baseline = timed(lambda: [bert(**batch) for batch in batches])
    print(f"BERT-base, float32, forward pass alone: {words / baseline:,.0f} words a second")
    for model in models:
        tagger = Tagger.load(model, device="cpu")
        tagger(SENTENCE)
        seconds = statistics.median(timed(lambda t=tagger: list(t.pipe(texts))) for _ in range(3))
        latency = statistics.median(timed(lambda t=tagger: t(SENTENCE)) for _ in range(21))
        print(
            f"{model}, {tagger.precision}: {words / seconds:,.0f} words a second, "
            f"{baseline / seconds:.1f}×; one sentence {1000 * latency:.0f} ms"
        )


def start(models: list[str]) -> None:
    commands = {m: ["-m", "fastwsd", "tag", SENTENCE, "--model", m] for m in models}
    for name, command in (commands | {"import torch alone": ["-c", "import torch"]}).items():
        run = partial(subprocess.run, [sys.executable, *command], check=True, capture_output=True)
        print(f"{name}: {statistics.median(timed(run) for _ in range(5)):.2f} s")


def peers(gold: list[Instance]) -> None:
    """Each gets the gold lemma and part of speech, and falls back on the first sense."""
    from nltk.corpus import wordnet
    from nltk.wsd import lesk

    systems: dict[str, Callable[[Instance, str], Any]] = {
        "NLTK's Lesk": lambda one, lemma: lesk(
            one.text.lower().split(), lemma, synsets=wordnet.synsets(lemma, one.pos)
        ),
    }
    if find_spec("pywsd"):
        from pywsd import lesk as pywsd

        systems["pywsd, simple Lesk"] = lambda one, w: pywsd.simple_lesk(one.text, w, one.pos)
        systems["pywsd, adapted Lesk"] = lambda one, w: pywsd.adapted_lesk(one.text, w, one.pos)
    wordnet.ensure_loaded()
    lemmas = [one.word.rpartition(".")[0] for one in gold]
    for name, system in systems.items():
        began = time.perf_counter()
        synsets = [system(one, lemma) for one, lemma in zip(gold, lemmas, strict=True)]
        seconds, senses = time.perf_counter() - began, []
        for one, lemma, synset in zip(gold, lemmas, synsets, strict=True):
            options = wordnet.lemmas(lemma, one.pos)
            chosen = [o for o in options if synset and o.synset().offset() == synset.offset()]
            senses.append((chosen or options)[0].key())
        report(f"{name}, {len(gold) / seconds:,.0f} instances a second", gold, senses)


class Tagging:
    """For asv."""

    params = ["base", "fast"]
    param_names = ["model"]
    timeout = 600

    def setup(self, model: str) -> None:
        self.tagger = Tagger.load(model, device="cpu")

    def time_one_sentence(self, model: str) -> None:
        self.tagger(SENTENCE)

    def time_many_sentences(self, model: str) -> None:
        list(self.tagger.pipe([SENTENCE] * 300))

    def timeraw_first_answer(self, model: str) -> str:
        return f"import fastwsd; fastwsd.Tagger.load({model!r})({SENTENCE!r})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["accuracy", "speed", "start", "peers"])
    parser.add_argument("models", nargs="*", default=["base", "fast"])
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--characters", type=int, default=50_000)
    options = parser.parse_args()
    test_set = "semeval2007" if options.development else "ALL"
    match options.measure:
        case "accuracy":
            accuracy(options.models, load_gold(test_set))
        case "speed":
            speed(options.models, options.characters)
        case "start":
            start(options.models)
        case "peers":
            peers(load_gold(test_set))


if __name__ == "__main__":
    main()
