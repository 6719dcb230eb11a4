"""Linear maps. A weight is packed first, and how it was packed decides the precision."""

from typing import NamedTuple

from .. import Array
from . import activation, int8
from .int8 import Quantized, quantize, quantize_columns

PRECISIONS = ("fp32", "int8")


class Saved(NamedTuple):
    """What `linear_backward` needs from the forward pass."""

    x: Array
    z: Array | None  # GELU's input, if there was one


def check_precision(precision: str) -> None:
    if precision not in PRECISIONS:
        raise ValueError(f"the CPU computes in {' or '.join(PRECISIONS)}, not {precision!r}")


def pack(weight: Array, precision: str = "fp32", transpose: bool = False) -> Array | Quantized:
    """weight [I, O], or its transpose, made ready to be the right-hand factor of products."""
    check_precision(precision)
    if transpose:
        weight = weight.T
    return quantize_columns(weight) if precision == "int8" else weight


def times(x: Array, packed: Array | Quantized, columns: slice = slice(None)) -> Array:
    """x @ weight[:, columns]"""
    if isinstance(packed, Quantized):
        part = Quantized(packed.levels[:, columns], packed.scale[:, columns])
        return int8.product(quantize(x, axis=1), part)
    return x @ packed[:, columns]


def linear(
    x: Array, packed: Array | Quantized, bias: Array, gelu: bool
) -> tuple[Array, Saved | int8.Saved]:
    """z = x [N, I] @ weight [I, O] + bias, or GELU(z); and what the backward pass needs."""
    if isinstance(packed, Quantized):
        return int8.linear(x, packed, bias, gelu)
    z = x @ packed + bias
    if gelu:
        return activation.gelu(z), Saved(x, z)
    return z, Saved(x, None)


def linear_backward(
    dy: Array,
    saved: Saved | int8.Saved,
    packed_transpose: Array | Quantized,
    dweight: Array,
    dbias: Array,
) -> Array:
    """z[n, o] = Σ_i x[n, i] weight[i, o] + bias[o]: a factor's gradient is dz times the other."""
    if isinstance(saved, int8.Saved):
        assert isinstance(packed_transpose, Quantized)
        return int8.linear_backward(dy, saved, packed_transpose, dweight, dbias)
    dz = dy if saved.z is None else activation.gelu_backward(dy, saved.z)
    dweight += saved.x.T @ dz
    dbias += dz.sum(0)
    return times(dz, packed_transpose)


def packed_linear(x: Array, packed: Array | Quantized, bias: Array, gelu: bool) -> Array:
    """`linear` for inference, which saves nothing."""
    return linear(x, packed, bias, gelu)[0]
