import random
import zlib

import numpy as np
import pytest

import fastwsd

TOPICS = {
    "money": ["loan", "cash", "cheque", "credit", "teller", "savings"],
    "river": ["mud", "reeds", "water", "fish", "flood", "boat"],
    "plane": ["wing", "pilot", "turn", "roll", "engine", "sky"],
}


class BagOfWords:
    """An encoder that needs no model: a fixed random vector for each word, summed."""

    def __init__(self):
        self.rows_encoded = 0

    def encode(self, instances):
        self.rows_encoded += len(instances)
        return np.array([sum(map(self.vector, i.text.split())) for i in instances])

    def vector(self, word):
        return np.random.default_rng(zlib.crc32(word.encode())).normal(size=48)


@pytest.fixture
def wsd():
    return fastwsd.Disambiguator(BagOfWords())


@pytest.fixture
def make_rows():
    """Unlabelled rows whose topic is plain from the text, and is also in the column ``truth``."""

    def make_rows(word="bank", **sizes):
        rng = random.Random(0)
        topics = [topic for topic, size in sizes.items() for _ in range(size)]
        return [
            {
                "id": f"{word}-{number}",
                "word": word,
                "text": f"Row{number} [[{word}]] " + " ".join(rng.sample(TOPICS[topic], 5)),
                "sense": "",
                "truth": topic,
            }
            for number, topic in enumerate(topics)
        ]

    return make_rows
