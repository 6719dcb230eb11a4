"""Whole recurrences: the LSTM (Hochreiter and Schmidhuber, 1997) and GRU (Cho et al., 2014).

The input's share of every gate, x [N, D, G, H], comes from one linear layer beforehand. There are G
gates of H units in each of D directions, and direction 1 runs from each sequence's end to its
start. A forward pass overwrites x with the gates' values, which the backward pass needs. Its
matrices have been through `pack`, and those of a backward pass have not.
"""

from collections.abc import Sequence

import numpy as np

from .. import Array
from ..interface import Packed
from .linear import times
from .sequences import first_rows, last_rows, steps


def sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * x)  # which cannot overflow


def _times(h: Array, packed: Packed) -> Array:
    """h [B, H] @ a matrix [H, G H], as [B, G, H]."""
    return times(h, packed).reshape(len(h), -1, h.shape[1])


def _before(state: Array, lengths: Array, direction: int) -> Array:
    """What state [N, H] was a step earlier, and zeros at the first step."""
    if direction == 0:
        before = np.roll(state, 1, axis=0)
        before[first_rows(lengths)] = 0
    else:
        before = np.roll(state, -1, axis=0)
        before[last_rows(lengths)] = 0
    return before


def lstm(x: Array, lengths: Array, matrices: Sequence[Packed]) -> tuple[Array, Array]:
    """h and c [N, D, H], from a matrix U [H, 4H] for each direction.

    With h' and c' from the step before:

        (i, f, g, o) = (σ, σ, tanh, σ)(x + h' U)
        c = f c' + i g
        h = o tanh(c)
    """
    hs = np.empty_like(x[:, :, 0])
    cs = np.empty_like(hs)
    for d, u in enumerate(matrices):
        h, c = np.zeros((2, len(lengths), x.shape[3]), x.dtype)
        for b, rows in steps(lengths, reverse=d == 1):
            i, f, g, o = (x[rows, d] + _times(h[b], u)).swapaxes(0, 1)
            i, f, g, o = sigmoid(i), sigmoid(f), np.tanh(g), sigmoid(o)
            c[b] = f * c[b] + i * g
            h[b] = o * np.tanh(c[b])
            x[rows, d] = np.stack([i, f, g, o], axis=1)
            hs[rows, d] = h[b]
            cs[rows, d] = c[b]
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

    h gets its gradient from the layer above and from the next step's gates. c gets its own from h
    and from the next c.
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
            dh[b] = dx[rows, d].reshape(len(b), -1) @ u.T
            dc[b] *= f
        du += _before(hs[:, d], lengths, d).T @ dx[:, d].reshape(len(dx), -1)
    return dx


def _gru_cell(x: Array, h: Array, u_rz: Packed, u: Packed) -> tuple[Array, Array]:
    """The gates [B, 3, H], and the next state."""
    r, z = sigmoid(x[:, :2] + _times(h, u_rz)).swapaxes(0, 1)
    g = np.tanh(x[:, 2] + _times(r * h, u)[:, 0])
    return np.stack([r, z, g], 1), z * h + (1 - z) * g


def gru(x: Array, lengths: Array, matrices: Sequence[Packed]) -> Array:
    """h [N, D, H], from two matrices for each direction, U_rz [H, 2H] and then U [H, H]:

        (r, z) = σ(x_rz + h' U_rz)
        g = tanh(x_g + (r h') U)
        h = z h' + (1 - z) g

    These are Cho's own equations. PyTorch and cuDNN apply r after U, not before.
    """
    hs = np.empty_like(x[:, :, 0])
    for d in range(x.shape[1]):
        u_rz, u = matrices[2 * d : 2 * d + 2]
        h = np.zeros((len(lengths), x.shape[3]), x.dtype)
        for b, rows in steps(lengths, reverse=d == 1):
            x[rows, d], h[b] = _gru_cell(x[rows, d], h[b], u_rz, u)
            hs[rows, d] = h[b]
    return hs


def gru_step(x: Array, which: Array, h: Array, matrices: Sequence[Packed]) -> None:
    """One step in one direction, for a search. x [V, 3, H] is only read.

    Each state h[b] is overwritten with the one after x[which[b]], or stays as it is if which[b] is
    negative.
    """
    u_rz, u = matrices
    b = np.flatnonzero(which >= 0)
    if len(b):
        _, h[b] = _gru_cell(x[which[b]], h[b], u_rz, u)


def gru_backward(
    dhs: Array,
    gates: Array,
    hs: Array,
    lengths: Array,
    matrices: Sequence[Array],
    dmatrices: Sequence[Array],
) -> Array:
    """Back through time. h' reaches h directly, through r h', and through the two gates."""
    dx = np.empty_like(gates)
    for d in range(gates.shape[1]):
        u_rz, u = matrices[2 * d : 2 * d + 2]
        du_rz, du = dmatrices[2 * d : 2 * d + 2]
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
