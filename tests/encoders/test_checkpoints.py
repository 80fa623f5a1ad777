import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from huggingface_hub import utils as hub
from safetensors.numpy import load_file, save_file
from transformers import AutoModel

from fastwsd import encode
from fastwsd.encoders import TransformerEncoder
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
