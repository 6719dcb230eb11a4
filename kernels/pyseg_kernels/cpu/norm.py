"""Add-and-normalise, a row or a few at a time so that each is read from memory once.

The forward pass rounds exactly as the reference does: reference/int8_attention.py says why.
"""

from .. import Array
from .access import load, load_tile, prefetch, prefetch_tile, store
from .jit import inline, kernel, subroutine
from .memory import empty
from .spinlock import acquire_spinlock, release_spinlock
from .target import LANES, ROWS
from .vector import Tile, fill, fma, keep, maximum, narrow, splat, sqrt, sum_rows, total, widen

AHEAD = 4  # how many rows ahead the forward pass prefetches


@inline
def _moments(s: Array, i: int, eps: float) -> tuple[Tile, Tile]:
    """The means of the rows from i on, and the reciprocals of their deviations.

    These are for the backward pass, whose last bit does not matter, so floats will do.
    """
    width = s.shape[1]
    sums = fill(0.0)
    for j in range(0, width, LANES):
        sums += load_tile(s, (i, j))
    mean = total(sums) * (1 / width)
    squares = fill(0.0)
    for j in range(0, width, LANES):
        centred = keep(load_tile(s, (i, j)) - mean, width - j, 0.0)
        squares = fma(centred, centred, squares)
    return mean, 1 / sqrt(total(squares) * (1 / width) + eps)


@subroutine
def add_and_normalize(
    x: Array, delta: Array | None, gain: Array, bias: Array, eps: float, s: Array, y: Array
) -> None:
    rows, width = x.shape
    for i in range(rows):
        sums = widen(splat(0.0))
        squares = widen(splat(0.0))
        for j in range(0, width, LANES):
            prefetch(x, (i + AHEAD, j))
            value = load(x, (i, j))
            if delta is not None:
                prefetch(delta, (i + AHEAD, j))
                value += load(delta, (i, j))
                store(s, (i, j), value)
            wide = widen(value)
            sums += wide
            squares = fma(wide, wide, squares)
        # The variance from one pass, as mean(s²) - mean(s)². Floats would lose too many digits.
        mean = total(sums) * (1 / width)
        variance = narrow(total(squares) * (1 / width) - mean * mean)
        rstd = 1 / sqrt(maximum(variance, 0.0) + eps)
        for j in range(0, width, LANES):
            prefetch(s, (i + AHEAD, j))
            prefetch(y, (i + AHEAD, j))
            u = (load(s, (i, j)) - narrow(mean)) * rstd
            store(y, (i, j), u * load(gain, j) + load(bias, j))


@kernel
def _forward(
    x: Array, delta: Array | None, gain: Array, bias: Array, eps: float, s: Array, y: Array
) -> None:
    release_spinlock()
    add_and_normalize(x, delta, gain, bias, eps, s, y)
    acquire_spinlock()


def add_layer_norm(
    x: Array, delta: Array | None, gain: Array, bias: Array, eps: float
) -> tuple[Array, Array]:
    y = empty(x.shape)
    s = x if delta is None else empty(x.shape)
    _forward(x, delta, gain, bias, eps, s, y)
    return s, y


@kernel
def _backward(
    ds: Array | None,
    dy: Array,
    s: Array,
    gain: Array,
    eps: float,
    dgain: Array,
    dbias: Array,
    dx: Array,
) -> None:
    release_spinlock()
    rows, width = s.shape
    for i in range(0, rows, ROWS):
        mean, rstd = _moments(s, i, eps)
        du_sums = du_u_sums = fill(0.0)
        for j in range(0, width, LANES):
            prefetch_tile(s, (i + 2 * ROWS, j))
            prefetch_tile(dy, (i + ROWS, j))
            u = (load_tile(s, (i, j)) - mean) * rstd
            upstream = load_tile(dy, (i, j))
            store(dgain, j, load(dgain, j) + sum_rows(upstream * u, rows - i))
            store(dbias, j, load(dbias, j) + sum_rows(upstream, rows - i))
            du = upstream * load(gain, j)
            du_sums += du
            du_u_sums = fma(du, u, du_u_sums)
        du_mean = total(du_sums) * (1 / width)
        du_u_mean = total(du_u_sums) * (1 / width)
        for j in range(0, width, LANES):
            u = (load_tile(s, (i, j)) - mean) * rstd
            value = (load_tile(dy, (i, j)) * load(gain, j) - du_mean - u * du_u_mean) * rstd
            prefetch_tile(dx, (i + ROWS, j))
            if ds is not None:
                prefetch_tile(ds, (i + ROWS, j))
                value += load_tile(ds, (i, j))
            store(dx, (i, j), value)
    acquire_spinlock()


def add_layer_norm_backward(
    ds: Array | None, dy: Array, s: Array, gain: Array, eps: float, dgain: Array, dbias: Array
) -> Array:
    dx = empty(s.shape)
    _backward(ds, dy, s, gain, eps, dgain, dbias, dx)
    return dx
