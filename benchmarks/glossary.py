"""Senses from a glossary, with no labels and with a few. FASTWSD_DATA names the folder of corpora.

python -m benchmarks.glossary [CORPUS...] [--model NAME]

The corpus "development" is Senseval-3's training set, a third of which is held out.
"""

import argparse
import html
import json
import logging
import os
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

import fastwsd
from benchmarks.accuracy import calibration_error, load
from fastwsd import Instance
from fastwsd.corpora.glossaries import WordNetGlossary
from fastwsd.corpora.wordnet import WordNet
from fastwsd.data.instance import split_item

DATA = Path(os.environ.get("FASTWSD_DATA", ""))
MEDICAL_GLOSSARY = Path(__file__).with_name("medical_glossary.csv")  # model-written
LINE = re.compile(r'<lexelt item="(.*?)"|<sense id="(.*?)".*?synset="(.*?)" gloss="(.*)"/>')
ERROR_RATE = 0.1
Rows = list[dict[str, str]]


def senseval3_glossary() -> Rows:
    """Its dictionary, without the examples that show only a synonym."""
    text = (DATA / "senseval3/EnglishLS.train/EnglishLS.dictionary.xml").read_text("latin-1")
    rows, word = [], ""
    for item, sense, synonyms, gloss in LINE.findall(text):
        word = item or word
        if sense:
            gloss = re.sub(r"^\((.*)\)$", r"\1", html.unescape(gloss))
            others = [one for one in synonyms.split() if one.lower() != split_item(word)[0]]
            parts = [", ".join(others).replace("_", " "), gloss.split('"')[0].strip(" ;")]
            examples = []
            for example in re.findall(r'"([^"]+)"', gloss):
                with suppress(fastwsd.FastWSDError):
                    examples.append(fastwsd.read([{"word": word, "text": example}])[0].marked)
            entry = {"definition": ": ".join(filter(None, parts)), "examples": "||".join(examples)}
            rows.append({"word": word, "sense": sense} | entry)
    return rows


def task(name: str) -> tuple[list[Instance], list[Instance], object]:
    """The rows that may be labelled, those that are scored, and the glossary."""
    if name == "medical-terms":
        return *load(name), MEDICAL_GLOSSARY
    (training, test), glossary = load("senseval3"), senseval3_glossary()
    if name == "development":
        training, test = [one for row, one in enumerate(training) if row % 3], training[::3]
    listed = {(row["word"], row["sense"]) for row in glossary}
    unlisted = {(one.word, sense) for one in training for sense in one.senses} - listed
    return training, test, glossary + [{"word": w, "sense": s} for w, s in sorted(unlisted)]


def unlabelled(instances: Sequence[Instance]) -> list[Instance]:
    return [Instance(one.word, one.text, one.start, one.end, one.id) for one in instances]


def describe(results: object, gold: list[Instance]) -> str:
    guesses, scores = results.guesses[-len(gold) :], results.scores[-len(gold) :]
    hits = np.array([guess in one.senses for guess, one in zip(guesses, gold, strict=True)])
    verbs = hits[[one.word.endswith(".v") for one in gold]]
    figure = f"F1 {100 * hits.mean():.1f}, calibration error {calibration_error(scores, hits):.3f}"
    return figure + (f", verbs {100 * verbs.mean():.1f}" if len(verbs) else "")


def with_labels(name: str, model: str) -> Iterator[tuple[str, str]]:
    training, test, glossary = task(name)
    wsd, pool = fastwsd.Disambiguator(model, senses=glossary), unlabelled(training)
    chosen = {"3 chosen": wsd.suggest(pool, 3), "a chosen tenth": wsd.suggest(pool, 0.1)}
    yield "the glossary alone, by predict", describe(wsd.fit().apply(test), test)
    results = wsd.fit(pool + unlabelled(test)).results_
    yield "no labels", describe(results, test)
    yield "no labels, all the rows", describe(results, training + test)
    for labels, some in (chosen | {"all labels": pool}).items():
        ids = {(one.word, one.id) for one in some}
        rows = [a if (a.word, a.id) in ids else b for a, b in zip(training, pool, strict=True)]
        yield labels, describe(wsd.fit(rows + unlabelled(test)).results_, test)
    results = fastwsd.Disambiguator(model).fit(training + unlabelled(test)).results_
    yield "all labels, no glossary", describe(results, test)


def with_a_sense_missing(name: str, model: str) -> Iterator[tuple[str, str]]:
    """Each word's second most common sense is taken out of the glossary."""
    training, _, glossary = task(name)
    missing = set()
    for word in {one.word for one in training}:
        counts = Counter(one.senses[0] for one in training if one.word == word)
        missing |= {(word, sense) for sense, _ in counts.most_common()[1:2]}
    rows = [row for row in glossary if (row["word"], row["sense"]) not in missing]
    far = fastwsd.Disambiguator(model, senses=rows).fit(unlabelled(training)).results_.far
    lacks = np.array([(one.word, one.senses[0]) in missing for one in training])
    yield "a sense missing", f"flags {far[lacks].mean():.0%} of it, {far[~lacks].mean():.0%} else"


def with_a_labeller(model: str) -> Iterator[tuple[str, str]]:
    """It is wrong one time in ten. Every row is scored, its answers too."""
    gold = fastwsd.read(DATA / "medical-terms/uses.csv")
    truth, random = {(one.word, one.id): one.senses[0] for one in gold}, np.random.default_rng(0)
    wsd, calls = fastwsd.Disambiguator(model, senses=MEDICAL_GLOSSARY), 0

    def labeller(use: Instance, senses: dict[str, str]) -> str:
        right = truth[use.word, use.id]
        wrong = [sense for sense in senses if sense != right]
        return str(random.choice(wrong)) if random.random() < ERROR_RATE else right

    with tempfile.TemporaryDirectory() as folder:
        fastwsd.write(unlabelled(gold), path := Path(folder, "uses.csv"))
        for total in (0, 75, 250, 500):
            calls += fastwsd.label(path, wsd, labeller=labeller, budget=total - calls)
            answers = wsd.fit(path).transduction_
            yield f"{calls} calls", f"F1 {100 * fastwsd.score(gold, answers).f1:.1f}"


def in_other_languages(model: str) -> Iterator[tuple[str, str]]:
    """The word is in quotation marks in a prompt, among numbered definitions."""
    for language in ("de", "fr"):
        lines = (DATA / f"definitions-de-fr/{language}.jsonl").read_text("utf-8").splitlines()
        gold, glossary = [], {}
        for record in map(json.loads, lines):
            word = record["instruction"].split('"')[1]
            texts = dict(re.findall(r"^(\d+)\) (.*)", record["instruction"], re.MULTILINE))
            with suppress(fastwsd.FastWSDError):
                [use] = fastwsd.read([{"word": word, "text": record["input"]}], language=language)
                if glossary.setdefault(word, {*texts.values()}) == {*texts.values()}:
                    gold.append(replace(use, senses=(texts[str(record["output"])],)))
        rows = [{"word": w, "sense": s, "definition": s} for w in glossary for s in glossary[w]]
        wsd = fastwsd.Disambiguator(model, senses=rows, language=language)
        chance = 100 * np.mean([1 / len(glossary[one.word]) for one in gold])
        figure = describe(wsd.fit(unlabelled(gold)).results_, gold)
        yield f"{language}, {len(gold)} rows", f"{figure}; a random guess {chance:.1f}"


def tagging_speed(model: str) -> Iterator[tuple[str, str]]:
    """The glossary is of WordNet's words with several senses, drawn at random."""
    wordnet, rows = WordNetGlossary(), []
    words = sorted(word for word, keys in WordNet().keys_by_lemma().items() if len(keys) > 1)
    for word in np.random.default_rng(0).permutation([*filter(str.isalpha, words)]).tolist():
        if len(rows) < 10_000:
            rows += [row | {"examples": ""} for row in wordnet.rows_of(word)]
    texts = [one.text for one in load("senseval3")[1][::40]]
    model = "base" if model == "auto" else model
    fastwsd.Tagger.load(model, senses=rows)
    for case, senses in ("WordNet alone", None), (f"{len(rows):,} senses", rows):
        start = time.perf_counter()
        tagger = fastwsd.Tagger.load(model, senses=senses)
        tagger(texts[0])
        loaded = time.perf_counter()
        own = np.mean([not word.synset for words in tagger.pipe(texts) for word in words])
        seconds = f"loads in {loaded - start:.1f} s, tags in {time.perf_counter() - loaded:.1f} s"
        yield case, f"{seconds}; {own:.0%} of the tags are the glossary's"


def measure(name: str, model: str) -> Iterator[tuple[str, str]]:
    if name == "labeller":
        yield from with_a_labeller(model)
    elif name == "tagging":
        yield from tagging_speed(model)
    elif name == "de-fr":
        yield from in_other_languages(model)
    else:
        yield from with_labels(name, model)
        if name == "development":
            yield from with_a_sense_missing(name, model)


if __name__ == "__main__":
    corpora = ["senseval3", "medical-terms", "development", "de-fr", "labeller", "tagging"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", nargs="*", default=corpora, help=", ".join(corpora))
    parser.add_argument("--model", default="auto")
    arguments = parser.parse_args()
    logging.getLogger("fastwsd").setLevel(logging.ERROR)
    for corpus in arguments.corpora:
        for case, figure in measure(corpus, arguments.model):
            print(f"{corpus:14} {case:32} {figure}", flush=True)
