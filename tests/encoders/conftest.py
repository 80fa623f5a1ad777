import string

import pytest

SENTENCES = [
    "She sat on the [[bank]] of the river and watched the boats.",
    "[[Banks]] raised their rates again.",
    "The café's naïve owner 🙂 was an [[antidisestablishmentarian]], oddly.",
    "They [[look up]] every word  they do not know\n(and there are many).",
    "Er sitzt auf der [[Bank]] im Park.",
    "A river[[bank]] is not a place for money.",
    "Short [[one]]",
]


@pytest.fixture(scope="session")
def instances(marked):
    return [marked(text) for text in SENTENCES]


@pytest.fixture(scope="session")
def make_model(tmp_path_factory):
    """Save a tiny random model that reads letter by letter, and return its folder."""
    import torch
    import transformers

    def make(model_type="bert", seed=0, **config):
        folder = tmp_path_factory.mktemp(model_type)
        letters = string.ascii_lowercase + string.digits + string.punctuation
        pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
        pieces += [f"##{letter}" for letter in letters]
        vocabulary = {piece: number for number, piece in enumerate(pieces)}
        transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
        sizes = {"vocab_size": len(pieces), "hidden_size": 48, "intermediate_size": 100}
        sizes |= {"num_hidden_layers": 3, "num_attention_heads": 4, "max_position_embeddings": 128}
        torch.manual_seed(seed)
        settings = transformers.AutoConfig.for_model(model_type, **sizes | config)
        transformers.AutoModel.from_config(settings).save_pretrained(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def tiny(make_model):
    return make_model()


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """A cache folder of this test's own, and no model left loaded by another test."""
    from fastwsd.encoders.transformer.runtime import load

    load.cache_clear()
    monkeypatch.setenv("FASTWSD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def passes(monkeypatch):
    """The passages that have gone through a model, which a test clears as it likes."""
    from fastwsd.encoders.transformer import batches

    seen, run = [], batches.run

    def spy(network, passages, *options):
        seen.extend(passages)
        return run(network, passages, *options)

    monkeypatch.setattr(batches, "run", spy)
    return seen


@pytest.fixture
def needs_int8():
    from fastwsd.encoders.transformer import int8

    if not int8.is_fast_here():
        pytest.skip("this processor has no fast int8")
