import pytest
import torch

from fastwsd.encoders.transformer import fused, int8


def quantised(linear, samples):
    [(name, parts)] = int8.calibrate(linear, lambda: linear(samples)).items()
    fused.install(linear, {name: int8.Int8Linear(parts)})
    return linear


@pytest.mark.usefixtures("needs_int8")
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
