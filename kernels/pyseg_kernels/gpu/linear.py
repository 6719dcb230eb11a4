"""Linear maps, by the faster of our product and cuBLAS's."""

import numpy as np

from .. import Array
from ..reference.linear import Saved
from .autotune import fastest_product
from .embedding import embed
from .launch import STRIPE, Kernel, activations, cover
from .product import Factor, factor, product

BIAS_ROWS = 128  # to a block. With fewer, its time goes on the atomic additions at the end.
# Up to so many, inference costs what its launches do. It takes our product, which is one launch
# where cuBLAS needs a second to round the bias, and which needs no autotuning.
FEW_ROWS = 1024

_add_bias_backward = Kernel("activation.cu", "add_bias_backward")


def pack(weight: Array, precision: str = "bf16", transpose: bool = False) -> Factor:
    """The GPU has one precision, so a recipe that trains in int8 on the CPU gets bfloat16 here."""
    return factor(weight).T if transpose else factor(weight)


def linear(x: Array, packed: Factor, bias: Array, gelu: bool) -> tuple[Array, Saved]:
    z = activations(len(x), len(bias))
    activated = activations(*z.shape) if gelu else None
    fastest_product(factor(x), packed, z, bias, activated)
    if activated is None:
        return z, Saved(x, None)
    return activated, Saved(x, z)


def linear_backward(
    dy: Array, saved: Saved, packed_transpose: Factor, dweight: Array, dbias: Array
) -> Array:
    sloped = None if saved.z is None else activations(*dy.shape)  # dy times GELU's slope
    blocks = cover(len(dy), BIAS_ROWS), cover(dy.shape[1], STRIPE)
    _add_bias_backward(blocks, dy, saved.z, *dy.shape, sloped, dbias)
    dz = factor(dy if sloped is None else sloped)
    dx = activations(*saved.x.shape)
    fastest_product(factor(saved.x).T, dz, dweight)
    fastest_product(dz, packed_transpose, dx)
    return dx


def packed_linear(x: Array, packed: Factor, bias: Array, gelu: bool) -> Array:
    y = activations(len(x), packed.columns)
    multiply = fastest_product if len(x) > FEW_ROWS else product
    if gelu:
        multiply(factor(x), packed, None, bias, activated=y)
    else:
        multiply(factor(x), packed, y, bias)
    return y


def class_linear(x: Array, classes: Array, packed: Factor, bias: Array, size: int) -> Array:
    """Every class is computed, which costs a GPU less than a launch for each would."""
    count, rows, width = x.shape
    every = packed_linear(x.reshape(-1, width), packed, bias, False).reshape(-1, size)
    wanted = np.arange(count * rows) * (len(bias) // size) + classes.repeat(rows)
    return embed(every, wanted).reshape(count, rows, size)
