"""Finds, reads and splits the corpora that a config names."""

import html
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from fastwsd._utils.decoding import read_text
from fastwsd.corpora.all_words import read_sentences
from fastwsd.corpora.wordnet import WordNet
from fastwsd.data.formats.key import finder, is_key, read_key_file
from fastwsd.data.glossary import Glossary
from fastwsd.data.installed import PACKAGES, find_corpus
from fastwsd.data.instance import Instance
from fastwsd.data.reading import read
from fastwsd.errors import InputError
from fastwsd.evaluation.config import FRACTION, NAME, Config, checked, hint, whole
from fastwsd.evaluation.datasets import Dataset

Locate = Callable[[str], Path]

SINGLES = {"test_share": FRACTION, "senses": whole(1), "per_sense": whole(2)}
SINGLES |= {"definitions": NAME, "source": NAME}
LISTS = {"train": NAME, "test": NAME}
KNOWN: dict[str, Config] = {
    "senseval2": {
        "train": "senseval2/train/eng-lex-sample.training.xml",
        "test": ["senseval2/test/eng-lex-samp.evaluation.xml", "senseval2/test/key"],
        "definitions": "wordnet",
        "source": "english-lex-sample in "
        "http://www.hipposmond.com/senseval2/Results/senseval2-corpora.tgz",
    },
    "senseval3": {
        "train": "senseval3/EnglishLS.train/EnglishLS.train",
        "test": [f"senseval3/EnglishLS.test/EnglishLS.test{end}" for end in ("", ".key")],
        "definitions": "senseval3/EnglishLS.train/EnglishLS.dictionary.xml",
        "source": "http://web.eecs.umich.edu/~mihalcea/senseval/senseval3/data/EnglishLS/",
    },
    "semeval2007": {
        "train": [
            f"semeval2007/train/lexical-sample/english-lexical-sample.train.{end}"
            for end in ("xml", "key")
        ],
        "test": [
            "semeval2007/test/lexical-sample/english-lexical-sample.test.xml",
            "semeval2007/key/english-lexical-sample.test.key",
        ],
        "source": "http://nlp.cs.swarthmore.edu/semeval/tasks/task17/data.shtml",
    },
    "line-hard-serve": {"train": "line-hard-serve"},
    "semcor-sample": {"train": "semcor", "senses": 183, "per_sense": 100, "definitions": "wordnet"},
}
# Senseval-3's dictionary has bare quotes in its attributes, so no XML parser reads it.
DICTIONARY_LINE = re.compile(
    r'<lexelt item="([^"<]*)"|<sense id="([^"<]*)"(?>[^<]*?synset=")([^<]*?)" gloss=(.*)'
)


def describe_corpus(name: str, config: Config) -> Config:
    if name not in (known := KNOWN | config["corpora"]):
        raise InputError(f"Unknown corpus {name!r}. {hint(name, known)} Or add [corpora.{name}].")
    spec = checked(KNOWN.get(name, {}) | known[name], SINGLES, LISTS, f"corpora.{name}")
    if not spec.get("train"):
        raise InputError(f'corpora.{name} names no files. Add: train = ["labelled.csv"]')
    return spec


def missing_files(files: list[str], source: str, locate: Locate) -> Iterator[str]:
    """A line for each of the files or installable corpora that is absent."""
    for file in files:
        if file in PACKAGES:
            if not find_corpus(file):
                yield f"{file}: get it with `fastwsd download {file}`"
        elif not locate(file).exists():
            yield f"{locate(file)}: {f'get it from {source}' if source else 'check its path'}"


def load_corpus(spec: Config, locate: Locate, seed: int, *, definitions: bool) -> Dataset:
    random = np.random.default_rng(seed)
    training = _read(spec["train"], locate)
    if "senses" in spec or "per_sense" in spec:
        commonest = sorted(_by_sense(training), key=len, reverse=True)[: spec.get("senses")]
        samples = (random.permutation(len(own))[: spec.get("per_sense")] for own in commonest)
        training = [own[n] for own, sample in zip(commonest, samples, strict=True) for n in sample]
    if "test" in spec:
        test = _read(spec["test"], locate, official_answers=True)
    else:
        test = [one for one in training if not one.senses]
        senses, training = _by_sense(training), []
        for own in senses:
            held = random.permutation(len(own)) < round(len(own) * spec.get("test_share", 1 / 3))
            for one, is_held in zip(own, held, strict=True):
                (test if is_held else training).append(one)
    for part, key in (training, "train"), (test, "test" if "test" in spec else "train"):
        if not any(one.senses for one in part):
            raise InputError(f"{', '.join(spec[key])}: too few senses. List a key file as well.")
    data = Dataset.of(training, test)
    if definitions:
        data.definitions.update(_definitions(spec["definitions"], data, locate))
    return data


def _read(files: list[str], locate: Locate, *, official_answers: bool = False) -> list[Instance]:
    streamed = [file for file in files if file in PACKAGES or locate(file).is_dir()]
    sources = (file if file in PACKAGES else locate(file) for file in streamed)
    found = [
        one
        for source in sources
        for s in read_sentences(source, keys=True)
        for one in s.instances()
    ]
    paths = [locate(file) for file in files if file not in streamed]
    instances = read(*([found] if found else []), *paths) if paths else found
    # As labels, senses lose Senseval's P. As answers they keep it, like the official scorer's.
    for key in filter(is_key, paths if official_answers else ()):
        find = finder((one.word, one.id) for one in instances)
        for _, fields in read_key_file(key):
            if "P" in fields[2:] and (row := find(*fields[:2])) is not None:
                instances[row] = replace(instances[row], senses=tuple(fields[2:]))
    return instances


def _by_sense(instances: list[Instance]) -> list[list[Instance]]:
    senses = defaultdict(list)
    for one in instances:
        if one.senses:
            senses[one.word, one.senses[0]].append(one)
    return list(senses.values())


def _definitions(
    source: str, data: Dataset, locate: Locate
) -> Iterator[tuple[tuple[str, str], str]]:
    words = [data.instances[start].word for start in data.starts[:-1]]
    if source == "wordnet":
        wordnet = WordNet()
        for word, senses in zip(words, data.senses, strict=True):
            for sense in senses:
                if synset := wordnet.synset(sense):
                    yield (
                        (word, sense),
                        " ".join([*synset.lemmas, synset.definition, *synset.examples]),
                    )
    elif source.endswith(".xml"):
        word = ""
        for item, sense, *texts in DICTIONARY_LINE.findall(read_text(locate(source))):
            word = item or word
            yield (word, sense), html.unescape(" ".join(texts))
    else:
        glossary = Glossary(locate(source))
        for word in words:
            yield from (((word, sense), text) for sense, text in glossary.senses_of(word).items())
