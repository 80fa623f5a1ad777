import zlib

import numpy as np
import pytest

from fastwsd import Disambiguator, Instance
from fastwsd.encoders import Encoder, registry


class TopicEncoder(Encoder):
    """Stands in for a model: a text's first word sets a centre, and the rest adds noise."""

    def __init__(self, width=32):
        self.width = width

    @property
    def settings(self):
        return {"model": "topics", "width": self.width}

    def encode(self, instances):
        def draw(text):
            return np.random.default_rng(zlib.crc32(text.encode())).normal(size=self.width)

        return np.float32([draw(i.text.split()[0]) + 0.4 * draw(i.text) for i in instances])


@pytest.fixture(autouse=True)
def topics(monkeypatch):
    """Makes "topics" the name of a model."""
    monkeypatch.setattr(registry, "TopicEncoder", TopicEncoder, raising=False)
    monkeypatch.setitem(
        registry.ENCODERS, f"{registry.__name__}:TopicEncoder", lambda m: m == "topics"
    )


@pytest.fixture
def wsd():
    return Disambiguator("topics")


@pytest.fixture
def rows():
    """``rows("bank", "river", 10, 2)``: ten instances about rivers, of which two say so."""

    def make(word, topic, count, labelled=0, first=0):
        start = len(topic) + 1
        return [
            Instance(
                word,
                f"{topic} {word} secret{number}",
                start,
                start + len(word),
                id=f"{word}-{topic}-{number}",
                senses=(topic,) if number - first < labelled else (),
            )
            for number in range(first, first + count)
        ]

    return make


@pytest.fixture
def corpus(rows):
    bank = rows("bank", "river", 20, 3) + rows("bank", "money", 20, 3)
    bass = [row for topic in ("fish", "music", "voice") for row in rows("bass", topic, 20, 3)]
    return [(bank + bass)[row] for row in np.random.default_rng(0).permutation(100)]
