import logging
import os
import signal
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from fastwsd.cli import main

pytest_plugins = ["pages", "topics", "toy_wordnet"]  # in tests/fixtures

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("quick")
# A shell's background job ignores Ctrl-C, and so would the processes that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def small_model():
    """The name of a real encoder that is quick to fetch and to run."""
    return "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="session")
def data():
    """The folder of real corpora. A test that needs it is skipped where there is none."""
    if not os.environ.get("FASTWSD_DATA"):
        pytest.skip("FASTWSD_DATA is not set")
    return Path(os.environ["FASTWSD_DATA"])


@pytest.fixture(scope="session")
def example():
    """The bundled example table."""
    return Path(__file__).parents[1] / "examples" / "senses.csv"


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run the command line in this process: ``cli("score", gold, answers).out``."""

    def run(*arguments):
        with pytest.raises(SystemExit) as exit_:
            main([str(argument) for argument in arguments])
        return Outcome(exit_.value.code or 0, *capsys.readouterr())

    yield run
    logging.getLogger("fastwsd").handlers.clear()
    logging.getLogger("fastwsd").setLevel(logging.NOTSET)


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """Keep the user's cache out of the tests, and prepare each model once a session."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FASTWSD_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("FASTWSD_CACHE_GB", raising=False)
        yield
