import pytest


@pytest.fixture(scope="session")
def small_model():
    """The name of a real encoder that is quick to fetch and to run."""
    return "sentence-transformers/all-MiniLM-L6-v2"
