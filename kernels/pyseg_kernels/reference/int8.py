"""Linear maps in 8 bits, for inference and for training.

Each product a @ b rounds every row of a and every column of b to 255 levels, with a scale of its own.
The scales then stand outside the sum, which is all integers. No row of x affects another's result.
"""

import numpy as np

from .. import Array
from . import activation

Quantized = tuple[Array, Array]  # levels, scales


def quantize(x: Array, axis: int | tuple[int, ...], most: int = 127) -> Quantized:
    """x ≈ levels * scale, with whole levels within ±most, and one scale for each slice along `axis`."""
    top = np.maximum(np.abs(x).max(axis, keepdims=True), 1e-30)
    return np.rint(x * (most / top)), top / most


def pack_int8(weight: Array) -> Quantized:
    """A right-hand factor, quantised by column and laid out as this back end likes it."""
    return quantize(weight, axis=0)


def _product(a: Array, b: Quantized) -> Array:
    """BLAS has no integer product, so the levels stay in floats here. Their sums are exact below 2²⁴."""
    (a_levels, a_scale), (b_levels, b_scale) = quantize(a, axis=1), b
    return (a_levels @ b_levels) * a_scale * b_scale


def packed_int8_linear(x: Array, packed: Quantized, bias: Array, gelu: bool) -> Array:
    """`packed_linear`, from pack_int8(weight)."""
    z = _product(x, packed) + bias
    return activation.coarse_gelu(z) if gelu else z


def times(x: Array, packed: Array | Quantized, columns: slice = slice(None)) -> Array:
    """x @ weight[:, columns], from either pack(weight) or pack_int8(weight)."""
    if isinstance(packed, tuple):
        return _product(x, (packed[0][:, columns], packed[1][:, columns]))
    return x @ packed[:, columns]


def int8_linear(x: Array, weight: Array, bias: Array, gelu: bool) -> tuple[Array, Array | None]:
    """`linear`, rounded just as inference will round it."""
    z = _product(x, pack_int8(weight)) + bias
    return (activation.coarse_gelu(z), z) if gelu else (z, None)


def int8_linear_backward(
    dy: Array, x: Array, weight: Array, z: Array | None, dweight: Array, dbias: Array
) -> Array:
    """`linear_backward`, with both products in 8 bits. Rounding is treated as having a slope of 1."""
    dz = dy if z is None else activation.gelu_backward(dy, z)
    dweight += _product(x.T, pack_int8(dz))
    dbias += dz.sum(0)
    return _product(dz, pack_int8(weight.T))
