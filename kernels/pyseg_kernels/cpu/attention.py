"""Attention in floats, and the choice between that, int8_attention.py and bf16_attention.py.

Each takes one head of one sequence at a time, so that its scores never leave the cache.
"""

from typing import NamedTuple

import numpy as np

from .. import Array
from ..interface import Rotary
from . import bf16_attention, int8_attention
from .access import load, load_tile, store
from .activation import exp
from .jit import either, inline, kernel, subroutine
from .memory import empty
from .product import multiply, pack_columns, pack_rows, panel_shape, whole_vectors
from .softmax import QUERIES, padded, row_maxima
from .spinlock import acquire_spinlock, release_spinlock
from .target import LANES, ROWS
from .vector import fill, fma, swap_pairs, total


class Scratch(NamedTuple):
    """For one head of one sequence."""

    keys: Array  # the panels of kᵀ
    values: Array  # and of v
    scores: Array  # [QUERIES, T]


AnyScratch = Scratch | int8_attention.Scratch


def attention_scratch(longest: int, width: int, precision: str) -> AnyScratch:
    if precision == "int8":
        return int8_attention.scratch(longest, width)
    return Scratch(
        keys=empty(panel_shape(width, longest)),
        values=empty(panel_shape(longest, width)),
        scores=empty((QUERIES, padded(longest))),
    )


@subroutine
def _rotate_rows(x: Array, rotary: Rotary | None) -> None:
    """x [T, D], in place."""
    if rotary is None:
        return
    for t in range(len(x)):
        for j in range(0, x.shape[1], LANES):
            value = load(x, (t, j))
            turned = value * load(rotary.cos, (t, j)) + swap_pairs(value) * load(rotary.sin, (t, j))
            store(x, (t, j), turned)


@subroutine
def softmax_rows(scores: Array, length: int, scale: float) -> None:
    """scores <- softmax(scale * scores)"""
    for i in range(0, len(scores), ROWS):
        top = row_maxima(scores, i, length)
        sums = fill(0.0)
        for j in range(0, length, LANES):
            weights = exp(load_tile(scores, (i, j)) - top, scale)
            store(scores, (i, j), weights)
            sums += weights
        share = 1 / total(sums)
        for j in range(0, length, LANES):
            store(scores, (i, j), load_tile(scores, (i, j)) * share)


def _attend_in_floats(room: Scratch, q: Array, k: Array, v: Array, out: Array) -> None:
    length, width = q.shape
    pack_columns(k, room.keys)
    pack_rows(v, room.values)
    for top in range(0, length, QUERIES):
        queries = slice(top, min(top + QUERIES, length))
        p = room.scores[: queries.stop - top, : whole_vectors(length)]
        multiply(q[queries], room.keys, out=p)
        softmax_rows(p, length, 1 / np.sqrt(width))
        multiply(p[:, :length], room.values, out=out[queries])


_attend = either({Scratch: _attend_in_floats, int8_attention.Scratch: int8_attention.attend})


@inline
def rotate_and_attend(
    q: Array, k: Array, v: Array, rotary: Rotary | None, room: AnyScratch, out: Array
) -> None:
    """One head of one sequence. q, k, v and out are [T, D]."""
    _rotate_rows(q, rotary)
    _rotate_rows(k, rotary)
    _attend(room, q, k, v, out)


@kernel
def _forward(qkv: Array, lengths: Array, rotary: Rotary | None, room: AnyScratch, y: Array) -> None:
    release_spinlock()
    first = 0
    for length in lengths:
        rows = slice(first, first + length)
        for h in range(qkv.shape[2]):
            q, k, v = qkv[rows, 0, h], qkv[rows, 1, h], qkv[rows, 2, h]
            rotate_and_attend(q, k, v, rotary, room, y[rows, h])
        first += length
    acquire_spinlock()


@subroutine
def _softmax_backward(p: Array, dp: Array, length: int, scale: float) -> None:
    """dp <- scale * p (dp - Σ p dp)"""
    for i in range(0, length, ROWS):
        sums = fill(0.0)
        for j in range(0, length, LANES):
            sums = fma(load_tile(p, (i, j)), load_tile(dp, (i, j)), sums)
        mean = total(sums)
        for j in range(0, length, LANES):
            store(dp, (i, j), load_tile(p, (i, j)) * (load_tile(dp, (i, j)) - mean) * scale)


@kernel
def _backward(
    dy: Array,
    qkv: Array,
    lengths: Array,
    inverse: Rotary | None,
    wide: Array,
    tall: Array,
    scores: Array,
    dqkv: Array,
) -> None:
    """`wide` has room for the panels of a matrix [D, T], and `tall` for those of one [T, D]."""
    release_spinlock()
    scale = 1 / np.sqrt(qkv.shape[3])
    first = 0
    for length in lengths:
        rows = slice(first, first + length)
        p = scores[0, :length, : whole_vectors(length)]
        ds = scores[1, :length, : whole_vectors(length)]
        for h in range(qkv.shape[2]):
            q, k, v = qkv[rows, 0, h], qkv[rows, 1, h], qkv[rows, 2, h]
            dq, dk, dv = dqkv[rows, 0, h], dqkv[rows, 1, h], dqkv[rows, 2, h]
            pack_columns(k, wide)
            multiply(q, wide, out=p)
            softmax_rows(p, length, scale)
            pack_columns(v, wide)
            multiply(dy[rows, h], wide, out=ds)  # dP, for now
            _softmax_backward(p, ds, length, scale)
            pack_rows(k, tall)
            multiply(ds[:, :length], tall, out=dq)
            pack_rows(q, tall)
            multiply(ds.T[:length], tall, out=dk)
            pack_rows(dy[rows, h], tall)
            multiply(p.T[:length], tall, out=dv)
            _rotate_rows(dq, inverse)
            _rotate_rows(dk, inverse)
        first += length
    acquire_spinlock()


def attention(
    qkv: Array, lengths: Array, rotary: Rotary | None = None, precision: str = "fp32"
) -> Array:
    rows, _, heads, width = qkv.shape
    room = attention_scratch(max(lengths.tolist()), width, precision)
    y = empty((rows, heads, width))
    _forward(qkv, lengths, rotary, room, y)
    return y


def training_attention(
    qkv: Array, lengths: Array, rotary: Rotary | None, precision: str
) -> tuple[Array, Array | bf16_attention.Saved]:
    if precision == "int8" and bf16_attention.suits(qkv, lengths):
        return bf16_attention.forward(qkv, lengths, rotary)
    return attention(qkv, lengths, rotary), qkv


def attention_backward(
    dy: Array, saved: Array | bf16_attention.Saved, lengths: Array, rotary: Rotary | None = None
) -> Array:
    if isinstance(saved, bf16_attention.Saved):
        return bf16_attention.backward(dy, saved, lengths, rotary)
    qkv = saved
    width = qkv.shape[3]
    longest = max(lengths.tolist())
    wide = empty(panel_shape(width, longest))
    tall = empty(panel_shape(longest, width))
    scores = empty((2, longest, padded(longest)))
    dqkv = empty(qkv.shape)
    inverse = Rotary(rotary.cos, -rotary.sin) if rotary else None
    _backward(dy, qkv, lengths, inverse, wide, tall, scores, dqkv)
    return dqkv
