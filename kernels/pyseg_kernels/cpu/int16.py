"""Attention in 16-bit integers. They travel two to a uint32, and multiply twice as fast as floats."""

import numpy as np

from .. import Array
from ..reference.int16 import EXP2_FIT, FLOOR, LEVELS, weight_levels
from .access import load, load_column, load_tile, store, store_column
from .activation import EXPONENT_ROUNDER, LOG2_E, exact_polynomial
from .dot import as_floats, zeros_for
from .jit import inline, kernel, subroutine
from .levels import interleave_pairs, round_levels, store_pairs
from .memory import empty
from .product import multiply, pack_columns, tile
from .softmax import QUERIES, padded, row_maxima
from .spinlock import acquire_spinlock, release_spinlock
from .target import LANES, ROWS
from .vector import (
    fill,
    first_lane,
    larger_magnitude,
    largest,
    maximum,
    shift_to_exponent,
    splat,
    total,
)

inline(weight_levels)


@subroutine
def _top(x: Array) -> float:
    """The largest magnitude. Two running maxima halve the wait for each."""
    upper = lower = splat(1e-30)
    for j in range(0, x.shape[1], LANES):
        for i in range((len(x) + 1) // 2):
            upper = larger_magnitude(load(x, (i, j)), upper)
            lower = larger_magnitude(load(x, (len(x) - 1 - i, j)), lower)
    return first_lane(largest(maximum(upper, lower)))


@subroutine
def _quantize_rows(x: Array, pairs: Array) -> float:
    """Neighbours in a row share an element. Returns the scale."""
    top = _top(x)
    gain = np.float32(LEVELS) / top
    for i in range(0, len(x), ROWS):
        for j in range(0, x.shape[1], LANES):
            store_pairs(pairs, (i, j // 2), load_tile(x, (i, j)) * gain)
    return top / np.float32(LEVELS)


@subroutine
def _quantize_columns(x: Array, panels: Array) -> float:
    """Neighbours in a column share an element. Returns the scale."""
    top = _top(x)
    gain = np.float32(LEVELS) / top
    for k in range(0, len(x), 2):
        for j in range(0, x.shape[1], LANES):
            below = load(x, (k + 1, j)) * gain if k + 1 < len(x) else splat(0.0)
            store(panels, (j // LANES, k // 2, 0), interleave_pairs(load(x, (k, j)) * gain, below))
    return top / np.float32(LEVELS)


@subroutine
def _weights(scores: Array, length: int, gain: float, pairs: Array, sums: Array) -> None:
    """The rounded numerators of softmax, and their sums."""
    levels = weight_levels(length)
    for i in range(0, len(scores), ROWS):
        top, running = row_maxima(scores, i, length), fill(0.0)
        for j in range(0, length, LANES):
            power = maximum((load_tile(scores, (i, j)) - top) * gain, FLOOR)
            rounded = power + EXPONENT_ROUNDER
            fraction = power - (rounded - EXPONENT_ROUNDER)
            weights = shift_to_exponent(rounded) * exact_polynomial(fraction, EXP2_FIT)
            weights = round_levels(weights * levels)
            store_pairs(pairs, (i, j // 2), weights)
            running += weights
        store_column(sums, i, total(running))


@kernel
def _forward(
    qkv: Array, lengths: Array, pairs: Array, panels: Array, scores: Array, y: Array
) -> None:
    release_spinlock()
    width = qkv.shape[3]
    keys, values = panels[0], panels[1]
    first = 0
    for length in lengths:
        rows = slice(first, first + length)
        q, k = pairs[0, :length, : (width + 1) // 2], pairs[1, :length, : (width + 1) // 2]
        for h in range(qkv.shape[2]):
            gain = _quantize_rows(qkv[rows, 0, h], q) * _quantize_rows(qkv[rows, 1, h], k)
            gain *= np.float32(LOG2_E / np.sqrt(width))
            v_scale = _quantize_columns(qkv[rows, 2, h], values)
            pack_columns(k, keys)
            for top in range(0, length, QUERIES):
                count = min(QUERIES, length - top)
                s, sums = scores[:count, : -(-length // LANES) * LANES], scores[QUERIES, :count]
                p, out = (
                    pairs[2, :count, : (length + 1) // 2],
                    y[first + top : first + top + count, h],
                )
                multiply(q[top : top + count], keys, s, False)
                _weights(s, length, gain, p, sums)
                for j in range(0, width, LANES):
                    for i in range(0, count, ROWS):
                        mixed = as_floats(tile(p, i, values, j // LANES, zeros_for(p)))
                        store(out, (i, j), mixed * (v_scale / load_column(sums, i)))
        first += length
    acquire_spinlock()


def int16_attention(qkv: Array, lengths: Array) -> Array:
    side = padded(
        max(*lengths.tolist(), qkv.shape[3])
    )  # scratch that is square suits every operand
    pairs = empty((3, side, side // 2), np.uint32)
    panels = empty((2, side // LANES, side // 2, LANES), np.uint32)
    y = empty((len(qkv), *qkv.shape[2:]))
    _forward(qkv, lengths, pairs, panels, empty((QUERIES + 1, side)), y)
    return y
