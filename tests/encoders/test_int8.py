import subprocess
import sys

import numpy as np
import pytest
import torch
from transformers import AutoModel

from fastwsd import Instance, encode
from fastwsd.encoders import TransformerEncoder
from fastwsd.encoders.transformer import devices, fused, int8
from fastwsd.encoders.transformer.calibration import calibrate
from fastwsd.encoders.transformer.onednn import OneDnnProduct

INT8 = {"precision": "int8", "cache": False}


def quantised(linear, samples):
    fused.install(linear, calibrate(linear, lambda: linear(samples)))
    return linear


class TestLinear:
    @pytest.mark.parametrize(("inputs", "outputs"), [(768, 96), (50, 7), (33, 1)])
    @torch.no_grad()
    def test_large_and_shifted_channels_do_not_drown_the_rest(self, inputs, outputs):
        torch.manual_seed(0)
        linear = torch.nn.Linear(inputs, outputs, bias=outputs > 1)
        x = torch.randn(400, inputs)
        x[:, 3] *= 100
        x[:, 5] += 300
        linear.weight[:, 3] /= 100
        expected = linear(x[200:])
        error = quantised(linear, x[:200])(x[200:]) - expected
        assert error.std() < 0.02 * expected.std(0).mean()

    @torch.no_grad()
    def test_products_never_saturate(self):
        # After rotation, the weights and the inputs here are all at the top of their range.
        linear = torch.nn.Linear(256, 32, bias=False)
        linear.weight.zero_()[:, :16] = 1
        x = linear.weight[:4].clone()
        result = quantised(linear, torch.tensor([[1.0], [-1.0]]).expand(2, 256))(x)
        torch.testing.assert_close(result, torch.full((4, 32), 16.0), rtol=0.01, atol=0)


@pytest.mark.parametrize("model", ["tiny", "fast"])
def test_a_prepared_model_runs_without_torch(tiny, model):
    options = (
        {"model": str(tiny), "keep": [5, 3], "topic": 1} if model == "tiny" else {"model": model}
    )
    is_automatic = int8.is_fast_here() and sys.platform == "linux"
    is_automatic = is_automatic and not (torch.version.cuda or torch.version.hip)
    options |= {"cache": False} if is_automatic else INT8
    expected = encode([Instance("b", "a b c d e f g", 2, 3)], **options)
    code = (
        "import fastwsd, sys\n"
        "rows = [fastwsd.Instance('b', 'a b c d e f g', 2, 3)]\n"
        f"print(fastwsd.encode(rows, **{options}).tolist())\n"
        "print({'torch', 'transformers'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.splitlines() == [str(expected.tolist()), "set()"]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_narrow_embeddings_are_read_as_torch_reads_them(make_model, dtype):
    model = make_model()
    network = AutoModel.from_pretrained(model).to(dtype)
    network.save_pretrained(model)
    found = TransformerEncoder(model, **INT8).runtime().network.word_embeddings()
    np.testing.assert_array_equal(found, network.get_input_embeddings().weight.detach().float())


@pytest.mark.usefixtures("needs_int8", "empty_cache")
@pytest.mark.parametrize("works", [True, False])
def test_a_large_job_turns_to_onednn_and_keeps_every_bit(tiny, instances, monkeypatch, works):
    monkeypatch.setattr(int8, "favours_onednn", lambda: True)
    encoder = TransformerEncoder(tiny, **INT8)
    expected, linears = encoder.encode(instances), encoder.runtime().network.products.linears
    assert not any(isinstance(one.multiply, OneDnnProduct) for one in linears.values())
    monkeypatch.setattr(int8, "LARGE_JOB", 0)
    if not works:
        monkeypatch.setattr(torch.ops, "onednn", object())
    np.testing.assert_array_equal(encoder.encode(instances), expected)
    assert {isinstance(one.multiply, OneDnnProduct) for one in linears.values()} == {works}


@pytest.mark.parametrize("has_driver", [True, False])
@pytest.mark.parametrize("is_built", [True, False])
def test_torch_is_asked_wherever_it_could_find_a_gpu(tmp_path, monkeypatch, has_driver, is_built):
    assert devices._torch_is_built_for_gpus() == bool(torch.version.cuda or torch.version.hip)
    with monkeypatch.context() as patch:
        patch.delitem(sys.modules, "torch")
        patch.setattr(sys, "platform", "linux")
        patch.setattr(devices, "DRIVERS", [tmp_path if has_driver else tmp_path / "absent"])
        patch.setattr(devices, "_torch_is_built_for_gpus", lambda: is_built)
        assert devices.may_have_gpu() == (has_driver and is_built)
