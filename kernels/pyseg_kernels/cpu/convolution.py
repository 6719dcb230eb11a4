"""Depthwise convolution along each sequence.

The forward pass rounds exactly as the reference does, for the reason given in reference/int16.py.
"""

from .. import Array
from .access import load, load_tile, prefetch_tile, store
from .jit import inline, kernel, subroutine
from .memory import empty
from .spinlock import acquire_spinlock, release_spinlock
from .target import LANES, ROWS
from .vector import fill, splat, sum_rows


@inline
def _convolve_row(x: Array, i: int, taps: Array, direction: int, y: Array) -> None:
    """Row i of one sequence, leaving out the taps that fall beyond its ends."""
    reach = len(taps) // 2
    for j in range(0, x.shape[1], LANES):
        sums = splat(0.0)
        for source in range(max(0, i - reach), min(len(x), i + reach + 1)):
            sums += load(taps, (reach + direction * (source - i), j)) * load(x, (source, j))
        store(y, (i, j), sums)


@inline
def _convolve_tile(x: Array, i: int, taps: Array, direction: int, y: Array) -> None:
    """ROWS rows from i on, whose neighbours all exist."""
    reach = len(taps) // 2
    for j in range(0, x.shape[1], LANES):
        prefetch_tile(x, (i + reach + ROWS, j))
        prefetch_tile(y, (i + ROWS, j))
        sums = fill(0.0)
        for shift in range(-reach, reach + 1):
            sums += load(taps, (reach + direction * shift, j)) * load_tile(x, (i + shift, j))
        store(y, (i, j), sums)


@subroutine
def _convolve(x: Array, taps: Array, direction: int, y: Array) -> None:
    """One sequence. A `direction` of -1 reverses the taps."""
    reach = len(taps) // 2
    i = 0
    while i < len(x):
        if reach <= i <= len(x) - reach - ROWS:
            _convolve_tile(x, i, taps, direction, y)
            i += ROWS
        else:
            _convolve_row(x, i, taps, direction, y)
            i += 1


@subroutine
def _add_tap_gradients(dy: Array, x: Array, dtaps: Array) -> None:
    """One sequence."""
    reach = len(dtaps) // 2
    length, width = x.shape
    for top in range(0, length, ROWS):
        for shift in range(-reach, reach + 1):
            # The rows of this tile that have a neighbour at `shift`.
            i = max(top, -shift)
            count = min(top + ROWS, length - max(shift, 0)) - i
            if count <= 0:
                continue
            for j in range(0, width, LANES):
                if shift == 0:
                    prefetch_tile(x, (top + 2 * ROWS, j))
                products = load_tile(dy, (i, j)) * load_tile(x, (i + shift, j))
                tap = (reach + shift, j)
                store(dtaps, tap, load(dtaps, tap) + sum_rows(products, count))


@kernel
def _forward(x: Array, lengths: Array, taps: Array, y: Array) -> None:
    release_spinlock()
    first = 0
    for length in lengths:
        rows = slice(first, first + length)
        _convolve(x[rows], taps, 1, y[rows])
        first += length
    acquire_spinlock()


@kernel
def _backward(dy: Array, x: Array, lengths: Array, taps: Array, dtaps: Array, dx: Array) -> None:
    release_spinlock()
    first = 0
    for length in lengths:
        rows = slice(first, first + length)
        _add_tap_gradients(dy[rows], x[rows], dtaps)
        _convolve(dy[rows], taps, -1, dx[rows])
        first += length
    acquire_spinlock()


def convolve(x: Array, lengths: Array, taps: Array) -> Array:
    y = empty(x.shape)
    _forward(x, lengths, taps, y)
    return y


def convolve_backward(dy: Array, x: Array, lengths: Array, taps: Array, dtaps: Array) -> Array:
    dx = empty(x.shape)
    _backward(dy, x, lengths, taps, dtaps, dx)
    return dx
