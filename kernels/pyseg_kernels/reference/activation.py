"""GELU (Hendrycks and Gimpel, 2016)."""

import numpy as np

from .. import Array

# logit Φ(x) = x * (c0 + c1 x² + c2 x⁴ + ...), a minimax fit that gives GELU to within 1e-7.
# NumPy has no erf, and the usual two-term fit is too coarse to reproduce BERT's logits.
GELU_FIT = (
    1.59576899,
    0.0726678227,
    -6.59094935e-5,
    -1.10555892e-4,
    7.94622758e-6,
    -2.6729381e-7,
    3.61872825e-9,
)
GELU_RANGE = 6.0  # beyond this, Φ is within 1e-9 of 0 or 1

# Φ(x) = 1/2 + x * (c0 + c1 x² + ...), which gives GELU to within 1.3e-3.
# It reaches exactly 0 and 1 at the ends of its range.
COARSE_FIT = (0.393522493, -0.0590627261, 6.49364076e-3, -3.90782397e-4, 9.64678389e-6)
COARSE_RANGE = 3.375
# GELU's slope = 1/2 + x * (c0 + c1 x² + ...), to within 6e-4. It too reaches 0 and 1 at the ends.
COARSE_SLOPE_FIT = (
    0.798967843,
    -0.266273266,
    0.0584456188,
    -8.3805534e-3,
    7.87350148e-4,
    -4.62521545e-5,
    1.52699625e-6,
    -2.14895358e-8,
)
COARSE_SLOPE_RANGE = 4.0


def polynomial(x: Array, coefficients: tuple[float, ...]) -> Array:
    """c0 + c1 x + c2 x² + ..., by Horner's rule."""
    y = np.full_like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        y *= x
        y += coefficient
    return y


def _odd_series(x: Array, coefficients: tuple[float, ...], limit: float) -> Array:
    """c0 x + c1 x³ + ..., held constant beyond ±limit."""
    x = np.clip(x, -limit, limit)
    return x * polynomial(x * x, coefficients)


def _normal_cdf(x: Array) -> Array:
    return 1 / (1 + np.exp(-_odd_series(x, GELU_FIT, GELU_RANGE)))


def gelu(x: Array) -> Array:
    """y = x Φ(x), where Φ is the standard normal distribution function."""
    return x * _normal_cdf(x)


def coarse_gelu(x: Array) -> Array:
    """GELU at half the cost, for int8 layers: their next step rounds far more than this does."""
    return x * (0.5 + _odd_series(x, COARSE_FIT, COARSE_RANGE))


def gelu_backward(dy: Array, x: Array) -> Array:
    """dx = dy (Φ(x) + x φ(x)), where φ = Φ' is the normal density."""
    density = np.exp(-0.5 * x * x) * (2 * np.pi) ** -0.5
    return dy * (_normal_cdf(x) + x * density)


def coarse_gelu_slope(x: Array) -> Array:
    """Φ(x) + x φ(x) with no exponential, for int8 layers."""
    return 0.5 + _odd_series(x, COARSE_SLOPE_FIT, COARSE_SLOPE_RANGE)
