"""Attention in 8 bits. The queries are quantised as a layer's input is, and kᵀ and v as weights.

Every step rounds exactly as reference/int8_attention.py does.
"""

from typing import NamedTuple

import numpy as np

from .. import Array
from ..reference.int8_attention import FLOOR, LEVEL_FIT, TOP_LEVEL
from .access import load, load_column, load_tile, store
from .activation import EXPONENT_ROUNDER, LOG2_E, exact_polynomial
from .dot import as_floats
from .int8 import (
    QuantizedRows,
    QuantizedWeight,
    quads_in,
    quantize_panel,
    quantize_rows,
    room_for_columns,
    room_for_rows,
)
from .jit import inline
from .levels import round_levels, store_quads
from .memory import empty
from .product import pack_columns, panel_shape, tile, whole_vectors
from .softmax import padded
from .target import LANES, ROWS
from .vector import Tile, fill, keep, largest, maximum, shift_to_exponent, total

ZERO_WEIGHT = -TOP_LEVEL // 2  # the level that stands for a weight of 0


class Scratch(NamedTuple):
    """For one head of one sequence."""

    queries: QuantizedRows
    float_keys: Array  # the panels of kᵀ
    keys: QuantizedWeight
    values: QuantizedWeight
    scores: Array  # [ROWS, T]
    weights: Array  # quads [ROWS, T / 4]


def scratch(longest: int, width: int) -> Scratch:
    return Scratch(
        queries=room_for_rows(longest, quads_in(width)),
        float_keys=empty(panel_shape(width, longest)),
        keys=room_for_columns(width, longest),
        values=room_for_columns(longest, width),
        scores=empty((ROWS, padded(longest))),
        weights=empty((ROWS, quads_in(longest)), np.int32),
    )


@inline
def _find_scores(q: Array, i: int, keys: QuantizedWeight, length: int, scores: Array) -> Tile:
    """Those of ROWS queries from i on. Returns the largest in each row.

    The last panel is filled out with copies of the last key, which change no maximum.
    """
    tops = fill(-np.inf)
    for j in range(0, length, LANES):
        sums = tile(q, i, keys.panels, j // LANES, load(keys.start, j))
        score = as_floats(sums) * load(keys.scale, j)
        store(scores, (0, j), score)
        tops = maximum(score, tops)
    return largest(tops)


@inline
def _find_weights(scores: Array, length: int, top: Tile, gain: Tile, weights: Array) -> Tile:
    """The rounded numerators of softmax. Returns the sum of each row."""
    sums = fill(0.0)
    for j in range(0, length, LANES):
        power = maximum((load_tile(scores, (0, j)) - top) * gain, FLOOR)
        whole = power + EXPONENT_ROUNDER
        fraction = power - (whole - EXPONENT_ROUNDER)
        levels = round_levels(shift_to_exponent(whole) * exact_polynomial(fraction, LEVEL_FIT))
        store_quads(weights, (0, j // 4), levels + ZERO_WEIGHT)
        sums += keep(levels, length - j, 0.0)
    return total(sums)


def attend(room: Scratch, q: Array, k: Array, v: Array, out: Array) -> None:
    """One head of one sequence. q, k, v and out are [T, D]."""
    length, width = q.shape
    weights = room.weights[:, : quads_in(length)]
    keys = room.keys
    values = room.values

    quantize_rows(q, room.queries)
    pack_columns(k, room.float_keys)
    for p in range(whole_vectors(length) // LANES):
        quantize_panel(room.float_keys[p], keys, p, zero_level=0)
    for p in range(whole_vectors(width) // LANES):
        quantize_panel(v[:, p * LANES :], values, p, ZERO_WEIGHT)

    queries = room.queries.quads[:length]
    to_power_of_2 = LOG2_E / np.sqrt(width)
    for i in range(0, length, ROWS):
        top = _find_scores(queries, i, keys, length, room.scores)
        gain = load_column(room.queries.scale[:length], i) * to_power_of_2
        share = 1 / _find_weights(room.scores, length, top, gain, room.weights)
        for j in range(0, width, LANES):
            mixed = tile(weights, 0, values.panels, j // LANES, load(values.start, j))
            store(out, (i, j), as_floats(mixed) * load(values.scale, j) * share)
