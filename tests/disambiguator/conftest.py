import zlib

import numpy as np
import pytest

from fastwsd import Disambiguator, Instance


class TopicEncoder:
    """Stands in for a model: a text's first word sets a centre, and the rest adds noise."""

    def __init__(self, width=32):
        self.width, self.settings = width, {"model": "topics", "width": width}

    def encode(self, instances):
        def draw(text):
            return np.random.default_rng(zlib.crc32(text.encode())).normal(size=self.width)

        return np.array([draw(i.text.split()[0]) + 0.4 * draw(i.text) for i in instances])


@pytest.fixture(autouse=True)
def topics(monkeypatch):
    """Makes "topics" the name of a model."""
    from fastwsd.encoders import make_encoder

    def make(model, **options):
        if model == "topics":
            return TopicEncoder(options.get("width", 32))
        return make_encoder(model, **options)

    monkeypatch.setattr("fastwsd.disambiguator.model.make_encoder", make)
    monkeypatch.setattr("fastwsd.encoders.saved.named_encoder", make)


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
