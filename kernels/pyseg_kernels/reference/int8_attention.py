"""Attention in 8 bits, which goes with the int8 linear layers at inference.

Sums of integers come out the same in any order. That matters because rounding to int8 magnifies:
one differing last bit tips a level, and a few layers later a whole window differs. So on the int8
path, every back end takes exact sums, and does each other operation singly and in the order written
here. They then agree bit for bit.
"""

import math

import numpy as np

from .. import Array
from .activation import polynomial
from .int8 import quantize, quantize_columns
from .sequences import spans

# Softmax's weights are never negative, so they can use all of a byte's levels.
TOP_LEVEL = 254
LEVEL_FIT = (254.1126, 178.6758, 60.5609)  # TOP_LEVEL * 2^f for f within ±1/2, to half a level
FLOOR = -20.0  # a weight of 2^FLOOR rounds to nothing


def _weight_levels(power: Array) -> Array:
    """TOP_LEVEL * 2^power, rounded."""
    whole = np.rint(power)
    return np.rint(np.ldexp(polynomial(power - whole, LEVEL_FIT), whole.astype(np.int32)))


def int8_attention(qkv: Array, lengths: Array) -> Array:
    """`attention`, whose two products are rounded as a linear layer's is."""
    y = np.empty_like(qkv[:, 0])
    to_power_of_2 = math.log2(math.e) / math.sqrt(qkv.shape[-1])
    for rows in spans(lengths):
        queries, keys, values = qkv[rows].transpose(1, 2, 0, 3)  # each [H, T, D]
        q = quantize(queries, axis=2)
        k = quantize_columns(keys.mT)
        v = quantize_columns(values)

        scores = (q.levels @ k.levels) * k.scale  # [H, T, T], still without q's scale
        power = (scores - scores.max(-1, keepdims=True)) * (q.scale * to_power_of_2)
        weights = _weight_levels(np.maximum(power, FLOOR))
        mixed = (weights @ v.levels) * v.scale * (1 / weights.sum(-1, keepdims=True))
        y[rows] = mixed.swapaxes(0, 1)
    return y
