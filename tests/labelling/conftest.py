import random
import shutil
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


@pytest.fixture
def table(tmp_path):
    def table(rows, name="uses.csv"):
        fastwsd.write(fastwsd.read(rows), tmp_path / name)
        return tmp_path / name

    return table


@pytest.fixture(
    scope="module"
)  # Playwright keeps an event loop running, which others must not see.
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    names = ["chromium", "chromium-browser", "google-chrome"]
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def open_tab(chromium):
    """Open an address. Its page must log no error, and ask for nothing from anywhere else."""
    context, faults = chromium.new_context(), []

    def open_tab(address):
        tab, home = context.new_page(), address.partition("#")[0]
        tab.on("pageerror", lambda error: faults.append(error.message))
        tab.on("console", lambda message: faults.append(message.text))
        tab.on("request", lambda request: request.url == home or faults.append(request.url))
        tab.goto(address)
        return tab

    yield open_tab
    context.close()
    assert [fault for fault in faults if "ERR_CONNECTION" not in str(fault)] == []
