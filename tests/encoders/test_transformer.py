import json
import multiprocessing
import pickle
import re
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from fastwsd import Instance, encode
from fastwsd._utils.cache import Cache
from fastwsd.encoders import DEFAULT_MODEL, TransformerEncoder
from fastwsd.encoders.threads import torch_threads
from fastwsd.encoders.transformer import batches, int8
from fastwsd.encoders.transformer.bert import Bert
from fastwsd.encoders.transformer.passages import Passage, TargetSpan
from fastwsd.encoders.transformer.runtime import load
from fastwsd.errors import InputError, ModelError

FASTEST = "int8" if int8.is_fast_here() else "float32"
FRESH = {"cache": False, "device": "cpu"}
EXACT = {"precision": "float32", **FRESH}


@torch.no_grad()
@torch_threads(1)  # More would crawl on a busy machine.
def oracle(instances, model, layers):
    """One sentence at a time through transformers."""
    tokenizer = AutoTokenizer.from_pretrained(model)
    network = AutoModel.from_pretrained(model, dtype=torch.float32)
    network = network.encoder if network.config.is_encoder_decoder else network
    vectors = []
    for instance in instances:
        inputs = tokenizer(instance.text, return_offsets_mapping=True)
        inside = [a < instance.end and b > instance.start for a, b in inputs.offset_mapping]
        states = network(torch.tensor([inputs.input_ids]), output_hidden_states=True).hidden_states
        means = [states[layer][0, inside].mean(0) for layer in layers]
        vectors.append(np.mean([(mean / mean.norm()).numpy() for mean in means], axis=0))
    return np.array(vectors)


def cosines(a, b):
    return (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def every_word(text):
    return [Instance(word[0], text, *word.span()) for word in re.finditer(r"\w+", text)]


@pytest.mark.parametrize(
    "model",
    [
        DEFAULT_MODEL,
        "FacebookAI/roberta-base",
        "FacebookAI/xlm-roberta-base",
        "answerdotai/ModernBERT-base",
    ],
)
def test_real_models_agree_with_transformers(model, instances, marked):
    instances = [*instances, marked("A [[bank]]" + ", and so on;" * 16)]  # Beyond local attention.
    reference = encode(instances, model, **EXACT)
    assert reference.dtype == np.float32
    np.testing.assert_allclose(reference, oracle(instances, model, [-3, -2]), atol=2e-5)

    encoder = TransformerEncoder(model, **FRESH)
    # Rounding can move ModernBERT's attention sink in a sample, and then float32 is right.
    assert encoder.runtime().precision == FASTEST or "ModernBERT" in model
    centre = reference.mean(0)  # What all the vectors share would flatter the cosines.
    found = cosines(encoder.encode(instances) - centre, reference - centre)
    assert found[:-1].min() > 0.99
    assert found[-1] > 0.97  # A text that repeats itself magnifies rounding, by chance.


@pytest.mark.parametrize(
    ("model_type", "config", "runner"),
    [
        ("bert", {}, "Bert"),
        ("roberta", {}, "Bert"),
        ("modernbert", {"local_attention": 8}, "ModernBert"),
        ("modernbert", {"mlp_bias": True, "norm_bias": True, "attention_bias": True}, "ModernBert"),
        ("modernbert", {"hidden_activation": "relu"}, "Pretrained"),
        ("bert", {"hidden_act": "relu"}, "Pretrained"),
        ("albert", {}, "Pretrained"),
        ("t5", {"d_ff": 64, "d_kv": 12}, "Pretrained"),
    ],
)
def test_architectures_and_layers(make_model, instances, model_type, config, runner):
    # Weights this large make attention depend on what it reads.
    model = make_model(model_type, pad_token_id=0, initializer_range=0.1, **config)
    for layers in ([0, 1], [-1], None):
        expected = oracle(instances, model, layers or [1, 2, 3])
        found = encode(instances, model, layers=layers, **EXACT)
        np.testing.assert_allclose(found, expected, atol=1e-5)
    encoder = TransformerEncoder(model, **FRESH)
    runner = "Int8Bert" if (runner, FASTEST) == ("Bert", "int8") else runner
    assert type(encoder.runtime().network).__name__ == runner
    assert encoder.runtime().precision == FASTEST
    assert cosines(encoder.encode(instances), expected).min() > 0.995


def test_a_half_precision_checkpoint_runs_in_float32(make_model, instances):
    model = make_model()
    AutoModel.from_pretrained(model).half().save_pretrained(model)
    expected = oracle(instances, model, [1, 2, 3])
    np.testing.assert_allclose(encode(instances, model, **EXACT), expected, atol=1e-5)


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_a_vector_ignores_its_batch_and_the_threads(small_model, instances, precision):
    rows = [*instances, *every_word("The old bank stood by the bank of a river. " * 9)]
    together = encode(rows, small_model, precision=precision, n_jobs=3, **FRESH)
    encoder = TransformerEncoder(small_model, precision=precision, n_jobs=1, **FRESH)
    for row in [*range(len(instances)), 20, 50, -1]:
        np.testing.assert_allclose(encoder.encode([rows[row]])[0], together[row], atol=1e-6)


def test_all_targets_of_a_sentence_share_a_pass(tiny, passes):
    encoder = TransformerEncoder(tiny, **EXACT)
    assert len(encoder.encode(every_word("one two three four") * 2)) == 8
    assert len(passes) == 1


def test_unused_layers_are_not_run(tiny):
    assert len(TransformerEncoder(tiny, layers=[1], **EXACT).runtime().network.blocks) == 1


def test_a_target_deep_in_a_megabyte_is_read_in_its_own_context(small_model, marked, passes):
    filler = "Nothing much happened that day. " * 16_000
    river, money = "They fished from the muddy river [[bank]].", "The [[bank]] lent her the money."
    rows = [river, money, f"{filler}{river} {filler}", f"{filler}{money} {filler}"]
    vectors = encode(map(marked, rows), small_model, **EXACT)
    assert (vectors[2:] @ vectors[:2].T).argmax(1).tolist() == [0, 1]
    assert max(len(passage.ids) for passage in passes) < 60


@pytest.mark.parametrize(
    "text",
    [
        "a [[" + "long target " * 2000 + "]] here",
        "a dropped [[\u200b]] target",
        "[[\u200b]]",
        "only[[ ]]space",
        "a lone \ud800 surrogate [[here]]",
        "." * 5000 + "[[x]]" + "." * 5000,
        "a" + " " * 100_000 + "[[b]]",
    ],
    ids=range(7),
)
def test_odd_texts_get_vectors(small_model, marked, text):
    vector = encode([marked(text)], small_model, **FRESH)
    assert 0.5 < np.linalg.norm(vector) <= 1


def test_no_instances(tiny):
    assert encode([], tiny).shape == (0, 48)


def test_tokens_get_the_vectors_they_would_as_targets(small_model):
    encoder = TransformerEncoder(small_model, **FRESH)
    texts = ["Unbelievably, banks lend.", "", "so on and on " * 200, "Unbelievably, banks lend."]
    found = encoder.encode_tokens(texts)
    assert [texts[0][start:end] for start, end in found[0].offsets[-4:]] == [
        ",",
        "banks",
        "lend",
        ".",
    ]
    assert [len(tokens.vectors) for tokens in found[1:3]] == [0, 800]
    for text, (offsets, vectors) in zip(texts, found, strict=True):
        targets = [Instance("word", text, start, end) for start, end in offsets[::97].tolist()]
        np.testing.assert_allclose(vectors[::97], encoder.encode(targets), atol=1e-6)


def test_settings_rebuild_the_encoder(small_model, instances):
    encoder = TransformerEncoder(small_model, layers=np.array([2, 3]), window=2, **EXACT)
    vectors, settings = encoder.encode(instances), json.loads(json.dumps(encoder.settings))
    assert re.fullmatch("[0-9a-f]{40}", settings["revision"])
    for twin in (TransformerEncoder(**settings, **FRESH), pickle.loads(pickle.dumps(encoder))):
        np.testing.assert_array_equal(twin.encode(instances), vectors)


def test_a_pickle_names_the_revision_and_no_folder(small_model):
    encoder = TransformerEncoder(small_model)
    pickled = pickle.dumps(encoder)
    assert pickle.loads(pickled).revision == encoder.settings["revision"]
    assert b"snapshots" not in pickled
    assert pickle.dumps(encoder) == pickled


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_an_adapter_is_added_to_the_weights(make_model, precision):
    plain, merged = make_model(), make_model()
    up, down = (np.random.default_rng(0).normal(0, 1, s).astype("f") for s in [(48, 2), (2, 100)])
    network = AutoModel.from_pretrained(merged)
    network.encoder.layer[1].output.dense.weight.data += torch.from_numpy(up @ down)
    network.save_pretrained(merged)

    def vectors(model, adapter=None):
        runtime = TransformerEncoder(model, precision=precision, **FRESH).runtime(adapter)
        return batches.run_batch(runtime.network, [Passage([2, 9, 8, 3], [TargetSpan(0, 1, 2)])])[1]

    before, adapted = vectors(plain), vectors(plain, {"blocks.1.contract": (up, down)})
    np.testing.assert_allclose(adapted, vectors(merged), atol=1e-3)
    assert np.abs(adapted - before).max() > 0.01


@pytest.mark.usefixtures("needs_int8", "empty_cache")
def test_a_model_that_int8_would_spoil_runs_in_float32(make_model, instances, caplog):
    model = make_model(initializer_range=3.0)  # Such weights magnify every rounding.
    np.testing.assert_array_equal(
        encode(instances, model, **FRESH), encode(instances, model, **EXACT)
    )
    assert "runs in float32" in caplog.text
    with pytest.raises(ModelError, match="does not keep its float32 vectors in int8"):
        encode(instances, model, precision="int8")


@pytest.mark.usefixtures("needs_int8", "empty_cache")
def test_preparation_is_shown_and_happens_once(tiny, instances, caplog):
    first = encode(instances, tiny, **FRESH)
    load.cache_clear()
    np.testing.assert_array_equal(encode(instances, tiny, **FRESH), first)
    assert caplog.text.count("Preparing") == 1


@pytest.mark.usefixtures("needs_int8", "empty_cache")
def test_a_model_that_was_evicted_is_prepared_again(tiny, instances, caplog):
    first = encode(instances, tiny, **FRESH)
    [(_, _, path)] = Cache().array_files()
    load.cache_clear()
    path.unlink()
    np.testing.assert_array_equal(encode(instances, tiny, **FRESH), first)
    assert caplog.text.count("Preparing") == 2


@pytest.mark.usefixtures("empty_cache")
def test_a_processor_without_fast_int8_uses_it_only_if_asked(tiny, monkeypatch):
    monkeypatch.setattr(int8, "is_fast_here", lambda: False)
    assert TransformerEncoder(tiny, **FRESH).runtime().precision == "float32"
    assert TransformerEncoder(tiny, precision="int8").runtime().precision == "int8"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_gpu_is_chosen_and_runs_in_half_precision(small_model, make_model, instances):
    for model in (
        small_model,
        make_model("albert"),
        make_model("modernbert", pad_token_id=0, local_attention=8),
    ):
        encoder = TransformerEncoder(model, cache=False)
        assert (encoder.runtime().precision, encoder.runtime().device) == ("float16", "cuda")
        assert cosines(encoder.encode(instances), encode(instances, model, **EXACT)).min() > 0.999


def test_half_precision_that_overflows_is_refused(make_model, instances):
    with pytest.raises(ModelError, match="does not keep its float32 vectors in float16"):
        encode(instances, make_model(initializer_range=300.0), precision="float16")


@pytest.mark.parametrize("room", [70, 3])
def test_short_memory_shrinks_the_batch_or_is_reported(tiny, instances, monkeypatch, room):
    expected, forward = encode(instances, tiny, **EXACT), Bert.forward

    def cramped(self, ids, *rest):
        if len(ids) > room:
            torch.empty(2**60, dtype=torch.uint8)
        return forward(self, ids, *rest)

    monkeypatch.setattr(Bert, "forward", cramped)
    if room > 3:
        np.testing.assert_allclose(encode(instances, tiny, **EXACT), expected, atol=1e-6)
    else:
        with pytest.raises(ModelError, match="Out of memory on cpu"):
            encode(instances, tiny, **EXACT)


def test_nan_weights_are_reported(make_model, instances):
    model = make_model()
    network = AutoModel.from_pretrained(model)
    network.encoder.layer[0].output.dense.bias.data[0] = torch.nan
    network.save_pretrained(model)
    with pytest.raises(ModelError, match="NaN"):
        encode(instances, model)


def test_torch_is_left_as_it_was(tiny, instances):
    before = torch.get_num_threads()
    encode(instances, tiny, n_jobs=before + 3, **FRESH)
    assert torch.get_num_threads() == before
    assert torch.is_grad_enabled()


@pytest.mark.usefixtures("empty_cache")
def test_threads_share_an_encoder_and_load_its_model_once(tiny, instances):
    def threads_of_a_new_thread():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(torch.get_num_threads).result()

    before = threads_of_a_new_thread()
    encoder = TransformerEncoder(tiny, n_jobs=before + 1, **FRESH)
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(encoder.encode, [instances] * 24))
    assert load.cache_info().misses == 1
    assert threads_of_a_new_thread() == before
    np.testing.assert_allclose(found, [encoder.encode(instances)] * 24, atol=1e-6)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_while_another_thread_computes_can_encode(small_model, instances):
    expected = encode(instances[:1], small_model, **FRESH)
    busy = threading.Event()

    @torch_threads(1)
    def compute():
        busy.set()
        time.sleep(0.2)

    threading.Thread(target=compute).start()
    busy.wait()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.apply_async(encode, (instances[:1], small_model), FRESH).get(timeout=60)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": [4]}, "this model has 3"),
        ({"layers": []}, "list of layer numbers"),
        ({"layers": 2}, "list of layer numbers"),
        ({"window": 0}, "1 or more"),
        ({"precision": "int4"}, "Unknown precision"),
        ({"device": "gpu"}, "Unknown device"),
        ({"device": "cuda:99"}, "no device 'cuda:99'"),
        ({"device": "cuda", "precision": "int8"}, "CPU only"),
    ],
)
def test_bad_options(tiny, instances, options, message):
    with pytest.raises(InputError, match=message):
        encode(instances, tiny, **options)


def test_plain_strings_are_pointed_to_read(tiny):
    with pytest.raises(InputError, match=r"fastwsd\.read"):
        encode(["a [[bank]]"], tiny)
