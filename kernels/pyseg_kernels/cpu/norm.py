"""Add-and-normalise, a few rows at a time so that each is read from memory once.

The forward pass rounds exactly as the reference does: reference/int8_attention.py says why.
"""

from .. import Array
from .access import load, load_tile, prefetch_tile, store
from .jit import inline, kernel, subroutine
from .memory import empty
from .spinlock import acquire_spinlock, release_spinlock
from .target import LANES, ROWS
from .vector import Tile, fill, fma, keep, narrow, sqrt, sum_rows, total, widen


@inline
def _moments(s: Array, i: int, eps: float) -> tuple[Tile, Tile]:
    """The means of the rows from i on, and the reciprocals of their deviations."""
    width = s.shape[1]
    sums = widen(fill(0.0))
    for j in range(0, width, LANES):
        sums += widen(load_tile(s, (i, j)))
    mean = narrow(total(sums)) / width
    squares = widen(fill(0.0))
    for j in range(0, width, LANES):
        centred = keep(load_tile(s, (i, j)) - mean, width - j, 0.0)
        squares += widen(centred * centred)
    return mean, 1 / sqrt(narrow(total(squares)) / width + eps)


@inline
def _quick_moments(s: Array, i: int, eps: float) -> tuple[Tile, Tile]:
    """`_moments` without doubles, for the backward pass, whose last bit does not matter."""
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
    for i in range(0, rows, ROWS):
        if delta is not None:
            for j in range(0, width, LANES):
                store(s, (i, j), load_tile(x, (i, j)) + load_tile(delta, (i, j)))
        mean, rstd = _moments(s, i, eps)
        for j in range(0, width, LANES):
            prefetch_tile(x, (i + ROWS, j))
            if delta is not None:
                prefetch_tile(delta, (i + ROWS, j))
            prefetch_tile(s, (i + 2 * ROWS, j))
            prefetch_tile(y, (i + 2 * ROWS, j))
            store(y, (i, j), (load_tile(s, (i, j)) - mean) * rstd * load(gain, j) + load(bias, j))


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
        mean, rstd = _quick_moments(s, i, eps)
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
