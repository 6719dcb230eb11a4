"""Linear maps. Training takes the faster product. Inference takes ours, so no clock affects its results."""

import numpy as np

from .. import Array
from .contest import fastest_product
from .embedding import embed
from .launch import STRIPE, Kernel, activations, cover
from .product import Factor, factor, product

BIAS_ROWS = 128  # to a block. With fewer, its time goes on the atomic additions at the end.

_add_bias_backward = Kernel("activation.cu", "add_bias_backward")


def linear(x: Array, weight: Array, bias: Array, gelu: bool) -> tuple[Array, Array | None]:
    z = activations(len(x), len(bias))
    activated = activations(*z.shape) if gelu else None
    fastest_product(factor(x), factor(weight), z, bias, activated)
    return (z, None) if activated is None else (activated, z)


def linear_backward(
    dy: Array, x: Array, weight: Array, z: Array | None, dweight: Array, dbias: Array
) -> Array:
    sloped = None if z is None else activations(*dy.shape)
    blocks = cover(len(dy), BIAS_ROWS), cover(dy.shape[1], STRIPE)
    _add_bias_backward(blocks, dy, z, *dy.shape, sloped, dbias)
    dz, dx = factor(dy if sloped is None else sloped), activations(*x.shape)
    fastest_product(factor(x).T, dz, dweight)
    fastest_product(dz, factor(weight).T, dx)
    return dx


def pack(weight: Array) -> Factor:
    return factor(weight)


def packed_linear(x: Array, packed: Factor, bias: Array, gelu: bool) -> Array:
    y = activations(len(x), packed.columns)
    product(factor(x), packed, None if gelu else y, bias, y if gelu else None)
    return y


def class_linear(x: Array, classes: Array, packed: Factor, bias: Array, size: int) -> Array:
    """Every class is computed, which costs a GPU less than a launch for each would."""
    count, rows, width = x.shape
    every = packed_linear(x.reshape(-1, width), packed, bias, False).reshape(-1, size)
    wanted = np.arange(count * rows) * (len(bias) // size) + classes.repeat(rows)
    return embed(every, wanted).reshape(count, rows, size)
