"""Depthwise convolution along each sequence.

The forward pass rounds exactly as the reference does: reference/int8_attention.py says why.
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
    """Row i of one sequence into y[0], leaving out the taps that fall beyond its ends."""
    reach = len(taps) // 2
    for j in range(0, x.shape[1], LANES):
        sums = splat(0.0)
        for source in range(max(0, i - reach), min(len(x), i + reach + 1)):
            sums += load(taps, (reach + direction * (source - i), j)) * load(x, (source, j))
        store(y, (0, j), sums)


@inline
def _convolve_tile(x: Array, i: int, taps: Array, direction: int, y: Array) -> None:
    """ROWS rows from i on, whose neighbours all exist, into the first rows of y."""
    reach = len(taps) // 2
    for j in range(0, x.shape[1], LANES):
        prefetch_tile(x, (i + reach + ROWS, j))
        prefetch_tile(y, (ROWS, j))
        sums = fill(0.0)
        for shift in range(-reach, reach + 1):
            sums += load(taps, (reach + direction * shift, j)) * load_tile(x, (i + shift, j))
        store(y, (0, j), sums)


@subroutine
def _convolve(x: Array, taps: Array, direction: int, first: int, y: Array) -> None:
    """Fill y with one sequence's rows from `first` on. A `direction` of -1 reverses the taps."""
    reach = len(taps) // 2
    stop = min(first + len(y), len(x))
    i = first
    while i < stop:
        if reach <= i <= min(stop, len(x) - reach) - ROWS:
            _convolve_tile(x, i, taps, direction, y[i - first :])
            i += ROWS
        else:
            _convolve_row(x, i, taps, direction, y[i - first :])
            i += 1


@subroutine
def convolve_rows(x: Array, lengths: Array, taps: Array, top: int, y: Array) -> None:
    """y = the rows of `convolve` from `top` on, as many as it has."""
    start = 0
    for length in lengths:
        first = max(start, top)
        _convolve(x[start : start + length], taps, 1, first - start, y[first - top :])
        start += length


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
    convolve_rows(x, lengths, taps, 0, y)
    acquire_spinlock()


@kernel
def _backward(dy: Array, x: Array, lengths: Array, taps: Array, dtaps: Array, dx: Array) -> None:
    release_spinlock()
    first = 0
    for length in lengths:
        rows = slice(first, first + length)
        _add_tap_gradients(dy[rows], x[rows], dtaps)
        _convolve(dy[rows], taps, -1, 0, dx[rows])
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
