"""Fused attention: one head of one sequence at a time, so that its scores never leave the cache."""

import numpy as np

from .. import Array
from .access import load, load_tile, store
from .activation import exp
from .baton import drop_baton, take_baton
from .jit import inline, kernel, subroutine
from .memory import empty
from .product import multiply, pack_columns, pack_rows, panel_shape
from .target import LANES, ROWS
from .vector import Tile, fill, fma, keep, largest, maximum, swap_pairs, total

QUERIES = 4 * ROWS  # taken at a time in the forward pass, so that their scores stay in level 1


@kernel
def rotate(qkv: Array, lengths: Array, cos: Array, sin: Array) -> None:
    """With no fma, so that it rounds exactly as the reference does."""
    drop_baton()
    _, _, heads, width = qkv.shape
    first = 0
    for length in lengths:
        for t in range(length):
            for j in range(0, width, LANES):
                cosine, sine = load(cos, (t, j)), load(sin, (t, j))
                for part in range(2):
                    for h in range(heads):
                        x = load(qkv, (first + t, part, h, j))
                        store(qkv, (first + t, part, h, j), x * cosine + swap_pairs(x) * sine)
        first += length
    take_baton()


@inline
def row_maxima(scores: Array, i: int, length: int) -> Tile:
    """For the rows from i on. They run on from `length` to a whole vector, and that end is set to -inf."""
    last = (length - 1) // LANES * LANES
    tops = keep(load_tile(scores, (i, last)), length - last, -np.inf)
    store(scores, (i, last), tops)
    for j in range(0, last, LANES):
        tops = maximum(load_tile(scores, (i, j)), tops)
    return largest(tops)


@subroutine
def softmax_rows(scores: Array, length: int, scale: float) -> None:
    """scores <- softmax(scale * scores)"""
    for i in range(0, len(scores), ROWS):
        top, sums = row_maxima(scores, i, length), fill(0.0)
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
    drop_baton()
    scale = 1 / np.sqrt(qkv.shape[3])
    first = 0
    for length in lengths:
        rows = slice(first, first + length)
        for h in range(qkv.shape[2]):
            pack_columns(qkv[rows, 1, h], keys)
            pack_rows(qkv[rows, 2, h], values)
            for top in range(0, length, QUERIES):
                queries = slice(first + top, first + min(top + QUERIES, length))
                p = scores[: queries.stop - queries.start, : -(-length // LANES) * LANES]
                multiply(qkv[queries, 0, h], keys, p, False)
                softmax_rows(p, length, scale)
                multiply(p[:, :length], values, y[queries, h], False)
        first += length
    take_baton()


@kernel
def _backward(
    dy: Array, qkv: Array, lengths: Array, wide: Array, tall: Array, scores: Array, dqkv: Array
) -> None:
    scale = 1 / np.sqrt(qkv.shape[3])
    first = 0
    for length in lengths:
        rows, whole = slice(first, first + length), -(-length // LANES) * LANES
        p, ds = scores[0, :length, :whole], scores[1, :length, :whole]
        for h in range(qkv.shape[2]):
            q, k, v, do = qkv[rows, 0, h], qkv[rows, 1, h], qkv[rows, 2, h], dy[rows, h]
            for left, right, out in ((q, k, p), (do, v, ds)):
                pack_columns(right, wide)
                multiply(left, wide, out, False)
            softmax_rows(p, length, scale)
            for i in range(0, length, ROWS):  # ds holds dP, and becomes dS / √D
                sums = fill(0.0)
                for j in range(0, length, LANES):
                    sums = fma(load_tile(p, (i, j)), load_tile(ds, (i, j)), sums)
                mean = total(sums)
                for j in range(0, length, LANES):
                    store(ds, (i, j), load_tile(p, (i, j)) * (load_tile(ds, (i, j)) - mean) * scale)
            for part, left, right in (
                (0, ds[:, :length], k),
                (1, ds.T[:length], q),
                (2, p.T[:length], do),
            ):
                pack_rows(right, tall)
                multiply(left, tall, dqkv[rows, part, h], False)
        first += length


def padded(length: int) -> int:
    """Room for whole vectors, in an odd number of cache lines, so that a column spreads over the cache."""
    return (length + 31) // 32 * 32 + 16


def attention(qkv: Array, lengths: Array) -> Array:
    longest, width = max(lengths.tolist()), qkv.shape[3]
    y, e = empty((len(qkv), *qkv.shape[2:])), empty((QUERIES, padded(longest)))
    _forward(
        qkv, lengths, empty(panel_shape(width, longest)), empty(panel_shape(longest, width)), e, y
    )
    return y


def attention_backward(dy: Array, qkv: Array, lengths: Array) -> Array:
    longest, width = max(lengths.tolist()), qkv.shape[3]
    dqkv, scores = empty(qkv.shape), empty((2, longest, padded(longest)))
    wide, tall = empty(panel_shape(width, longest)), empty(panel_shape(longest, width))
    _backward(dy, qkv, lengths, wide, tall, scores, dqkv)
    return dqkv
