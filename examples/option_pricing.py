"""Prices a European call by Monte Carlo. `fuse` makes the payoff and its sum one kernel."""

import math

import numpy as np

import pycudac
from pycudac import cumath, gpuarray

PRICE, STRIKE, YEARS, RATE, VOLATILITY = 100.0, 105.0, 1.0, 0.02, 0.3
SPREAD = VOLATILITY * math.sqrt(YEARS)
DRIFT = RATE * YEARS - SPREAD**2 / 2
DISCOUNT = math.exp(-RATE * YEARS)


@pycudac.fuse
def total_payoff(normals, price, strike):
    final_price = price * cumath.exp(DRIFT + SPREAD * normals)
    return gpuarray.maximum(final_price - strike, 0).sum()


def black_scholes():
    def cdf(x):
        return math.erfc(-x / math.sqrt(2)) / 2

    d = (math.log(PRICE / STRIKE) + DRIFT) / SPREAD
    return PRICE * cdf(d + SPREAD) - STRIKE * DISCOUNT * cdf(d)


normals = pycudac.to_gpu(np.random.default_rng(0).standard_normal(500_000, dtype=np.float32))
estimate = DISCOUNT * float(total_payoff(normals, PRICE, STRIKE)) / normals.size

np.testing.assert_allclose(estimate, black_scholes(), rtol=0.01)
print(f"Monte Carlo gives {estimate:.3f}, and the formula {black_scholes():.3f}")
print(pycudac.benchmark(lambda: total_payoff(normals, PRICE, STRIKE), rounds=3))
