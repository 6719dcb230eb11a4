"""Whole LSTM and GRU recurrences, one direction to a call.

A step multiplies the states of all the running sequences at once, and then finishes every gate in
one pass. The longest sequences come first, so that those still running are always the state's
first rows. The letters are those of reference/recurrent.py.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import Array
from ..reference.sequences import first_rows, last_rows
from .access import copy_row, load, store
from .activation import sigmoid, tanh
from .jit import inline, kernel, subroutine
from .linear import DEPTH, Factor, Packed, add_transposed_product, factor, pack_briefly, times
from .memory import empty, zeros
from .product import add_product, multiply, panel_shape
from .spinlock import acquire_spinlock, release_spinlock
from .target import LANES, ROWS
from .vector import Vector, fma, splat

STEP_ROWS = 6 * ROWS  # states that a search steps at a time, so that their gates stay in the cache

INPUT, FORGET, CANDIDATE, OUTPUT = range(4)  # an LSTM's gates
RESET, UPDATE = range(2)  # a GRU's, whose third is the candidate too


class Schedule(NamedTuple):
    """At step t, sequence b is at row first[b] + t * stride, if b < running[t]."""

    first: Array  # [B], longest sequence first
    running: Array  # [T]
    stride: int
    direction: int


def _schedule(lengths: Array, direction: int) -> Schedule:
    longest_first = np.argsort(-lengths, kind="stable")
    running = len(lengths) - np.bincount(lengths).cumsum()[:-1]
    if direction == 0:
        return Schedule(first_rows(lengths)[longest_first], running, stride=1, direction=0)
    return Schedule(last_rows(lengths)[longest_first], running, stride=-1, direction=1)


@inline
def _earlier(states: Array, schedule: Schedule, t: int, row: int, j: int) -> Vector:
    """From states [N, D, H], a vector of the step before, or zeros at the first step."""
    return load(states, (row - schedule.stride, schedule.direction, j)) if t else splat(0.0)


@subroutine
def _gather_gates(gates: Array, row: Array) -> None:
    """row [G H] = gates [G, H]. A vector that runs past one gate is overwritten by the next."""
    count, width = gates.shape
    for k in range(count):
        copy_row(gates[k], row[k * width :])


def _add_gradient(h: Array, dgates: Array, du: Array) -> None:
    """du += h.T @ dgates, for dgates [N, G, H]. No step needs it, so it is one large product."""
    panels = empty(panel_shape(DEPTH, du.shape[1]))
    add_transposed_product(h, dgates.reshape(len(h), -1), panels, du, None)


@kernel
def _lstm(
    x: Array, schedule: Schedule, u: Factor, h: Array, hu: Array, hs: Array, cs: Array
) -> None:
    release_spinlock()
    d = schedule.direction
    width = x.shape[3]
    for t, count in enumerate(schedule.running):
        times(h[:count], u, out=hu[:count])
        for b in range(count):
            row = schedule.first[b] + t * schedule.stride
            gates = x[row, d]
            # A gate at a time: the loop's turns are then short enough for the processor to overlap.
            for k in range(4):
                for j in range(0, width, LANES):
                    z = load(gates, (k, j)) + load(hu, (b, k * width + j))
                    store(gates, (k, j), tanh(z) if k == CANDIDATE else sigmoid(z))
            for j in range(0, width, LANES):
                written = load(gates, (INPUT, j)) * load(gates, (CANDIDATE, j))
                c = fma(load(gates, (FORGET, j)), _earlier(cs, schedule, t, row, j), written)
                new = load(gates, (OUTPUT, j)) * tanh(c)
                store(cs, (row, d, j), c)
                store(hs, (row, d, j), new)
                store(h, (b, j), new)
    acquire_spinlock()


def lstm(x: Array, lengths: Array, matrices: Sequence[Packed]) -> tuple[Array, Array]:
    rows, directions, _, width = x.shape
    count = len(lengths)
    hs = empty((rows, directions, width))
    cs = empty((rows, directions, width))
    hu = empty((count, 4 * width))
    for d, u in enumerate(matrices):
        h = zeros((count, width))
        _lstm(x, _schedule(lengths, d), factor(u, count), h, hu, hs, cs)
    return hs, cs


class _LstmGradients(NamedTuple):
    """Those of the running sequences, at one step."""

    dh: Array  # [B, H], from the next step
    dc: Array  # likewise
    dgates: Array  # [B, 4 H]


@kernel
def _lstm_backward(
    dhs: Array,
    gates: Array,
    hs: Array,
    cs: Array,
    schedule: Schedule,
    u_transposed: Array,
    running: _LstmGradients,
    h_before: Array,
    dx: Array,
) -> None:
    """`h_before` [N, H] is left with what U was multiplied by."""
    d = schedule.direction
    width = gates.shape[3]
    for t in range(len(schedule.running) - 1, -1, -1):
        count = schedule.running[t]
        for b in range(count):
            row = schedule.first[b] + t * schedule.stride
            for j in range(0, width, LANES):
                i = load(gates, (row, d, INPUT, j))
                f = load(gates, (row, d, FORGET, j))
                g = load(gates, (row, d, CANDIDATE, j))
                o = load(gates, (row, d, OUTPUT, j))
                tanh_c = tanh(load(cs, (row, d, j)))
                c_before = _earlier(cs, schedule, t, row, j)
                dh = load(running.dh, (b, j)) + load(dhs, (row, d, j))
                dc = load(running.dc, (b, j)) + dh * o * (1 - tanh_c * tanh_c)
                store(dx, (row, d, INPUT, j), dc * g * i * (1 - i))
                store(dx, (row, d, FORGET, j), dc * c_before * f * (1 - f))
                store(dx, (row, d, CANDIDATE, j), dc * i * (1 - g * g))
                store(dx, (row, d, OUTPUT, j), dh * tanh_c * o * (1 - o))
                store(running.dc, (b, j), dc * f)
                store(h_before, (row, j), _earlier(hs, schedule, t, row, j))
            _gather_gates(dx[row, d], running.dgates[b])
        multiply(running.dgates[:count], u_transposed, out=running.dh[:count])


def lstm_backward(
    dhs: Array,
    gates: Array,
    hs: Array,
    cs: Array,
    lengths: Array,
    matrices: Sequence[Array],
    dmatrices: Sequence[Array],
) -> Array:
    rows, _, _, width = gates.shape
    count = len(lengths)
    dx = empty(gates.shape)
    h_before = empty((rows, width))
    for d, (u, du) in enumerate(zip(matrices, dmatrices, strict=True)):
        running = _LstmGradients(
            dh=zeros((count, width)), dc=zeros((count, width)), dgates=empty((count, 4 * width))
        )
        schedule = _schedule(lengths, d)
        _lstm_backward(dhs, gates, hs, cs, schedule, pack_briefly(u.T), running, h_before, dx)
        _add_gradient(h_before, dx[:, d], du)
    return dx


class _Gru(NamedTuple):
    """One direction's matrices, and room for their factors and products."""

    u_rz: Factor
    u: Factor
    hu_rz: Array  # [B, 2 H]
    reset_h: Array  # [B, H]: r h'
    hu: Array  # [B, H]


def _new_gru(matrices: Sequence[Packed], count: int, width: int) -> _Gru:
    u_rz, u = matrices
    return _Gru(
        u_rz=factor(u_rz, count),
        u=factor(u, count),
        hu_rz=empty((count, 2 * width)),
        reset_h=empty((count, width)),
        hu=empty((count, width)),
    )


@subroutine
def _gru_cell(
    cell: _Gru, h: Array, x: Array, sources: Array, hs: Array, targets: Array, offset: int, d: int
) -> None:
    """One step of the states h [B, H], in place.

    h[b] reads x[sources[b] + offset, d], and leaves its gates there.
    A copy of its new value goes to hs[targets[b] + offset, d].
    """
    count, width = h.shape
    times(h, cell.u_rz, out=cell.hu_rz[:count])
    for b in range(count):
        gates = x[sources[b] + offset, d]
        for k in range(2):
            for j in range(0, width, LANES):
                z = load(gates, (k, j)) + load(cell.hu_rz, (b, k * width + j))
                store(gates, (k, j), sigmoid(z))
        for j in range(0, width, LANES):
            store(cell.reset_h, (b, j), load(gates, (RESET, j)) * load(h, (b, j)))
    times(cell.reset_h[:count], cell.u, out=cell.hu[:count])
    for b in range(count):
        gates = x[sources[b] + offset, d]
        for j in range(0, width, LANES):
            g = tanh(load(gates, (CANDIDATE, j)) + load(cell.hu, (b, j)))
            store(gates, (CANDIDATE, j), g)
            new = fma(load(gates, (UPDATE, j)), load(h, (b, j)) - g, g)
            store(hs, (targets[b] + offset, d, j), new)
            store(h, (b, j), new)


@kernel
def _gru(x: Array, schedule: Schedule, cell: _Gru, h: Array, hs: Array) -> None:
    release_spinlock()
    rows = schedule.first
    for t, count in enumerate(schedule.running):
        _gru_cell(cell, h[:count], x, rows, hs, rows, t * schedule.stride, schedule.direction)
    acquire_spinlock()


def gru(x: Array, lengths: Array, matrices: Sequence[Packed]) -> Array:
    rows, directions, _, width = x.shape
    count = len(lengths)
    hs = empty((rows, directions, width))
    for d in range(directions):
        cell = _new_gru(matrices[2 * d : 2 * d + 2], count, width)
        _gru(x, _schedule(lengths, d), cell, zeros((count, width)), hs)
    return hs


class _Block(NamedTuple):
    """Up to STEP_ROWS states of a search, gathered so that one product serves them."""

    states: Array  # [STEP_ROWS, H]
    gates: Array  # [STEP_ROWS, 1, 3, H]
    slots: Array  # 0, 1, 2, ...
    owners: Array  # the row of the search that each came from


@kernel
def _gru_step(x: Array, which: Array, h: Array, cell: _Gru, block: _Block) -> None:
    release_spinlock()
    count = 0
    for b, row in enumerate(which):
        if row >= 0:
            for k in range(3):
                copy_row(x[row, k], block.gates[count, 0, k])
            copy_row(h[b], block.states[count])
            block.owners[count] = b
            count += 1
        if count == STEP_ROWS or (count and b == len(which) - 1):
            states = block.states[:count]
            _gru_cell(cell, states, block.gates, block.slots, h[:, None], block.owners, 0, 0)
            count = 0
    acquire_spinlock()


def gru_step(x: Array, which: Array, h: Array, matrices: Sequence[Packed]) -> None:
    width = h.shape[1]
    block = _Block(
        states=empty((STEP_ROWS, width)),
        gates=empty((STEP_ROWS, 1, 3, width)),
        slots=np.arange(STEP_ROWS),
        owners=np.empty(STEP_ROWS, np.int64),
    )
    _gru_step(x, which, h, _new_gru(matrices, STEP_ROWS, width), block)


class _GruGradients(NamedTuple):
    """Those of the running sequences, at one step."""

    dh: Array  # [B, H]
    dg: Array  # [B, H]
    dreset_h: Array  # [B, H]: of r h'
    drz: Array  # [B, 2 H]


@kernel
def _gru_backward(
    dhs: Array,
    gates: Array,
    hs: Array,
    schedule: Schedule,
    u_rz_transposed: Array,
    u_transposed: Array,
    running: _GruGradients,
    h_before: Array,
    reset_h: Array,
    dx: Array,
) -> None:
    """`h_before` and `reset_h` [N, H] are left with what U_rz and U were multiplied by."""
    d = schedule.direction
    width = gates.shape[3]
    for t in range(len(schedule.running) - 1, -1, -1):
        count = schedule.running[t]
        for b in range(count):
            row = schedule.first[b] + t * schedule.stride
            for j in range(0, width, LANES):
                z = load(gates, (row, d, UPDATE, j))
                g = load(gates, (row, d, CANDIDATE, j))
                before = _earlier(hs, schedule, t, row, j)
                dh = load(running.dh, (b, j)) + load(dhs, (row, d, j))
                dg = dh * (1 - z) * (1 - g * g)
                store(dx, (row, d, UPDATE, j), dh * (before - g) * z * (1 - z))
                store(dx, (row, d, CANDIDATE, j), dg)
                store(running.dg, (b, j), dg)
                store(running.dh, (b, j), dh * z)
                store(h_before, (row, j), before)
        multiply(running.dg[:count], u_transposed, out=running.dreset_h[:count])
        for b in range(count):
            row = schedule.first[b] + t * schedule.stride
            for j in range(0, width, LANES):
                r = load(gates, (row, d, RESET, j))
                reset = r * load(h_before, (row, j))
                dreset = load(running.dreset_h, (b, j))
                store(dx, (row, d, RESET, j), dreset * reset * (1 - r))
                store(running.dh, (b, j), fma(dreset, r, load(running.dh, (b, j))))
                store(reset_h, (row, j), reset)
            _gather_gates(dx[row, d][:CANDIDATE], running.drz[b])
        add_product(running.drz[:count], u_rz_transposed, out=running.dh[:count])


def gru_backward(
    dhs: Array,
    gates: Array,
    hs: Array,
    lengths: Array,
    matrices: Sequence[Array],
    dmatrices: Sequence[Array],
) -> Array:
    rows, directions, _, width = gates.shape
    count = len(lengths)
    dx = empty(gates.shape)
    h_before = empty((rows, width))
    reset_h = empty((rows, width))
    for d in range(directions):
        u_rz, u = (pack_briefly(matrix.T) for matrix in matrices[2 * d : 2 * d + 2])
        du_rz, du = dmatrices[2 * d : 2 * d + 2]
        running = _GruGradients(
            dh=zeros((count, width)),
            dg=empty((count, width)),
            dreset_h=empty((count, width)),
            drz=empty((count, 2 * width)),
        )
        schedule = _schedule(lengths, d)
        _gru_backward(dhs, gates, hs, schedule, u_rz, u, running, h_before, reset_h, dx)
        _add_gradient(h_before, dx[:, d, :CANDIDATE], du_rz)
        _add_gradient(reset_h, dx[:, d, CANDIDATE:], du)
    return dx
