"""Depthwise convolution along each sequence.

The forward pass rounds exactly as the reference does, for the reason given in reference/int16.py.
"""

from .. import Array
from .access import load, store
from .baton import drop_baton, take_baton
from .jit import kernel
from .memory import empty
from .target import LANES
from .vector import fma, splat


@kernel
def _convolve(x: Array, lengths: Array, taps: Array, direction: int, y: Array) -> None:
    drop_baton()
    reach = len(taps) // 2
    first = 0
    for length in lengths:
        for i in range(first, first + length):
            for j in range(0, x.shape[1], LANES):
                sums = splat(0.0)
                for source in range(max(first, i - reach), min(first + length, i + reach + 1)):
                    sums += load(taps, (reach + direction * (source - i), j)) * load(x, (source, j))
                store(y, (i, j), sums)
        first += length
    take_baton()


@kernel
def _add_tap_gradients(dy: Array, x: Array, lengths: Array, dtaps: Array) -> None:
    reach = len(dtaps) // 2
    first = 0
    for length in lengths:
        for i in range(first, first + length):
            for source in range(max(first, i - reach), min(first + length, i + reach + 1)):
                for j in range(0, x.shape[1], LANES):
                    tap = (reach + source - i, j)
                    store(dtaps, tap, fma(load(dy, (i, j)), load(x, (source, j)), load(dtaps, tap)))
        first += length


def convolve(x: Array, lengths: Array, taps: Array) -> Array:
    y = empty(x.shape)
    _convolve(x, lengths, taps, 1, y)
    return y


def convolve_backward(dy: Array, x: Array, lengths: Array, taps: Array, dtaps: Array) -> Array:
    dx = empty(x.shape)
    _add_tap_gradients(dy, x, lengths, dtaps)
    _convolve(dy, lengths, taps, -1, dx)
    return dx
