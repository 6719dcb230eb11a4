"""exp, GELU and the sigmoids as vector polynomials."""

import math

from .. import Array
from ..reference.activation import (
    COARSE_FIT,
    COARSE_RANGE,
    COARSE_SLOPE_FIT,
    COARSE_SLOPE_RANGE,
    GELU_FIT,
    GELU_RANGE,
)
from .access import load, store
from .jit import inline, kernel
from .memory import empty
from .target import LANES
from .vector import (
    ROUNDER,
    Vector,
    fma,
    maximum,
    minimum,
    shift_to_exponent,
)

LOG2_E = math.log2(math.e)
# 2^f for f within ±1/2, to 1e-7
_EXP2_FIT = (1.0, 0.693146978, 0.24022242, 0.0555073376, 0.00967151798, 0.00132647423)
_COARSE_EXP2_FIT = (1.0, 0.693283, 0.2422114, 0.05500896)  # to 1e-4
EXPONENT_ROUNDER = ROUNDER + 127  # also adds the bias of a float's exponent
_FLOOR = -64.0  # 2^-64 is as good as zero, and its products stay clear of slow denormal numbers
_SATURATED = 30.0  # a gate of 2^-30 is shut, and products of a few such are still not denormal
_GELU_FIT = tuple(-LOG2_E * coefficient for coefficient in GELU_FIT)


@inline
def _polynomial(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    y = fma(coefficients[-1], x, coefficients[-2])
    for power in range(len(coefficients) - 3, -1, -1):
        y = fma(y, x, coefficients[power])
    return y


@inline
def exact_polynomial(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    """With no fma, so that it rounds exactly as NumPy does."""
    y = coefficients[-1] * x + coefficients[-2]
    for power in range(len(coefficients) - 3, -1, -1):
        y = y * x + coefficients[power]
    return y


@inline
def _exp2(x: Vector) -> Vector:
    """2^x = 2^n 2^f, where n is the nearest whole number. For |x| < 126."""
    rounded = x + EXPONENT_ROUNDER
    fraction = x - (rounded - EXPONENT_ROUNDER)
    return shift_to_exponent(rounded) * _polynomial(fraction, _EXP2_FIT)


@inline
def _inverse_cdf(x: Vector) -> Vector:
    """1 / Φ(x)"""
    x = minimum(maximum(x, -GELU_RANGE), GELU_RANGE)
    return 1.0 + _exp2(x * _polynomial(x * x, _GELU_FIT))


@inline
def gelu(x: Vector) -> Vector:
    return x / _inverse_cdf(x)


@inline
def coarse_gelu(x: Vector) -> Vector:
    inside = minimum(maximum(x, -COARSE_RANGE), COARSE_RANGE)
    return x * (0.5 + inside * exact_polynomial(inside * inside, COARSE_FIT))


@inline
def fused_coarse_gelu(x: Vector) -> Vector:
    """For training, which need not agree with NumPy to the last bit, and so can use fma."""
    inside = minimum(maximum(x, -COARSE_RANGE), COARSE_RANGE)
    return x * fma(inside, _polynomial(inside * inside, COARSE_FIT), 0.5)


@inline
def coarse_gelu_slope(x: Vector) -> Vector:
    inside = minimum(maximum(x, -COARSE_SLOPE_RANGE), COARSE_SLOPE_RANGE)
    return fma(inside, _polynomial(inside * inside, COARSE_SLOPE_FIT), 0.5)


@inline
def exp(x: Vector, scale: float) -> Vector:
    """e^(scale x), for scale x at most 0."""
    return _exp2(maximum(x * (scale * LOG2_E), _FLOOR))


@inline
def coarse_exp(x: Vector, scale: float) -> Vector:
    """`exp` to 1e-4, for a result that will be rounded to bfloat16."""
    power = maximum(x * (scale * LOG2_E), _FLOOR)
    rounded = power + EXPONENT_ROUNDER
    fraction = power - (rounded - EXPONENT_ROUNDER)
    return shift_to_exponent(rounded) * _polynomial(fraction, _COARSE_EXP2_FIT)


@inline
def _logistic(x: Vector, scale: float) -> Vector:
    """1 / (1 + e^(-scale x))"""
    return 1.0 / (1.0 + _exp2(minimum(maximum(x * (-scale * LOG2_E), _FLOOR), _SATURATED)))


@inline
def sigmoid(x: Vector) -> Vector:
    return _logistic(x, 1.0)


@inline
def tanh(x: Vector) -> Vector:
    return fma(_logistic(x, 2.0), 2.0, -1.0)


@kernel
def _gelu_backward(dy: Array, x: Array, dx: Array) -> None:
    for j in range(0, len(x), LANES):
        z = load(x, j)
        density = exp(z * z, -0.5) * (2 * math.pi) ** -0.5
        store(dx, j, load(dy, j) * fma(z, density, 1.0 / _inverse_cdf(z)))


def gelu_backward(dy: Array, x: Array) -> Array:
    dx = empty(x.shape)
    _gelu_backward(dy.ravel(), x.ravel(), dx.ravel())
    return dx
