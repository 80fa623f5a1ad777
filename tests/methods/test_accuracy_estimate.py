import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import betaincinv

from fastwsd.methods.accuracy import TAILS, beta_quantiles


@given(st.floats(0.01, 0.995), st.floats(-2, 5))
def test_beta_quantiles_are_scipy_s(mean, magnitude):
    a, b = mean * 10**magnitude, (1 - mean) * 10**magnitude
    assert beta_quantiles(a, b, TAILS) == pytest.approx(betaincinv(a, b, TAILS), abs=5e-4)
