"""Linear maps in 8 bits, for inference and for training.

A product a @ b rounds every row of a and every column of b to levels within ±127, with a scale of
its own: the vector-wise quantisation of LLM.int8() (Dettmers et al., 2022). The scales then stand
outside the sum, which is all integers. No row of a affects another's result.
"""

from typing import NamedTuple

import numpy as np

from .. import Array
from .activation import coarse_gelu, coarse_gelu_slope
from .bfloat16 import round_to_bfloat16

TINY = 1e-30  # keeps the scale of a row of zeros finite
# A level may reach 127, and a pair's sum 128. Rounding both adds at most 1 to a sum, so one that
# was below 128 stays below 129.
PAIR_SHARE = np.float32(127 / 127.999)


class Quantized(NamedTuple):
    """Stands for levels * scale."""

    levels: Array
    scale: Array


class Saved(NamedTuple):
    """What `linear_backward` needs from the forward pass."""

    x: Quantized
    z: Array | None  # GELU's input, if there was one


def _quantize_to(x: Array, top: Array) -> Quantized:
    top = np.maximum(top, TINY)
    return Quantized(np.rint(x * (127 / top)), top / 127)


def quantize(x: Array, axis: int) -> Quantized:
    """Whole levels within ±127, and one scale for each slice along `axis`."""
    return _quantize_to(x, np.abs(x).max(axis, keepdims=True))


def quantize_columns(b: Array) -> Quantized:
    """For a right-hand factor [..., K, N]: rows 2k and 2k + 1 must also add up to within ±128.

    AVX2 multiplies such a pair by two bytes from 0 to 255, and adds the products in 16 bits. That
    holds 255 * 128 and no more. Every processor keeps to this, so that they all agree.
    """
    pair_sums = b[..., :-1:2, :] + b[..., 1::2, :]
    top = np.abs(b).max(-2, keepdims=True)
    top_of_pairs = np.abs(pair_sums).max(-2, keepdims=True, initial=0)
    return _quantize_to(b, np.maximum(top, PAIR_SHARE * top_of_pairs))


def product(a: Quantized, b: Quantized) -> Array:
    """BLAS has no integer product, so the levels stay in floats. Their sums are exact below 2²⁴."""
    return (a.levels @ b.levels) * a.scale * b.scale


def linear(x: Array, weight: Quantized, bias: Array, gelu: bool) -> tuple[Array, Saved]:
    rounded_x = quantize(x, axis=1)
    z = product(rounded_x, weight) + bias
    if gelu:
        return coarse_gelu(z), Saved(rounded_x, z)
    return z, Saved(rounded_x, None)


def linear_backward(
    dy: Array, saved: Saved, transposed_weight: Quantized, dweight: Array, dbias: Array
) -> Array:
    """Both products in 8 bits.

    Rounding is treated as having a slope of 1: the straight-through estimator (Bengio et al.,
    2013).

    dweight = xᵀ dz sums over the rows, so their scales cannot stand outside that sum. They move to
    the other factor: xᵀ dz = levelsᵀ (scale * dz). So x is rounded once, and kept in 8 bits. What
    else has to wait in memory does so in bfloat16.
    """
    dz = dy if saved.z is None else dy * coarse_gelu_slope(round_to_bfloat16(saved.z))
    scaled_dz = quantize_columns(round_to_bfloat16(saved.x.scale * dz))
    dweight += (saved.x.levels.T @ scaled_dz.levels) * scaled_dz.scale
    dbias += dz.sum(0)
    return product(quantize(dz, axis=1), transposed_weight)
