"""Add-and-normalise, a few rows at a time so that each is read from memory once.

The forward pass rounds exactly as the reference does, for the reason given in reference/int16.py.
"""

from .. import Array
from .access import load, load_tile, store
from .baton import drop_baton, take_baton
from .jit import inline, kernel
from .memory import empty
from .target import LANES, ROWS
from .vector import Tile, fill, fma, keep, narrow, sqrt, sum_rows, total, widen


@inline
def _moments(s: Array, i: int, eps: float) -> tuple[Tile, Tile]:
    """The means of the rows from i on, and the reciprocals of their deviations."""
    width = s.shape[1]
    sums = widen(fill(0.0))
    for j in range(0, width, LANES):
        sums += widen(load_tile(s, (i, j)))
    mean, squares = narrow(total(sums)) / width, widen(fill(0.0))
    for j in range(0, width, LANES):
        centred = keep(load_tile(s, (i, j)) - mean, width - j, 0.0)
        squares += widen(centred * centred)
    return mean, 1 / sqrt(narrow(total(squares)) / width + eps)


@kernel
def _forward(
    x: Array, delta: Array, add: bool, gain: Array, bias: Array, eps: float, s: Array, y: Array
) -> None:
    drop_baton()
    rows, width = x.shape
    for i in range(0, rows, ROWS):
        if add:
            for j in range(0, width, LANES):
                store(s, (i, j), load_tile(x, (i, j)) + load_tile(delta, (i, j)))
        mean, rstd = _moments(s, i, eps)
        for j in range(0, width, LANES):
            store(y, (i, j), (load_tile(s, (i, j)) - mean) * rstd * load(gain, j) + load(bias, j))
    take_baton()


def add_layer_norm(
    x: Array, delta: Array | None, gain: Array, bias: Array, eps: float
) -> tuple[Array, Array]:
    y = empty(x.shape)
    s = x if delta is None else empty(x.shape)
    _forward(x, x if delta is None else delta, delta is not None, gain, bias, eps, s, y)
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
    rows, width = s.shape
    for i in range(0, rows, ROWS):
        mean, rstd = _moments(s, i, eps)
        du_sums = du_u_sums = fill(0.0)
        for j in range(0, width, LANES):
            u, upstream = (load_tile(s, (i, j)) - mean) * rstd, load_tile(dy, (i, j))
            store(dgain, j, load(dgain, j) + sum_rows(upstream * u, rows - i))
            store(dbias, j, load(dbias, j) + sum_rows(upstream, rows - i))
            du = upstream * load(gain, j)
            du_sums += du
            du_u_sums = fma(du, u, du_u_sums)
        du_mean, du_u_mean = total(du_sums) / width, total(du_u_sums) / width
        for j in range(0, width, LANES):
            u = (load_tile(s, (i, j)) - mean) * rstd
            value = (load_tile(dy, (i, j)) * load(gain, j) - du_mean - u * du_u_mean) * rstd
            if ds is not None:
                value += load_tile(ds, (i, j))
            store(dx, (i, j), value)


def add_layer_norm_backward(
    ds: Array | None, dy: Array, s: Array, gain: Array, eps: float, dgain: Array, dbias: Array
) -> Array:
    dx = empty(s.shape)
    _backward(ds, dy, s, gain, eps, dgain, dbias, dx)
    return dx
