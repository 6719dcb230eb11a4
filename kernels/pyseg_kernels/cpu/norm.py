"""Add-and-normalise, a row at a time so that the row is read from memory once."""

import math

from .. import Array
from .jit import inline, kernel
from .memory import empty
from .target import LANES
from .vector import fma, keep, load, splat, store, total


@inline
def _moments(s: Array, i: int, eps: float) -> tuple[float, float]:
    """The mean of s[i], and the reciprocal of its deviation."""
    width = s.shape[1]
    sums = squares = splat(0.0)
    for j in range(0, width, LANES):
        sums += load(s, (i, j))
    mean = total(sums) / width
    for j in range(0, width, LANES):
        centred = keep(load(s, (i, j)) - mean, width - j, 0.0)
        squares = fma(centred, centred, squares)
    return mean, 1 / math.sqrt(total(squares) / width + eps)


@kernel
def _forward(
    x: Array, delta: Array, add: bool, gain: Array, bias: Array, eps: float, s: Array, y: Array
) -> None:
    rows, width = x.shape
    for i in range(rows):
        if add:
            for j in range(0, width, LANES):
                store(s, (i, j), load(x, (i, j)) + load(delta, (i, j)))
        mean, rstd = _moments(s, i, eps)
        for j in range(0, width, LANES):
            store(y, (i, j), fma((load(s, (i, j)) - mean) * rstd, load(gain, j), load(bias, j)))


def add_layer_norm(
    x: Array, delta: Array | None, gain: Array, bias: Array, eps: float
) -> tuple[Array, Array]:
    y = empty(x.shape)
    s = x if delta is None else empty(x.shape)
    _forward(x, x if delta is None else delta, delta is not None, gain, bias, eps, s, y)
    return s, y


@kernel
def _backward(
    ds: Array | None, dy: Array, s: Array, gain: Array, eps: float, dgain: Array, dbias: Array, dx: Array
) -> None:
    rows, width = s.shape
    for i in range(rows):
        mean, rstd = _moments(s, i, eps)
        du_sums = du_u_sums = splat(0.0)
        for j in range(0, width, LANES):
            u, upstream = (load(s, (i, j)) - mean) * rstd, load(dy, (i, j))
            store(dgain, j, fma(upstream, u, load(dgain, j)))
            store(dbias, j, upstream + load(dbias, j))
            du = upstream * load(gain, j)
            du_sums += du
            du_u_sums = fma(du, u, du_u_sums)
        du_mean, du_u_mean = total(du_sums) / width, total(du_u_sums) / width
        for j in range(0, width, LANES):
            u = (load(s, (i, j)) - mean) * rstd
            value = (load(dy, (i, j)) * load(gain, j) - du_mean - u * du_u_mean) * rstd
            if ds is not None:
                value += load(ds, (i, j))
            store(dx, (i, j), value)


def add_layer_norm_backward(
    ds: Array | None, dy: Array, s: Array, gain: Array, eps: float, dgain: Array, dbias: Array
) -> Array:
    dx = empty(s.shape)
    _backward(ds, dy, s, gain, eps, dgain, dbias, dx)
    return dx
