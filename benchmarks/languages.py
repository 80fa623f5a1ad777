"""Compares encoders on Basque, German and French. FASTWSD_DATA names the folder of corpora.

    python -m benchmarks.languages [MODEL...]

Basque is Senseval-2's test set, with all the training labels. The German and French words have a
few sentences each, so each sentence is answered from the others, where they show its sense and
another.
"""

import json
import logging
import os
import re
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

import fastwsd
from benchmarks.accuracy import Task, load

MODELS = [
    "auto",
    "base",
    "google-bert/bert-base-multilingual-cased",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
]


def sentences(language: str) -> list[fastwsd.Instance]:
    """The word is in quotation marks in a prompt, among numbered definitions."""
    path, found = Path(os.environ["FASTWSD_DATA"], f"definitions-de-fr/{language}.jsonl"), []
    for record in map(json.loads, path.read_text("utf-8").splitlines()):
        word = record["instruction"].split('"')[1]
        sense = re.search(rf"^{record['output']}\) (.*)", record["instruction"], re.MULTILINE)[1]
        with suppress(fastwsd.FastWSDError):
            found += fastwsd.read(
                [{"word": word, "text": record["input"], "sense": sense}], language=language
            )
    return found


def held_out_hits(instances: list[fastwsd.Instance], model: str) -> list[bool]:
    results = fastwsd.Disambiguator(model).fit(instances).results_
    counts = Counter((one.word, one.senses) for one in instances)
    return [
        guess in one.senses
        for one, guess in zip(instances, results.guesses, strict=True)
        if counts[one.word, one.senses] > 1 and len(results.senses[one.word]) > 1
    ]


if __name__ == "__main__":
    logging.getLogger("fastwsd").setLevel(logging.ERROR)
    for model in sys.argv[1:] or MODELS:
        basque = Task(*load("basque"), model)
        hits = [hit for code in ("de", "fr") for hit in held_out_hits(sentences(code), model)]
        print(
            f"{model}: Basque {basque.run(np.arange(basque.n_training))[0]:.1f}; "
            f"German and French {100 * np.mean(hits):.1f} of {len(hits)}"
        )
