import numpy as np
import pytest
from scipy.linalg import hadamard
from scipy.special import ndtr, softmax

from fastwsd import _ext
from fastwsd.encoders.transformer import int8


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

    rows = kernels.Quantizer(len(x), mean, gain)
    rows.fill(x)
    assert rows.levels.shape == (12, width + -width % kernels.SEGMENT_INPUTS)
    levels, steps = rows.levels[: len(x), :width], rows.steps
    np.testing.assert_allclose(steps, np.abs(expected).max(1) / 127, rtol=1e-5, atol=1e-20)
    assert np.all(np.abs((levels - 128.0) - expected / steps[:, None]) <= 0.501)
    rotated = x.copy()
    assert kernels.rotate_rows(rotated) == parts
    np.testing.assert_allclose(rotated, x @ rotation, atol=1e-4)


def assert_exact_products(kernels, levels, weights):
    count, width = levels.shape
    rows = kernels.Quantizer(count, *np.ones((2, width), np.float32))
    rows.levels[:count, :width] = levels
    steps = np.linspace(1, 2, len(weights), dtype=np.float32)
    product = int8.Int8Linear(int8.pack(weights.astype(np.int8)) | {"steps": steps}).multiply
    expected = (levels @ weights.T).astype(np.float32) * steps
    np.testing.assert_array_equal(product(rows.levels)[:count], expected)


@pytest.mark.parametrize(
    ("count", "inputs", "outputs"),
    [(1, 1, 1), (5, 23, 7), (7, 25, 33), (151, 50, 17), (13, 768, 96), (71, 3073, 31)],
)
@pytest.mark.parametrize("spread", [10, 40, 1000])  # 16-bit sums are always, often and never safe.
def test_tiles_match_the_integer_product(kernels, count, inputs, outputs, spread):
    rng = np.random.default_rng(inputs)
    levels = 128 + rng.normal(0, spread, (count, inputs)).clip(-127, 127).astype(int)
    weights = rng.normal(0, spread, (outputs, inputs)).clip(-64, 64).astype(int)
    assert_exact_products(kernels, levels, weights)


@pytest.mark.parametrize("pair", [(21, 21), (22, 22), (-22, -22), (64, 64), (127, -127)])
@pytest.mark.parametrize("half", [0, 2])
def test_tiles_are_exact_where_sums_only_just_fit_16_bits_or_do_not(kernels, pair, half):
    weights = np.zeros((3, 12, 4), int)
    weights[:, :, half : half + 2] = pair
    weights = weights.reshape(3, 48)
    for row in range(6):
        for size in (124, 125, 127, -127):  # 12 · 22 · 124 is the last that fits.
            levels = np.full((6, 48), 128)
            levels[row] += size * np.sign(weights[0])
            assert_exact_products(kernels, levels, weights)


@pytest.mark.parametrize("width", [64, 13])
def test_targets_are_pooled_and_matched_with_keys(kernels, width):
    projected = np.random.default_rng(0).normal(size=(9, 3, 2, width)).astype(np.float32)
    queries, keys = np.array([4, 1, 2, 8]), np.array([0, 4, 5, 1, 2])
    found = kernels.key_logits(projected, queries, np.array([1, 3]), keys, np.array([3, 2]))
    means = np.array([projected[4, 0]] * 3 + [projected[[1, 2, 8], 0].mean(0)] * 2)
    np.testing.assert_allclose(found, (means * projected[keys, 1]).sum(2), atol=1e-5)

    states, pooled = projected[:5, 0, 0].copy(), np.ones((3, width), np.float32)
    states[4] = 0
    kernels.pool(states, np.array([1, 3, 1]), 0.5, pooled)
    expected = [mean / np.linalg.norm(mean) / 2 for mean in (states[0], states[1:4].mean(0))]
    np.testing.assert_allclose(pooled - 1, [*expected, states[4]], atol=1e-6)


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

    following, apart = (kernels.Quantizer(5, mean, gain) for _ in range(2))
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
