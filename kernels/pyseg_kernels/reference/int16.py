"""Attention in 16-bit integers, which goes with the int8 linear layers at inference.

Sums of integers come out the same in any order. That matters because rounding to int8 magnifies:
one differing last bit tips a level, and a few layers later a whole window differs. So on the int8
path, every back end takes exact sums, and does each other operation singly and in the order written
here. They then agree bit for bit.
"""

import math

import numpy as np

from .. import Array
from .activation import polynomial
from .int8 import quantize
from .sequences import spans

LEVELS = 1023  # of queries, keys and values
EXP2_FIT = (1.0, 0.693283, 0.2422114, 0.05500896)  # 2^f for f within ±1/2, to 1e-4
FLOOR = -20.0  # a weight of 2^FLOOR rounds to nothing


def weight_levels(length: int) -> int:
    """The level of the largest weight in a row of softmax, such that its sums fit 32 bits."""
    return 2**21 // max(length, 512)


def _product(a: Array, b: Array) -> Array:
    """Doubles hold these integers' sums exactly."""
    return (a.astype(np.float64) @ b.astype(np.float64)).astype(np.float32)


def _exp2(power: Array) -> Array:
    whole = np.rint(power)
    return np.ldexp(polynomial(power - whole, EXP2_FIT), whole.astype(np.int32))


def int16_attention(qkv: Array, lengths: Array) -> Array:
    """`attention`, in which each sequence and head has one scale each for q, k and v."""
    y = np.empty_like(qkv[:, 0])
    width = qkv.shape[-1]
    for rows in spans(lengths):
        rounded = quantize(qkv[rows].transpose(1, 2, 0, 3), axis=(2, 3), most=LEVELS)
        q, k, v = rounded.levels  # each [H, T, D]
        q_scale, k_scale, v_scale = rounded.scale  # each [H, 1, 1]
        scores = _product(q, k.mT)  # [H, T, T]
        gain = q_scale * k_scale * (math.log2(math.e) / math.sqrt(width))  # to powers of 2
        power = np.maximum((scores - scores.max(-1, keepdims=True)) * gain, FLOOR)
        weights = np.rint(_exp2(power) * weight_levels(q.shape[1]))
        mixed = _product(weights, v) * (v_scale / weights.sum(-1, keepdims=True))
        y[rows] = mixed.swapaxes(0, 1)
    return y
