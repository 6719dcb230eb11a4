"""Attention for training, on processors whose bfloat16 products are twice as fast as floats'.

Only the factors of products are rounded. Sums, and softmax itself, are in float32. Two neighbours
along the summed axis make one uint32, called a pair here. The rotation is done while rounding.

The forward pass saves softmax's numerators, which at these lengths costs less than finding them
again. Their number grows with the square of the length, which LONGEST bounds.
"""

from typing import NamedTuple

import numpy as np

from .. import Array
from ..interface import Rotary
from .access import (
    as_matrix,
    as_pairs,
    copy_row,
    load,
    load_column,
    load_tile,
    prefetch_tile,
    store,
    store_column,
)
from .activation import coarse_exp
from .bfloat16 import BF16
from .jit import inline, kernel, subroutine
from .levels import interleave_bf16
from .memory import empty, scratch_for
from .product import bf16_tile, pack_columns, panel_shape, whole_vectors
from .softmax import QUERIES, padded, row_maxima
from .spinlock import acquire_spinlock, release_spinlock
from .target import BF16_DOT, LANES, ROWS
from .vector import Tile, Vector, fill, fma, splat, swap_pairs, total

LONGEST = 512


class Saved(NamedTuple):
    qkv: Array  # [3, H, N, D] in bfloat16, rotated
    numerators: Array  # in bfloat16: for each sequence and head, [T, T in whole vectors]
    inverse_sums: Array  # [H, N], which turn numerators into probabilities


class Scratch(NamedTuple):
    """For one head of one sequence. A left-hand factor's pairs lie along its summed axis."""

    dy: Array  # [T, D]
    wide: Array  # panels of [D, T]
    tall: Array  # panels of [T, D]
    scores: Array  # [QUERIES, T] in floats, or their gradient
    ds: Array  # [T, T]
    ds_transposed: Array  # pairs [T / 2, T], to be read by columns
    p_transposed: Array  # likewise


@scratch_for
def _scratch(longest: int, width: int) -> Scratch:
    pairs = (longest + 1) // 2
    return Scratch(
        dy=empty((longest, width), BF16),
        wide=empty(panel_shape(width // 2, longest), np.uint32),
        tall=empty(panel_shape(pairs, width), np.uint32),
        scores=empty((QUERIES, padded(longest))),
        ds=empty((2 * pairs, 2 * padded(pairs)), BF16),
        ds_transposed=empty((pairs, padded(longest)), np.uint32),
        p_transposed=empty((pairs, padded(longest)), np.uint32),
    )


def suits(qkv: Array, lengths: Array) -> bool:
    """Whether these kernels can take this batch, and would be faster than those for floats."""
    return BF16_DOT and qkv.shape[3] % 2 == 0 and max(lengths.tolist()) <= LONGEST


@subroutine
def _pack_row_pairs(b: Array, panels: Array) -> None:
    """Pack b [K, N] as a right-hand factor: neighbours in a column make a pair."""
    for j in range(0, b.shape[1], LANES):
        for k in range(0, len(b), 2):
            below = load(b, (k + 1, j)) if k + 1 < len(b) else splat(0.0)
            store(panels, (j // LANES, k // 2, 0), interleave_bf16(load(b, (k, j)), below))


@inline
def _rotated(x: Tile, cos: Vector, sin: Vector) -> Tile:
    return fma(swap_pairs(x), sin, x * cos)


@subroutine
def _round_inputs(qkv: Array, rotary: Rotary | None, rounded: Array) -> None:
    """One sequence's qkv [T, 3, H, D] -> rounded [3, H, T, D], with q and k rotated."""
    length, _, heads, width = qkv.shape
    for t in range(length):
        for part in range(3):
            for h in range(heads):
                for j in range(0, width, LANES):
                    if t % ROWS == 0:
                        prefetch_tile(rounded, (part, h, t + 2 * ROWS, j))
                    x = load(qkv, (t, part, h, j))
                    if rotary is not None and part < 2:
                        x = _rotated(x, load(rotary.cos, (t, j)), load(rotary.sin, (t, j)))
                    store(rounded, (part, h, t, j), x)


@subroutine
def _softmax(scores: Array, length: int, scale: float, numerators: Array, inverse: Array) -> None:
    for i in range(0, len(scores), ROWS):
        top = row_maxima(scores, i, length)
        sums = fill(0.0)
        for j in range(0, length, LANES):
            weights = coarse_exp(load_tile(scores, (i, j)) - top, scale)
            store(numerators, (i, j), weights)
            sums += weights
        store_column(inverse, i, 1 / total(sums))


@kernel
def _forward(
    qkv: Array, lengths: Array, rotary: Rotary | None, scratch: Scratch, saved: Saved, y: Array
) -> None:
    release_spinlock()
    _, _, heads, width = qkv.shape
    keys = scratch.wide
    values = scratch.tall
    scale = 1 / np.sqrt(width)
    first = 0
    used = 0  # of the numerators
    for length in lengths:
        rows = slice(first, first + length)
        columns = whole_vectors(length)
        _round_inputs(qkv[rows], rotary, saved.qkv[:, :, rows])
        for h in range(heads):
            q = as_pairs(saved.qkv[0, h, rows])
            pack_columns(as_pairs(saved.qkv[1, h, rows]), keys)
            _pack_row_pairs(saved.qkv[2, h, rows], values)
            for top in range(0, length, QUERIES):
                count = min(QUERIES, length - top)
                queries = slice(first + top, first + top + count)
                numerators = as_matrix(saved.numerators[used:], count, columns)
                used += count * columns
                s = scratch.scores[:count, :columns]
                for j in range(0, columns, LANES):
                    for i in range(0, count, ROWS):
                        prefetch_tile(numerators, (i, j))
                        store(s, (i, j), bf16_tile(q[top : top + count], i, keys, j // LANES))
                inverse_sums = saved.inverse_sums[h, queries]
                _softmax(s, length, scale, numerators, inverse_sums)
                p = as_pairs(numerators)[:, : (length + 1) // 2]
                out = y[queries, h]
                for j in range(0, width, LANES):
                    for i in range(0, count, ROWS):
                        prefetch_tile(out, (i, j))
                        mixed = bf16_tile(p, i, values, j // LANES)
                        store(out, (i, j), mixed * load_column(inverse_sums, i))
        first += length
    acquire_spinlock()


def forward(qkv: Array, lengths: Array, rotary: Rotary | None) -> tuple[Array, Saved]:
    rows, _, heads, width = qkv.shape
    sizes = lengths.tolist()
    saved = Saved(
        qkv=empty((3, heads, rows, width), BF16),
        numerators=empty((heads * sum(size * whole_vectors(size) for size in sizes),), BF16),
        inverse_sums=empty((heads, rows)),
    )
    y = empty((rows, heads, width))
    _forward(qkv, lengths, rotary, _scratch(max(sizes), width), saved, y)
    return y, saved


@subroutine
def _softmax_backward(
    numerators: Array, inverse_sums: Array, dp: Array, scale: float, top: int, scratch: Scratch
) -> None:
    """dS = P (dP - Σ P dP) / √D for the queries from `top` on, and P, as the products want them.

    Rows go two at a time, since a pair of the transposes holds a number from each.
    """
    count, columns = numerators.shape
    for upper in range(0, count, 2):
        lower = min(upper + 1, count - 1)
        upper_share = inverse_sums[upper]
        lower_share = inverse_sums[lower] if lower > upper else np.float32(0)
        upper_sums = lower_sums = splat(0.0)
        for j in range(0, columns, LANES):
            upper_sums = fma(load(numerators, (upper, j)), load(dp, (upper, j)), upper_sums)
            lower_sums = fma(load(numerators, (lower, j)), load(dp, (lower, j)), lower_sums)
        upper_mean = total(upper_sums) * (upper_share * scale)
        lower_mean = total(lower_sums) * (lower_share * scale)
        for j in range(0, columns, LANES):
            upper_p = load(numerators, (upper, j)) * upper_share
            lower_p = load(numerators, (lower, j)) * lower_share
            upper_ds = upper_p * (load(dp, (upper, j)) * scale - upper_mean)
            lower_ds = lower_p * (load(dp, (lower, j)) * scale - lower_mean)
            store(scratch.ds, (top + upper, j), upper_ds)
            store(scratch.ds, (top + upper + 1, j), lower_ds)
            pair = ((top + upper) // 2, j)
            store(scratch.ds_transposed, pair, interleave_bf16(upper_ds, lower_ds))
            store(scratch.p_transposed, pair, interleave_bf16(upper_p, lower_p))


@subroutine
def _gradient(
    a: Array, b: Array, panels: Array, rotary: Rotary | None, out: Array, upcoming: Array
) -> None:
    """out = a @ b, turned back by any rotation. Meanwhile `upcoming` [T, D] is fetched."""
    _pack_row_pairs(b, panels)
    length, width = out.shape
    for j in range(0, width, LANES):
        for i in range(0, length, ROWS):
            prefetch_tile(out, (i, j))
            prefetch_tile(upcoming, (i, j))
            sums = bf16_tile(a, i, panels, j // LANES)
            if rotary is not None:
                cos = load_tile(rotary.cos[:length], (i, j))
                sin = load_tile(rotary.sin[:length], (i, j))
                sums = _rotated(sums, cos, 0.0 - sin)
            store(out, (i, j), sums)


@kernel
def _backward(
    dy: Array, saved: Saved, lengths: Array, rotary: Rotary | None, scratch: Scratch, dqkv: Array
) -> None:
    release_spinlock()
    _, heads, width = dy.shape
    scale = 1 / np.sqrt(width)
    first = 0
    used = 0  # of the numerators
    for length in lengths:
        rows = slice(first, first + length)
        columns = whole_vectors(length)
        pairs = (length + 1) // 2
        for h in range(heads):
            q, k, v = saved.qkv[0, h, rows], saved.qkv[1, h, rows], saved.qkv[2, h, rows]
            dmixed = scratch.dy[:length]
            for t in range(length):
                copy_row(dy[first + t, h], dmixed[t])
            pack_columns(as_pairs(v), scratch.wide)
            for top in range(0, length, QUERIES):
                count = min(QUERIES, length - top)
                queries = slice(first + top, first + top + count)
                numerators = as_matrix(saved.numerators[used:], count, columns)
                used += count * columns
                dp = scratch.scores[:count, :columns]
                left = as_pairs(dmixed[top : top + count])
                for j in range(0, columns, LANES):
                    for i in range(0, count, ROWS):
                        prefetch_tile(numerators, (i, j))
                        store(dp, (i, j), bf16_tile(left, i, scratch.wide, j // LANES))
                _softmax_backward(
                    numerators, saved.inverse_sums[h, queries], dp, scale, top, scratch
                )
            ds = as_pairs(scratch.ds)[:length, :pairs]
            ds_transposed = scratch.ds_transposed[:pairs, :length].T
            p_transposed = scratch.p_transposed[:pairs, :length].T
            # The next head, or else the first one of the next sequence, is fetched meanwhile.
            upcoming = saved.qkv[:, h + 1, rows] if h + 1 < heads else saved.qkv[:, 0, rows.stop :]
            _gradient(ds, k, scratch.tall, rotary, dqkv[rows, 0, h], upcoming[0])
            _gradient(ds_transposed, q, scratch.tall, rotary, dqkv[rows, 1, h], upcoming[1])
            _gradient(p_transposed, dmixed, scratch.tall, None, dqkv[rows, 2, h], upcoming[2])
        first += length
    acquire_spinlock()


def backward(dy: Array, saved: Saved, lengths: Array, rotary: Rotary | None) -> Array:
    rows, heads, width = dy.shape
    scratch = _scratch(max(lengths.tolist()), width)
    dqkv = empty((rows, 3, heads, width))
    _backward(dy, saved, lengths, rotary, scratch, dqkv)
    return dqkv
