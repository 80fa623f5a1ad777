import json
import os
import selectors
import shutil
import socket
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest
import tokenizers
import torch
from huggingface_hub import constants, errors
from huggingface_hub import utils as hub
from safetensors.numpy import load_file, save_file
from transformers import AutoModel

from fastwsd import encode
from fastwsd.encoders import TransformerEncoder
from fastwsd.encoders.transformer import int8, runtime
from fastwsd.encoders.transformer.checkpoints import downloaded, locate
from fastwsd.encoders.transformer.pretrained import load_splitter
from fastwsd.errors import ModelError


@pytest.fixture
def copy(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "model")


def configure(folder, **settings):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def offline(code):
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-c", f"import fastwsd, sys\n{code}"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_a_prepared_model_runs_offline_and_without_transformers(small_model):
    TransformerEncoder(small_model, device="cpu").runtime()
    result = offline(
        f"rows = [fastwsd.Instance('a', 'a b', 0, 1)]\n"
        f"print(fastwsd.encode(rows, {small_model!r}, device='cpu', cache=False).shape)\n"
        "print('transformers' in sys.modules)"
    )
    assert result.stdout.splitlines() == ["(1, 384)", "False"], result.stderr


def test_a_model_that_cannot_be_fetched_is_named():
    result = offline("fastwsd.encode([], 'nobody/no-such-model')")
    assert "ModelError: Cannot fetch the model nobody/no-such-model" in result.stderr


@pytest.mark.parametrize("name", ["", "./models/missing", "two words"])
def test_a_name_that_is_no_model(name):
    with pytest.raises(ModelError, match="neither a folder nor a Hugging Face name"):
        encode([], name)


def test_a_folder_is_known_by_its_contents(tiny, copy, make_model):
    settings = TransformerEncoder(tiny).settings | {"model": copy}
    assert TransformerEncoder(**settings).settings["revision"] == settings["revision"]
    shutil.copy(make_model(seed=1) / "model.safetensors", copy)
    with pytest.raises(ModelError, match="not revision"):
        TransformerEncoder(**settings).encode([])


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("config.json", "no config.json"),
        ("model.safetensors", "safetensors format"),
        ("tokenizer.json", "no tokenizer"),
    ],
)
def test_missing_and_truncated_files(copy, instances, file, message):
    (copy / file).write_bytes((copy / file).read_bytes()[:200])
    with pytest.raises(ModelError, match=r"Cannot use .* damaged"):
        encode(instances, copy)
    (copy / file).unlink()
    with pytest.raises(ModelError, match=message):
        encode(instances, copy)


def test_missing_weights_are_not_made_up(copy, instances):
    weights = load_file(copy / "model.safetensors")
    del weights["encoder.layer.1.output.dense.weight"]
    save_file(weights, copy / "model.safetensors", {"format": "pt"})
    with pytest.raises(ModelError, match="1 weights are missing"):
        encode(instances, copy)


def test_sharded_weights(tiny, copy, instances):
    (copy / "model.safetensors").unlink()
    AutoModel.from_pretrained(tiny).save_pretrained(copy, max_shard_size="100KB")
    sharded, whole = (encode(instances, model, precision="float32") for model in (copy, tiny))
    np.testing.assert_allclose(sharded, whole, atol=1e-5)
    next(copy.glob("model-00002-*")).unlink()
    with pytest.raises(ModelError, match="no complete weights"):
        encode(instances, copy)


def test_a_models_own_code_is_never_run(copy, instances):
    (copy / "custom.py").write_text(f"open({str(copy / 'ran')!r}, 'w')")
    configure(copy, model_type="custom", auto_map={"AutoConfig": "custom.Config"})
    with pytest.raises(ModelError, match="custom code"):
        encode(instances, copy)
    assert not (copy / "ran").exists()


@pytest.mark.parametrize("setting", ["attn_implementation", "_attn_implementation_internal"])
def test_a_config_cannot_choose_the_attention_code(copy, setting):
    configure(copy, hidden_act="relu", **{setting: "eager"})  # Or the name of a Hub repository.
    model = TransformerEncoder(copy, precision="float32").runtime().network.model
    assert model.config._attn_implementation == "sdpa"


@pytest.mark.parametrize(
    "setting",
    [
        {"quantization_config": {"quant_method": "bitsandbytes", "load_in_8bit": True}},
        {"transformers_weights": "adapter_model.bin"},
    ],
)
def test_weights_stored_another_way_are_refused(copy, instances, setting):
    configure(copy, **setting)
    with pytest.raises(ModelError, match=next(iter(setting))):
        encode(instances, copy)


def test_the_hubs_progress_bars_stay_off(make_model, instances):
    model = make_model(hidden_act="relu")
    hub.disable_progress_bars()
    try:
        encode(instances, model, precision="float32")
        assert hub.are_progress_bars_disabled()
    finally:
        hub.enable_progress_bars()


@pytest.mark.parametrize("main", [None, "moved"])
def test_any_whole_copy_serves_where_no_revision_is_named(tiny, tmp_path, monkeypatch, main):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    shutil.copytree(tiny, tmp_path / "models--a--b/snapshots/abc")
    if main:
        (tmp_path / "models--a--b/refs").mkdir()
        (tmp_path / "models--a--b/refs/main").write_text(main)
    assert (locate("a/b").revision, downloaded("a/b", "other")) == ("abc", None)


def test_a_gated_model_is_called_that(monkeypatch):
    class Gated(errors.GatedRepoError):
        __init__ = Exception.__init__

    monkeypatch.setattr("huggingface_hub.snapshot_download", Mock(side_effect=Gated()))
    with pytest.raises(ModelError, match="is gated"):
        locate("a/b")


def test_an_endless_timeout_is_one_that_a_socket_can_wait(monkeypatch):
    def connect(*_, **__):
        with selectors.DefaultSelector() as selector, socket.socket() as ready:
            selector.register(ready, selectors.EVENT_WRITE)
            selector.select(constants.HF_HUB_ETAG_TIMEOUT)
        raise OSError("It waited.")

    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    monkeypatch.setattr("huggingface_hub.snapshot_download", connect)
    with pytest.raises(ModelError, match="It waited"):
        locate("a/b")


def test_the_tokenizer_is_the_one_that_its_file_describes(copy):
    pieces = [(piece, -1.0) for piece in ("<unk>", "▁the", "▁bank")]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, 0))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    tokenizer.save(str(copy / "tokenizer.json"))
    (copy / "tokenizer_config.json").write_text("{}")
    assert load_splitter(copy).tokenize(["the bank"])[0].tokens == ["▁the", "▁bank"]


def test_a_sentencepiece_vocabulary_asks_for_its_library(copy, instances, monkeypatch):
    monkeypatch.setattr("transformers.utils.is_sentencepiece_available", lambda: False)
    (copy / "tokenizer.json").rename(copy / "spiece.model")
    with pytest.raises(ModelError, match="pip install sentencepiece"):
        encode(instances, copy)


def test_a_layers_weights_are_not_dropped(copy, instances):
    configure(copy, position_embedding_type="relative_key")
    name = "encoder.layer.0.attention.self.distance_embedding.weight"
    weights = load_file(copy / "model.safetensors") | {name: np.ones((9, 4), np.float32)}
    save_file(weights, copy / "model.safetensors", {"format": "pt"})
    with pytest.raises(ModelError, match="distance_embedding"):
        encode(instances, copy)


@pytest.mark.skipif(not int8.is_fast_here(), reason="needs int8")
def test_a_passing_error_does_not_rule_int8_out_for_good(copy, instances, monkeypatch):
    configure(copy, note="a revision of its own")
    monkeypatch.setattr(
        "fastwsd.encoders.transformer.preparation._agrees", Mock(side_effect=[RuntimeError(), True])
    )
    for expected in "float32", "int8":
        runtime.load.cache_clear()
        assert TransformerEncoder(copy, device="cpu").runtime().precision == expected


def test_a_gpu_that_does_not_work_gives_way_to_the_cpu(tiny, monkeypatch, caplog):
    if torch.cuda.is_available():
        pytest.skip("This one works")
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    assert TransformerEncoder(tiny, precision="float32").runtime().device == "cpu"
    assert "Using the CPU, since cuda does not work" in caplog.text
