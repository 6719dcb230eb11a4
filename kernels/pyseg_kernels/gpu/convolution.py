"""Depthwise convolution along each sequence."""

from .. import Array
from .launch import Kernel, activations, bands_and_stripes, thread_per_pack
from .layout import bounds

_convolve = Kernel("sequences.cu", "convolve")
_tap_gradients = Kernel("sequences.cu", "tap_gradients")


def convolve(x: Array, lengths: Array, taps: Array, direction: int = 1) -> Array:
    y = activations(*x.shape)
    blocks = thread_per_pack(*x.shape)
    _convolve(blocks, x, bounds(lengths), taps, len(taps), direction, *x.shape, y)
    return y


def convolve_backward(dy: Array, x: Array, lengths: Array, taps: Array, dtaps: Array) -> Array:
    _tap_gradients(bands_and_stripes(*x.shape), dy, x, bounds(lengths), len(taps), *x.shape, dtaps)
    return convolve(dy, lengths, taps, direction=-1)
