import json
import random
import sys

import pytest

import fastwsd

TOPICS = {"river": "reeds mud water fish flood", "money": "loan cash debt fee vault"}
# Small enough that a few hundred lines make many blocks, sheets and partitions.
SIZES = {
    "fastwsd._utils.decoding.BLOCK_BYTES": 2000,
    "fastwsd.data.documents.SHEET_CHARACTERS": 1500,
    "fastwsd.data.words.search.SAMPLE_CHARACTERS": 500,
    "fastwsd.data.inputs.HELD_CHARACTERS": 3000,
    "fastwsd.streaming.finding.PARTITION_CHARACTERS": 2000,
    "fastwsd.streaming.predicting.PARTITION_CHARACTERS": 2000,
    "fastwsd.streaming.tagging.PARTITION_CHARACTERS": 2000,
}
MODULES = {
    "find": (),
    "predict": ("fastwsd.streaming.predicting",),
    "tag": ("fastwsd.streaming.tagging",),
}


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name, size in SIZES.items():
        monkeypatch.setattr(name, size)


@pytest.fixture(scope="session")
def command():
    """The command line of a process with the same sizes, which first runs `setup`."""

    def build(*arguments, setup=""):
        unused = tuple(m for name, ms in MODULES.items() for m in ms if name != arguments[0])
        lines = [
            f"import {name.rpartition('.')[0]}; {name} = {size}"
            for name, size in SIZES.items()
            if not name.startswith(unused)
        ]
        script = "\n".join([*lines, setup, "import fastwsd.cli; fastwsd.cli.main()"])
        return [sys.executable, "-c", script, *map(str, arguments)]

    return build


@pytest.fixture(scope="session")
def records():
    """Documents about either kind of bank, of which many are equal."""
    draw = random.Random(0)
    topics = [draw.choice(list(TOPICS)) for _ in range(300)]
    texts = ["The {} bank had {}.".format(*draw.sample(TOPICS[t].split(), 2)) for t in topics]
    return [
        {"id": f"d{number}", "text": text, "topic": topic}
        for number, (text, topic) in enumerate(zip(texts, topics, strict=True))
    ]


@pytest.fixture(scope="session")
def as_lines():
    return lambda rows: "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def texts(records, as_lines, tmp_path):
    (path := tmp_path / "texts.jsonl").write_text(as_lines(records))
    return path


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """A saved model of the two senses, on vectors that tell the topics apart."""
    folder = tmp_path_factory.mktemp("model")
    lines = ["the 0 0 1", "bank 0 0 1", "had 0 0 1"]
    for axis, words in zip(("1 0", "0 1"), TOPICS.values(), strict=True):
        lines += [f"{word} {axis} 0.{n}" for n, word in enumerate(words.split())]
    (folder / "vectors.txt").write_text("\n".join(lines) + "\n")
    labels = [
        {"word": "bank", "text": f"The {first} bank had {second}.", "sense": topic}
        for topic, words in TOPICS.items()
        for first, second in zip(words.split(), words.split()[1:], strict=False)
    ]
    fastwsd.Disambiguator(folder / "vectors.txt").fit(labels).save(folder / "bank.wsd")
    return folder / "bank.wsd"
