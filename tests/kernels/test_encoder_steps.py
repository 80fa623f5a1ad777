import numpy as np
import pytest
from scipy.linalg import hadamard
from scipy.special import ndtr, softmax

from fastwsd import _ext


@pytest.fixture
def kernels(each_path):
    return _ext.encoder


@pytest.mark.parametrize(("width", "parts"), [(768, 16), (48, 16), (312, 4), (7, 1)])
def test_quantised_rows_are_within_half_a_step(kernels, width, parts):
    rng = np.random.default_rng(width)
    x = rng.standard_t(2, (9, width)).astype(np.float32)
    mean, gain = rng.uniform(0.5, 2, (2, width)).astype(np.float32)
    x[0] = mean
    rotation = np.kron(hadamard(parts), np.eye(width // parts))
    expected = ((x - mean) * gain) @ rotation

    rows = kernels.Quantizer(len(x), 4, mean, gain)
    rows.fill(x)
    assert rows.levels.shape == (12, width)
    levels, steps = rows.levels[: len(x)], rows.steps
    np.testing.assert_allclose(steps, np.abs(expected).max(1) / 127, rtol=1e-5, atol=1e-20)
    assert np.all(np.abs((levels - 128.0) - expected / steps[:, None]) <= 0.501)
    rotated = x.copy()
    assert kernels.rotate_rows(rotated) == parts
    np.testing.assert_allclose(rotated, x @ rotation, atol=1e-4)


def test_gelu_matches_the_normal_distribution(kernels):
    x = np.append(np.linspace(-12, 12, 10_001), [-1e6, 1e6, -1e30]).astype(np.float32)
    y, zeros = x[None].copy(), np.zeros_like(x)
    kernels.restore_rows(y, zeros, np.ones(1, np.float32), zeros, True)
    np.testing.assert_allclose(y[0], x * ndtr(x.astype(float)), rtol=1e-6, atol=2e-6)


@pytest.mark.parametrize("width", [768, 50, 3])
def test_a_row_is_restored_normalised_and_passed_on(kernels, width):
    rng = np.random.default_rng(width)
    y, residual = rng.normal(100, 1, (2, 5, width)).astype(np.float32)
    baseline, bias, scale, shift, mean, gain = rng.normal(size=(6, width)).astype(np.float32)
    steps = rng.uniform(1, 2, 5).astype(np.float32)
    total = (y.astype(float) - baseline) * steps[:, None] + bias + residual
    expected = (total - total.mean(1)[:, None]) / np.sqrt(total.var(1) + 0.1)[:, None]

    following, apart = (kernels.Quantizer(5, 1, mean, gain) for _ in range(2))
    kernels.restore_rows(y, baseline, steps, bias, False, residual, (scale, shift, 0.1), following)
    np.testing.assert_allclose(y, expected * scale + shift, atol=2e-4)
    apart.fill(y)
    np.testing.assert_array_equal(following.levels, apart.levels)
    np.testing.assert_array_equal(following.steps, apart.steps)


@pytest.mark.parametrize(("heads", "width"), [(2, 64), (3, 12), (1, 37), (2, 1)])
@pytest.mark.parametrize(("reach", "size"), [(1000, 1), (1000, 10), (5, 1), (0, 1)])
def test_attention_matches_its_definition(kernels, heads, width, reach, size):
    lengths = [33, 1, 16, 7, 200, 32, 2]
    projected = np.random.default_rng(0).normal(0, size, (sum(lengths), 3, heads, width))
    projected = projected.astype(np.float32)
    attended = kernels.attend(projected, lengths, reach)
    cuts = np.cumsum(lengths[:-1])
    for passage, found in zip(np.split(projected, cuts), np.split(attended, cuts), strict=True):
        queries, keys, values = passage.astype(float).transpose(1, 2, 0, 3)
        scores, places = queries @ keys.mT / np.sqrt(width), np.arange(len(passage))
        scores[:, np.abs(places[:, None] - places) > reach] = -np.inf
        expected = np.hstack(softmax(scores, axis=2) @ values)
        np.testing.assert_allclose(found, expected, atol=3e-6 * size**3)
        np.testing.assert_array_equal(found, kernels.attend(passage, [len(passage)], reach))
