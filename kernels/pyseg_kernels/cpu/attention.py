"""Attention in floats, and the choice between that, int16.py and bf16_attention.py.

Each takes one head of one sequence at a time, so that its scores never leave the cache.
"""

import numpy as np

from .. import Array
from ..interface import Rotary
from . import bf16_attention
from .access import load, load_tile, store
from .activation import exp
from .int16 import int16_attention
from .jit import kernel, subroutine
from .memory import empty
from .product import multiply, pack_columns, pack_rows, panel_shape, whole_vectors
from .softmax import QUERIES, padded, row_maxima
from .spinlock import acquire_spinlock, release_spinlock
from .target import LANES, ROWS
from .vector import fill, fma, swap_pairs, total


@kernel
def rotate(qkv: Array, lengths: Array, cos: Array, sin: Array) -> None:
    release_spinlock()
    _, _, heads, width = qkv.shape
    first = 0
    for length in lengths:
        for t in range(length):
            for j in range(0, width, LANES):
                cosine = load(cos, (t, j))
                sine = load(sin, (t, j))
                for part in range(2):  # the queries and the keys
                    for h in range(heads):
                        x = load(qkv, (first + t, part, h, j))
                        store(qkv, (first + t, part, h, j), x * cosine + swap_pairs(x) * sine)
        first += length
    acquire_spinlock()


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


@kernel
def _forward(
    qkv: Array, lengths: Array, keys: Array, values: Array, scores: Array, y: Array
) -> None:
    release_spinlock()
    scale = 1 / np.sqrt(qkv.shape[3])
    first = 0
    for length in lengths:
        rows = slice(first, first + length)
        for h in range(qkv.shape[2]):
            pack_columns(qkv[rows, 1, h], keys)
            pack_rows(qkv[rows, 2, h], values)
            for top in range(0, length, QUERIES):
                queries = slice(first + top, first + min(top + QUERIES, length))
                p = scores[: queries.stop - queries.start, : whole_vectors(length)]
                multiply(qkv[queries, 0, h], keys, out=p)
                softmax_rows(p, length, scale)
                multiply(p[:, :length], values, out=y[queries, h])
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
    dy: Array, qkv: Array, lengths: Array, wide: Array, tall: Array, scores: Array, dqkv: Array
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
        first += length
    acquire_spinlock()


def attention(
    qkv: Array, lengths: Array, rotary: Rotary | None = None, precision: str = "fp32"
) -> Array:
    if precision == "int8":
        return int16_attention(qkv, lengths, rotary)
    if rotary:
        rotate(qkv, lengths, rotary.cos, rotary.sin)
    rows, _, heads, width = qkv.shape
    longest = max(lengths.tolist())
    keys = empty(panel_shape(width, longest))
    values = empty(panel_shape(longest, width))
    scores = empty((QUERIES, padded(longest)))
    y = empty((rows, heads, width))
    _forward(qkv, lengths, keys, values, scores, y)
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
    _backward(dy, qkv, lengths, wide, tall, scores, dqkv)
    if rotary:
        rotate(dqkv, lengths, rotary.cos, -rotary.sin)
    return dqkv
