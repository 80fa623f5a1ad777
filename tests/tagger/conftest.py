import pytest

from fastwsd import Tagger


@pytest.fixture(scope="session")
def tagger():
    return Tagger.load("fast")
