"""Whole LSTM and GRU recurrences."""

from collections.abc import Sequence

import numpy as np

from .. import Array
from ..reference.sequences import first_rows
from .autotune import fastest_product
from .cuda import BF16, cupy
from .embedding import embed
from .launch import Kernel, activations, constant, cover, whole_packs
from .layout import per_batch
from .product import Factor, factor

SEQUENCES = constant("recurrent.cu", "SEQUENCES")  # to a block
MOST_GATES = constant("recurrent.cu", "MOST_GATES")

_lstm = Kernel("recurrent.cu", "lstm")
_lstm_backward = Kernel("recurrent.cu", "lstm_backward")
_gru = Kernel("recurrent.cu", "gru")
_gru_backward = Kernel("recurrent.cu", "gru_backward")


@per_batch
def _spans(lengths: Array) -> Array:
    """Each sequence's start and length, and then empty ones to fill the last block."""
    spans = np.stack([first_rows(lengths), lengths], axis=1)
    return np.pad(spans, ((0, -len(lengths) % SEQUENCES), (0, 0)))


def _walk(
    kernel: Kernel, x: Array, lengths: Array, factors: list[Factor], *arrays: Array | None
) -> None:
    _, directions, _, width = x.shape
    grid = cover(len(lengths), SEQUENCES), directions
    rows = *grid, SEQUENCES, MOST_GATES * whole_packs(width)
    operands = cupy.zeros(rows, BF16)
    scratch = cupy.zeros((*rows, 2), np.float32)
    # A kernel takes the matrices of two directions, so those of a lone one are given twice.
    matrices = [each.data for each in factors] * (2 // directions)
    kernel(grid, _spans(lengths), width, operands, scratch, *matrices, *arrays)


def _transposed(matrices: Sequence[Factor]) -> list[Factor]:
    return [factor(packed.data.T) for packed in matrices]


def _add_gradient(dmatrix: Array, inputs: Array, dgates: Array) -> None:
    """No step needs this, so it is one large product for all of them."""
    fastest_product(factor(inputs).T, factor(dgates.reshape(len(dgates), -1)), dmatrix)


def lstm(x: Array, lengths: Array, matrices: Sequence[Factor]) -> tuple[Array, Array]:
    rows, directions, _, width = x.shape
    hs = activations(rows, directions, width)
    cs = activations(rows, directions, width)
    _walk(_lstm, x, lengths, _transposed(matrices), x, hs, cs)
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
    dx = activations(*gates.shape)
    inputs = activations(*hs.shape)
    factors = [factor(u) for u in matrices]
    _walk(_lstm_backward, gates, lengths, factors, dhs, gates, hs, cs, dx, inputs)
    for d, du in enumerate(dmatrices):
        _add_gradient(du, inputs[:, d], dx[:, d])
    return dx


def _gru_from(start: Array | None, x: Array, lengths: Array, matrices: Sequence[Factor]) -> Array:
    hs = activations(*x.shape[:2], x.shape[3])
    _walk(_gru, x, lengths, _transposed(matrices), start, x, hs)
    return hs


def gru(x: Array, lengths: Array, matrices: Sequence[Factor]) -> Array:
    return _gru_from(None, x, lengths, matrices)


def gru_step(x: Array, which: Array, h: Array, matrices: Sequence[Factor]) -> None:
    """The states that move become the starts of sequences of length 1."""
    b = np.flatnonzero(which >= 0)
    if len(b):
        gates = embed(x.reshape(len(x), -1), which[b]).reshape(len(b), 1, *x.shape[1:])
        start = embed(h, b)[:, None]  # [B, 1, H], in one direction
        h[b] = _gru_from(start, gates, np.ones(len(b), np.int64), matrices)[:, 0]


def gru_backward(
    dhs: Array,
    gates: Array,
    hs: Array,
    lengths: Array,
    matrices: Sequence[Array],
    dmatrices: Sequence[Array],
) -> Array:
    rows, directions, width = hs.shape
    dx = activations(*gates.shape)
    inputs = activations(rows, directions, 2, width)
    factors = [factor(u) for u in matrices]
    _walk(_gru_backward, gates, lengths, factors, dhs, gates, hs, dx, inputs)
    for d in range(gates.shape[1]):
        _add_gradient(dmatrices[2 * d], inputs[:, d, 0], dx[:, d, :2])
        _add_gradient(dmatrices[2 * d + 1], inputs[:, d, 1], dx[:, d, 2])
    return dx
