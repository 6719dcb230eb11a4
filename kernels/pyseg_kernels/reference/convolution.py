"""Depthwise convolution (Chollet, 2017) along each sequence."""

import numpy as np

from .. import Array
from .sequences import positions


def _shifted(x: Array, lengths: Array, shift: int) -> Array:
    """x[t + shift], or zero where that lies outside the sequence."""
    t = positions(lengths) + shift
    inside = (t >= 0) & (t < lengths.repeat(lengths))
    return np.roll(x, -shift, axis=0) * inside[:, None]


def convolve(x: Array, lengths: Array, taps: Array) -> Array:
    """y[t] = Σ_j taps[j] * x[t + j - R], channel by channel, for x [N, C] and taps [2R + 1, C]."""
    y = np.zeros_like(x)
    for j, tap in enumerate(taps):
        y += tap * _shifted(x, lengths, j - len(taps) // 2)
    return y


def convolve_backward(dy: Array, x: Array, lengths: Array, taps: Array, dtaps: Array) -> Array:
    """x[t] reaches y[t - j + R] through taps[j], so dx is dy convolved with the taps reversed."""
    for j in range(len(taps)):
        dtaps[j] += (dy * _shifted(x, lengths, j - len(taps) // 2)).sum(0)
    return convolve(dy, lengths, taps[::-1])
