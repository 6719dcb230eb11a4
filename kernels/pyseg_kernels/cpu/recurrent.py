"""Whole LSTM and GRU recurrences, one direction to a call.

A step multiplies the states of all the running sequences at once, and then finishes every gate in one pass.
The longest sequences come first, so that those still running are always the first rows of the state.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import Array
from .access import copy_row, load, store
from .activation import sigmoid, tanh
from .jit import inline, kernel, subroutine
from .linear import DEPTH, add_transposed_product, factor, pack_briefly, times
from .memory import empty
from .product import multiply, panel_shape
from .spinlock import acquire_spinlock, release_spinlock
from .target import LANES, ROWS
from .vector import fma, splat

STEP_ROWS = 6 * ROWS  # states that a search steps at a time, so that their gates stay in the cache


class Walk(NamedTuple):
    """At step t, sequence b is at row first[b] + t * stride, if b < running[t]."""

    order: Array  # [B], each sequence's place in the batch
    first: Array  # [B]
    running: Array  # [T]
    stride: int
    direction: int


def _walk(lengths: Array, direction: int) -> Walk:
    order, ends = np.argsort(-lengths, kind="stable"), lengths.cumsum()
    running = len(lengths) - np.bincount(lengths).cumsum()[:-1]
    first = ends - 1 if direction else ends - lengths
    return Walk(order, first[order], running, -1 if direction else 1, direction)


def _zeros(*shape: int) -> Array:
    zeros = empty(shape)
    zeros.fill(0)
    return zeros


@inline
def _earlier(states: Array, walk: Walk, t: int, row: int, j: int) -> Any:
    return load(states, (row - walk.stride, walk.direction, j)) if t else splat(0.0)


@kernel
def _lstm(x: Array, walk: Walk, u: Any, h: Array, hu: Array, hs: Array, cs: Array) -> None:
    release_spinlock()
    d, width = walk.direction, x.shape[3]
    for t, count in enumerate(walk.running):
        times(h[:count], u, hu[:count])
        for b in range(count):
            row = walk.first[b] + t * walk.stride
            gates = x[row, d]
            # A gate at a time: a loop's turns are then short enough for the processor to overlap them.
            for k in range(4):
                for j in range(0, width, LANES):
                    z = load(gates, (k, j)) + load(hu, (b, k * width + j))
                    store(gates, (k, j), tanh(z) if k == 2 else sigmoid(z))
            for j in range(0, width, LANES):
                written = load(gates, (0, j)) * load(gates, (2, j))
                c = fma(load(gates, (1, j)), _earlier(cs, walk, t, row, j), written)
                new = load(gates, (3, j)) * tanh(c)
                store(cs, (row, d, j), c)
                store(hs, (row, d, j), new)
                store(h, (b, j), new)
    acquire_spinlock()


def lstm(x: Array, lengths: Array, matrices: Sequence[Any]) -> tuple[Array, Array]:
    (rows, directions, _, width), count = x.shape, len(lengths)
    hs, cs = empty((rows, directions, width)), empty((rows, directions, width))
    for d, u in enumerate(matrices):
        _lstm(
            x,
            _walk(lengths, d),
            factor(u, count),
            _zeros(count, width),
            empty((count, 4 * width)),
            hs,
            cs,
        )
    return hs, cs


@kernel
def _lstm_backward(
    dhs: Array,
    gates: Array,
    hs: Array,
    cs: Array,
    walk: Walk,
    u: Array,
    work: Any,
    before: Array,
    dx: Array,
) -> None:
    dh, dc, dz = work
    d, width = walk.direction, gates.shape[3]
    for t in range(len(walk.running) - 1, -1, -1):
        count = walk.running[t]
        for b in range(count):
            row = walk.first[b] + t * walk.stride
            for j in range(0, width, LANES):
                i, f = load(gates, (row, d, 0, j)), load(gates, (row, d, 1, j))
                g, o = load(gates, (row, d, 2, j)), load(gates, (row, d, 3, j))
                tanh_c = tanh(load(cs, (row, d, j)))
                dh_now = load(dh, (b, j)) + load(dhs, (row, d, j))
                dc_now = load(dc, (b, j)) + dh_now * o * (1 - tanh_c * tanh_c)
                store(dx, (row, d, 0, j), dc_now * g * i * (1 - i))
                store(dx, (row, d, 1, j), dc_now * _earlier(cs, walk, t, row, j) * f * (1 - f))
                store(dx, (row, d, 2, j), dc_now * i * (1 - g * g))
                store(dx, (row, d, 3, j), dh_now * tanh_c * o * (1 - o))
                store(dc, (b, j), dc_now * f)
                store(before, (row, j), _earlier(hs, walk, t, row, j))
            _gather_gates(dx[row, d], dz[b])
        multiply(dz[:count], u, dh[:count], False)


@subroutine
def _gather_gates(gates: Array, row: Array) -> None:
    """row [G H] = gates [G, H]. A vector that runs past one gate is overwritten by the next."""
    count, width = gates.shape
    for k in range(count):
        copy_row(gates[k], row[k * width :])


def _pack_transposed(u: Array) -> Array:
    return pack_briefly(u.T)


def _add_gradient(h: Array, dz: Array, du: Array) -> None:
    """du += h.T @ dz, for dz [N, G, H]."""
    add_transposed_product(
        h, dz.reshape(len(h), -1), empty(panel_shape(DEPTH, du.shape[1])), du, None
    )


def lstm_backward(
    dhs: Array,
    gates: Array,
    hs: Array,
    cs: Array,
    lengths: Array,
    matrices: Sequence[Array],
    dmatrices: Sequence[Array],
) -> Array:
    count, width = len(lengths), gates.shape[3]
    dx, before = empty(gates.shape), empty((len(gates), width))
    for d, (u, du) in enumerate(zip(matrices, dmatrices, strict=True)):
        work = _zeros(count, width), _zeros(count, width), empty((count, 4 * width))
        _lstm_backward(dhs, gates, hs, cs, _walk(lengths, d), _pack_transposed(u), work, before, dx)
        _add_gradient(before, dx[:, d], du)
    return dx


@subroutine
def _gru_cell(
    x: Array, d: int, rows: Any, offset: int, factors: Any, h: Array, work: Any, hs: Array
) -> None:
    """h[b] reads x[read[b] + offset, d], leaves its gates there, and goes to hs[written[b] + offset, d]."""
    (read, written), (u_rz, u), (hu_rz, reset, hu) = rows, factors, work
    count, width = h.shape
    times(h, u_rz, hu_rz[:count])
    for b in range(count):
        gates = x[read[b] + offset, d]
        for k in range(2):
            for j in range(0, width, LANES):
                store(gates, (k, j), sigmoid(load(gates, (k, j)) + load(hu_rz, (b, k * width + j))))
        for j in range(0, width, LANES):
            store(reset, (b, j), load(gates, (0, j)) * load(h, (b, j)))
    times(reset[:count], u, hu[:count])
    for b in range(count):
        gates = x[read[b] + offset, d]
        for j in range(0, width, LANES):
            g = tanh(load(gates, (2, j)) + load(hu, (b, j)))
            store(gates, (2, j), g)
            new = fma(load(gates, (1, j)), load(h, (b, j)) - g, g)
            store(hs, (written[b] + offset, d, j), new)
            store(h, (b, j), new)


def _gru_work(count: int, width: int) -> tuple[Array, Array, Array]:
    return empty((count, 2 * width)), empty((count, width)), empty((count, width))


@kernel
def _gru(x: Array, walk: Walk, factors: Any, h: Array, work: Any, hs: Array) -> None:
    release_spinlock()
    for t, count in enumerate(walk.running):
        _gru_cell(
            x,
            walk.direction,
            (walk.first, walk.first),
            t * walk.stride,
            factors,
            h[:count],
            work,
            hs,
        )
    acquire_spinlock()


def gru(x: Array, lengths: Array, matrices: Sequence[Any]) -> Array:
    (rows, directions, _, width), count = x.shape, len(lengths)
    hs, work = empty((rows, directions, width)), _gru_work(count, width)
    for d in range(directions):
        factors = tuple(factor(u, count) for u in matrices[2 * d : 2 * d + 2])
        _gru(x, _walk(lengths, d), factors, _zeros(count, width), work, hs)
    return hs


@kernel
def _gru_step(
    x: Array,
    which: Array,
    h: Array,
    places: Array,
    factors: Any,
    gates: Array,
    states: Array,
    work: Any,
) -> None:
    """Gathers the states that move, and their inputs, a block at a time."""
    release_spinlock()
    slots, moving, count = places[0], places[1], 0
    for b, row in enumerate(which):
        if row >= 0:
            for k in range(3):
                copy_row(x[row, k], gates[count, 0, k])
            copy_row(h[b], states[count])
            slots[count], moving[count] = count, b
            count += 1
        if count == len(states) or (count and b == len(which) - 1):
            _gru_cell(gates, 0, (slots, moving), 0, factors, states[:count], work, h[:, None])
            count = 0
    acquire_spinlock()


def gru_step(x: Array, which: Array, h: Array, matrices: Sequence[Any]) -> None:
    width, factors = h.shape[1], tuple(factor(u, STEP_ROWS) for u in matrices)
    gates, states = empty((STEP_ROWS, 1, 3, width)), empty((STEP_ROWS, width))
    _gru_step(
        x,
        which,
        h,
        np.empty((2, STEP_ROWS), np.int64),
        factors,
        gates,
        states,
        _gru_work(STEP_ROWS, width),
    )


@kernel
def _gru_backward(
    dhs: Array,
    gates: Array,
    hs: Array,
    walk: Walk,
    u_rz: Array,
    u: Array,
    work: Any,
    inputs: Array,
    dx: Array,
) -> None:
    """`inputs` [2, N, H] is left with what the two matrices were multiplied by: h' and r h'."""
    dh, dg, dreset, drz = work
    d, width = walk.direction, gates.shape[3]
    for t in range(len(walk.running) - 1, -1, -1):
        count = walk.running[t]
        for b in range(count):
            row = walk.first[b] + t * walk.stride
            for j in range(0, width, LANES):
                z, g = load(gates, (row, d, 1, j)), load(gates, (row, d, 2, j))
                dh_now, before = (
                    load(dh, (b, j)) + load(dhs, (row, d, j)),
                    _earlier(hs, walk, t, row, j),
                )
                dg_now = dh_now * (1 - z) * (1 - g * g)
                store(dx, (row, d, 1, j), dh_now * (before - g) * z * (1 - z))
                store(dx, (row, d, 2, j), dg_now)
                store(dg, (b, j), dg_now)
                store(dh, (b, j), dh_now * z)
                store(inputs, (0, row, j), before)
        multiply(dg[:count], u, dreset[:count], False)
        for b in range(count):
            row = walk.first[b] + t * walk.stride
            for j in range(0, width, LANES):
                r, dr = load(gates, (row, d, 0, j)), load(dreset, (b, j))
                reset = r * load(inputs, (0, row, j))
                store(dx, (row, d, 0, j), dr * reset * (1 - r))
                store(dh, (b, j), fma(dr, r, load(dh, (b, j))))
                store(inputs, (1, row, j), reset)
            _gather_gates(dx[row, d][:2], drz[b])
        multiply(drz[:count], u_rz, dh[:count], True)


def gru_backward(
    dhs: Array,
    gates: Array,
    hs: Array,
    lengths: Array,
    matrices: Sequence[Array],
    dmatrices: Sequence[Array],
) -> Array:
    count, width = len(lengths), gates.shape[3]
    dx, inputs = empty(gates.shape), empty((2, len(gates), width))
    for d in range(gates.shape[1]):
        u_rz, u = map(_pack_transposed, matrices[2 * d : 2 * d + 2])
        work = (
            _zeros(count, width),
            empty((count, width)),
            empty((count, width)),
            empty((count, 2 * width)),
        )
        _gru_backward(dhs, gates, hs, _walk(lengths, d), u_rz, u, work, inputs, dx)
        _add_gradient(inputs[0], dx[:, d, :2], dmatrices[2 * d])
        _add_gradient(inputs[1], dx[:, d, 2:], dmatrices[2 * d + 1])
    return dx
