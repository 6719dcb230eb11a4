"""Attention in 16-bit integers, which go two to a uint32, and multiply twice as fast as floats.

Every step rounds exactly as reference/int16.py does.
"""

from typing import NamedTuple

import numpy as np

from .. import Array
from ..interface import Rotary
from ..reference.int8 import TINY
from ..reference.int16 import EXP2_FIT, FLOOR, LEVELS, weight_levels
from .access import load, load_column, load_tile, store, store_column
from .activation import EXPONENT_ROUNDER, LOG2_E, exact_polynomial
from .dot import as_floats, zeros_for
from .jit import inline, kernel, subroutine
from .levels import interleave_pairs, round_levels, store_pairs
from .memory import empty, scratch_for
from .product import multiply, pack_columns, panel_shape, tile, whole_vectors
from .softmax import QUERIES, padded, row_maxima
from .spinlock import acquire_spinlock, release_spinlock
from .target import LANES, ROWS
from .vector import (
    fill,
    first_lane,
    larger_magnitude,
    largest,
    largest_of_rows,
    maximum,
    shift_to_exponent,
    splat,
    swap_pairs,
    total,
)

inline(weight_levels)  # lets a kernel call it


@subroutine
def _rotate_and_find_top(x: Array, rotary: Rotary | None) -> float:
    """Rotate x [T, D] in place, with no fma, and return its largest magnitude."""
    length, width = x.shape
    tops = fill(TINY)
    for i in range(0, length, ROWS):
        for j in range(0, width, LANES):
            value = load_tile(x, (i, j))
            if rotary is not None:
                cos = load_tile(rotary.cos[:length], (i, j))
                sin = load_tile(rotary.sin[:length], (i, j))
                value = value * cos + swap_pairs(value) * sin
                store(x, (i, j), value)
            tops = larger_magnitude(value, tops)
    return first_lane(largest(largest_of_rows(tops)))


@subroutine
def _quantize_rows(x: Array, rotary: Rotary | None, pairs: Array) -> float:
    """Neighbours in a row share an element. Returns the scale."""
    top = _rotate_and_find_top(x, rotary)
    gain = np.float32(LEVELS) / top
    for i in range(0, len(x), ROWS):
        for j in range(0, x.shape[1], LANES):
            store_pairs(pairs, (i, j // 2), load_tile(x, (i, j)) * gain)
    return top / np.float32(LEVELS)


@subroutine
def _quantize_columns(x: Array, panels: Array) -> float:
    """Neighbours in a column share an element. Returns the scale."""
    top = _rotate_and_find_top(x, None)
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
        top = row_maxima(scores, i, length)
        running = fill(0.0)
        for j in range(0, length, LANES):
            power = maximum((load_tile(scores, (i, j)) - top) * gain, FLOOR)
            rounded = power + EXPONENT_ROUNDER
            fraction = power - (rounded - EXPONENT_ROUNDER)
            weights = shift_to_exponent(rounded) * exact_polynomial(fraction, EXP2_FIT)
            weights = round_levels(weights * levels)
            store_pairs(pairs, (i, j // 2), weights)
            running += weights
        store_column(sums, i, total(running))


class _Scratch(NamedTuple):
    """For one head of one sequence."""

    queries: Array  # pairs [T, D / 2]
    keys: Array  # likewise
    key_panels: Array  # of kᵀ
    value_panels: Array
    scores: Array  # [QUERIES, T]
    weights: Array  # pairs [QUERIES, T / 2]
    sums: Array  # [QUERIES]


@kernel
def _forward(
    qkv: Array, lengths: Array, rotary: Rotary | None, scratch: _Scratch, y: Array
) -> None:
    release_spinlock()
    _, _, heads, width = qkv.shape
    first = 0
    for length in lengths:
        rows = slice(first, first + length)
        q = scratch.queries[:length, : (width + 1) // 2]
        k = scratch.keys[:length, : (width + 1) // 2]
        for h in range(heads):
            q_scale = _quantize_rows(qkv[rows, 0, h], rotary, q)
            k_scale = _quantize_rows(qkv[rows, 1, h], rotary, k)
            v_scale = _quantize_columns(qkv[rows, 2, h], scratch.value_panels)
            pack_columns(k, scratch.key_panels)
            gain = q_scale * k_scale * np.float32(LOG2_E / np.sqrt(width))
            for top in range(0, length, QUERIES):
                count = min(QUERIES, length - top)
                scores = scratch.scores[:count, : whole_vectors(length)]
                weights = scratch.weights[:count, : (length + 1) // 2]
                sums = scratch.sums[:count]
                multiply(q[top : top + count], scratch.key_panels, out=scores)
                _weights(scores, length, gain, weights, sums)
                out = y[first + top : first + top + count, h]
                for j in range(0, width, LANES):
                    for i in range(0, count, ROWS):
                        mixed = tile(weights, i, scratch.value_panels, j // LANES, zeros_for(q))
                        store(out, (i, j), as_floats(mixed) * (v_scale / load_column(sums, i)))
        first += length
    acquire_spinlock()


@scratch_for
def _scratch(longest: int, width: int) -> _Scratch:
    return _Scratch(
        queries=empty((longest, whole_vectors(width) // 2), np.uint32),
        keys=empty((longest, whole_vectors(width) // 2), np.uint32),
        key_panels=empty(panel_shape((width + 1) // 2, longest), np.uint32),
        value_panels=empty(panel_shape((longest + 1) // 2, width), np.uint32),
        scores=empty((QUERIES, padded(longest))),
        weights=empty((QUERIES, whole_vectors(longest) // 2), np.uint32),
        sums=np.empty(QUERIES, np.float32),
    )


def int16_attention(qkv: Array, lengths: Array, rotary: Rotary | None) -> Array:
    rows, _, heads, width = qkv.shape
    y = empty((rows, heads, width))
    _forward(qkv, lengths, rotary, _scratch(max(lengths.tolist()), width), y)
    return y
