"""Whole LSTM and GRU recurrences.

The input's share of every gate, x [N, D, G, H], comes from one linear layer beforehand. There are G gates
of H units in each of D directions, and direction 1 runs from each sequence's end to its start. A forward
pass overwrites x with the gates' values, which the backward pass needs. Its matrices have been through
`pack` or `pack_int8`, and those of a backward pass have not.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import Array
from .linear import times
from .sequences import steps


def sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * x)  # which cannot overflow


def _times(h: Array, packed: Any) -> Array:
    """h [B, H] @ a matrix [H, G H], as [B, G, H]."""
    return times(h, packed).reshape(len(h), -1, h.shape[1])


def _before(state: Array, lengths: Array, direction: int) -> Array:
    """What state [N, H] was a step earlier, and zeros at the first step."""
    before, ends = np.roll(state, -1 if direction else 1, axis=0), lengths.cumsum()
    before[ends - 1 if direction else ends - lengths] = 0
    return before


def lstm(x: Array, lengths: Array, matrices: Sequence[Any]) -> tuple[Array, Array]:
    """h and c [N, D, H], from a matrix U [H, 4H] for each direction. With h' and c' from the step before:

    (i, f, g, o) = (σ, σ, tanh, σ)(x + h' U)        c = f c' + i g        h = o tanh(c)
    """
    hs, cs = np.empty_like(x[:, :, 0]), np.empty_like(x[:, :, 0])
    for d, u in enumerate(matrices):
        h, c = np.zeros((2, len(lengths), x.shape[3]), x.dtype)
        for b, rows in steps(lengths, reverse=d == 1):
            i, f, g, o = (x[rows, d] + _times(h[b], u)).swapaxes(0, 1)
            i, f, g, o = sigmoid(i), sigmoid(f), np.tanh(g), sigmoid(o)
            c[b] = f * c[b] + i * g
            h[b] = o * np.tanh(c[b])
            x[rows, d], hs[rows, d], cs[rows, d] = np.stack([i, f, g, o], 1), h[b], c[b]
    return hs, cs


def lstm_backward(
    dhs: Array,
    gates: Array,
    hs: Array,
    cs: Array,
    lengths: Array,
    matrices: Sequence[Array],
    dmatrices: Sequence[Array],
) -> Array:
    """Back through time, with σ' = σ (1 - σ) and tanh' = 1 - tanh².

    h gets its gradient from above and from the next step's gates, and c from h and from the next c.
    """
    dx = np.empty_like(gates)
    for d, (u, du) in enumerate(zip(matrices, dmatrices, strict=True)):
        dh, dc = np.zeros((2, len(lengths), gates.shape[3]), gates.dtype)
        c_before = _before(cs[:, d], lengths, d)
        for b, rows in reversed(steps(lengths, reverse=d == 1)):
            i, f, g, o = gates[rows, d].swapaxes(0, 1)
            tanh_c = np.tanh(cs[rows, d])
            dh[b] += dhs[rows, d]
            dc[b] += dh[b] * o * (1 - tanh_c**2)
            dx[rows, d, 0] = dc[b] * g * i * (1 - i)
            dx[rows, d, 1] = dc[b] * c_before[rows] * f * (1 - f)
            dx[rows, d, 2] = dc[b] * i * (1 - g**2)
            dx[rows, d, 3] = dh[b] * tanh_c * o * (1 - o)
            dh[b], dc[b] = dx[rows, d].reshape(len(b), -1) @ u.T, dc[b] * f
        du += _before(hs[:, d], lengths, d).T @ dx[:, d].reshape(len(dx), -1)
    return dx


def _gru_cell(x: Array, h: Array, u_rz: Any, u: Any) -> tuple[Array, Array]:
    r, z = sigmoid(x[:, :2] + _times(h, u_rz)).swapaxes(0, 1)
    g = np.tanh(x[:, 2] + _times(r * h, u)[:, 0])
    return np.stack([r, z, g], 1), z * h + (1 - z) * g


def gru(x: Array, lengths: Array, matrices: Sequence[Any]) -> Array:
    """h [N, D, H], from two matrices for each direction, U_rz [H, 2H] and then U [H, H]:

    (r, z) = σ(x_rz + h' U_rz)        g = tanh(x_g + (r h') U)        h = z h' + (1 - z) g

    These are Cho's equations, as Wang et al. give them. PyTorch and cuDNN apply r after U, not before.
    """
    hs = np.empty_like(x[:, :, 0])
    for d in range(x.shape[1]):
        h = np.zeros((len(lengths), x.shape[3]), x.dtype)
        for b, rows in steps(lengths, reverse=d == 1):
            x[rows, d], h[b] = _gru_cell(x[rows, d], h[b], *matrices[2 * d : 2 * d + 2])
            hs[rows, d] = h[b]
    return hs


def gru_step(x: Array, which: Array, h: Array, matrices: Sequence[Any]) -> None:
    """One step in one direction, for a search. x [V, 3, H] is only read.

    Each state h[b] is overwritten with the one after x[which[b]], or stays if which[b] is negative.
    """
    if len(b := np.flatnonzero(which >= 0)):
        h[b] = _gru_cell(x[which[b]], h[b], *matrices)[1]


def gru_backward(
    dhs: Array,
    gates: Array,
    hs: Array,
    lengths: Array,
    matrices: Sequence[Array],
    dmatrices: Sequence[Array],
) -> Array:
    """Back through time. h' reaches h by three ways: directly, through r h', and through the two gates."""
    dx = np.empty_like(gates)
    for d in range(gates.shape[1]):
        (u_rz, u), (du_rz, du) = matrices[2 * d : 2 * d + 2], dmatrices[2 * d : 2 * d + 2]
        dh = np.zeros((len(lengths), gates.shape[3]), gates.dtype)
        before = _before(hs[:, d], lengths, d)
        for b, rows in reversed(steps(lengths, reverse=d == 1)):
            r, z, g = gates[rows, d].swapaxes(0, 1)
            dh[b] += dhs[rows, d]
            dx[rows, d, 2] = dh[b] * (1 - z) * (1 - g**2)
            dreset = dx[rows, d, 2] @ u.T  # of r h'
            dx[rows, d, 1] = dh[b] * (before[rows] - g) * z * (1 - z)
            dx[rows, d, 0] = dreset * before[rows] * r * (1 - r)
            dh[b] = dh[b] * z + dreset * r + dx[rows, d, :2].reshape(len(b), -1) @ u_rz.T
        du_rz += before.T @ dx[:, d, :2].reshape(len(dx), -1)
        du += (gates[:, d, 0] * before).T @ dx[:, d, 2]
    return dx
