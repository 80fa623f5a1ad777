import numpy as np
import pytest

from fastwsd import Instance

TOPICS = {
    "river": ["water", "reeds", "mud", "boat", "fish", "stream"],
    "money": ["loan", "cash", "rate", "clerk", "debt", "vault"],
}
WORDS = [*TOPICS["river"], *TOPICS["money"], "bank", "the", "Paris", "naïve", "sit", "."]


@pytest.fixture(scope="session")
def marked():
    def make(text, word="bank", **fields):
        start, end = text.index("[["), text.index("]]") - 2
        return Instance(word, text.replace("[[", "").replace("]]", ""), start, end, **fields)

    return make


@pytest.fixture(scope="session")
def keyed():
    """gensim's vectors, in which each topic's words lie together."""
    models = pytest.importorskip("gensim.models")
    table = np.random.default_rng(0).normal(size=(len(WORDS), 8)).astype(np.float32)
    table[:6, 0] += 5
    table[6:12, 1] += 5
    vectors = models.KeyedVectors(8)
    vectors.add_vectors(WORDS, table)
    for word in WORDS:
        vectors.set_vecattr(word, "count", 1)
    return vectors


@pytest.fixture(scope="session")
def vector_file(keyed, tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors") / "vectors.bin"
    keyed.save_word2vec_format(str(path), binary=True)
    return path


@pytest.fixture(scope="session")
def sentences():
    """(sense, text) pairs whose other words give the sense away."""
    random = np.random.default_rng(1)
    return [
        (sense, "{} {} the [[bank]] {} {} .".format(*random.choice(TOPICS[sense], 4)))
        for sense in list(TOPICS) * 30
    ]


@pytest.fixture(scope="session")
def plain_text(tmp_path_factory):
    """Long runs on one topic, so that a word's neighbours tell its topic."""
    random, path = np.random.default_rng(2), tmp_path_factory.mktemp("text") / "text.txt"
    runs = [random.choice([*TOPICS[sense], "bank"], 60) for sense in list(TOPICS) * 150]
    path.write_text("\n".join(map(" ".join, runs)))
    return path
