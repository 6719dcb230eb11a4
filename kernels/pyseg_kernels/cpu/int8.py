"""Linear layers in 8 bits: quantisation into bytes, in front of the same product as for floats.

Four neighbouring bytes along the summed axis make one int32, called a quad here.
"""

from typing import NamedTuple

import numpy as np

from .. import Array
from ..reference.int8 import TINY
from .access import (
    load,
    load_column,
    load_tile,
    prefetch,
    prefetch_tile,
    store,
    store_column,
    transpose_16x16_bytes,
)
from .activation import coarse_gelu_slope
from .affine import LINE, Scales, affine, block_rows
from .bfloat16 import BF16
from .dot import as_floats, as_integers
from .jit import inline, kernel, subroutine
from .levels import interleave_quads, round_levels, store_quads
from .memory import allocate, empty
from .product import panel_shape, tile
from .spinlock import acquire_spinlock, release_spinlock
from .target import BYTE_OFFSET, FLIPS_SIGNS, LANES, ROWS
from .vector import (
    Vector,
    absolute,
    fill,
    largest,
    largest_of_rows,
    maximum,
    minimum,
    splat,
    sum_rows,
)

# Bytes are written a vector at a time, and transposed 16 at a time. Axes are padded to suit both.
PADDING = max(LANES, 16)
GROUP = 40_000  # quads of dz that are multiplied at a time, and must stay in the level 2 cache


class QuantizedWeight(NamedTuple):
    panels: Array  # [O / LANES, I / 4, LANES], of quads
    scale: Array  # [O]
    start: Array  # [O]: minus each column's `surplus`


class QuantizedRows(NamedTuple):
    quads: Array  # [N, I / 4], and some rows to spare
    scale: Array  # [N]


class Saved(NamedTuple):
    """What `linear_backward` needs from the forward pass."""

    x: QuantizedRows
    z: Array | None  # GELU's input in bfloat16, if there was one


def _padded(size: int) -> int:
    return -(-size // PADDING) * PADDING


def room_for_rows(rows: int, weight: QuantizedWeight) -> QuantizedRows:
    quads = empty((_padded(rows), weight.panels.shape[1]), np.int32)
    return QuantizedRows(quads, np.empty(rows, np.float32))


@inline
def surplus(levels: Vector) -> Vector:
    """By how much this processor's product with these levels is too large, for any other factor."""
    return minimum(levels, 0.0) if FLIPS_SIGNS else levels * BYTE_OFFSET


@inline
def _quantize_tile_rows(x: Array, i: int, rounded: QuantizedRows, first: int) -> None:
    """Quantise x[i : i + ROWS] into the rows of `rounded` from `first` on."""
    tops = fill(TINY)
    for j in range(0, x.shape[1], LANES):
        tops = maximum(absolute(load_tile(x, (i, j))), tops)
    top = largest(tops)
    store_column(rounded.scale, first, top / 127)
    gain = 127 / top
    for j in range(0, x.shape[1], LANES):
        prefetch_tile(x, (i + ROWS, j))
        store_quads(rounded.quads, (first, j // 4), load_tile(x, (i, j)) * gain)


@subroutine
def _quantize_panel(values: Array, quads: Array, scale: Array, start: Array) -> None:
    """Quantise the columns of values [K, LANES] into quads [K / 4, LANES], padded with zeros."""
    depth = len(values)
    tops = fill(TINY)
    for k in range(0, depth, ROWS):
        tops = maximum(absolute(load_tile(values, (k, 0))), tops)
    top = largest_of_rows(tops)
    gain = 127 / top
    zero = splat(0.0)
    surpluses = zero
    for quad in range(len(quads)):
        k = 4 * quad
        x0 = round_levels(load(values, (k, 0)) * gain) if k < depth else zero
        x1 = round_levels(load(values, (k + 1, 0)) * gain) if k + 1 < depth else zero
        x2 = round_levels(load(values, (k + 2, 0)) * gain) if k + 2 < depth else zero
        x3 = round_levels(load(values, (k + 3, 0)) * gain) if k + 3 < depth else zero
        store(quads, (quad, 0), interleave_quads(x0, x1, x2, x3))
        surpluses += (surplus(x0) + surplus(x1)) + (surplus(x2) + surplus(x3))
    store(scale, 0, top / 127)
    store(start, 0, as_integers(0.0 - surpluses))


@kernel
def _quantize_panels(values: Array, weight: QuantizedWeight) -> None:
    for p in range(len(values)):
        j = p * LANES
        _quantize_panel(values[p], weight.panels[p], weight.scale[j:], weight.start[j:])


def quantize_weight(float_panels: Array) -> QuantizedWeight:
    count, depth, _ = float_panels.shape
    weight = QuantizedWeight(
        panels=allocate((count, _padded(depth) // 4, LANES), np.int32),
        scale=allocate((count * LANES,)),
        start=allocate((count * LANES,), np.int32),
    )
    _quantize_panels(float_panels, weight)
    return weight


@inline
def quantized_affine(
    x: Array,
    weight: QuantizedWeight,
    bias: Array | None,
    rounded: QuantizedRows,
    y: Array,
    gelu: bool,
    z: Array | None,
) -> None:
    """Quantise x into `rounded` a block at a time, and multiply each while it is in the cache."""
    rows = len(x)
    quads = rounded.quads[:rows]
    rounded = QuantizedRows(quads, rounded.scale[:rows])
    scales = Scales(rounded.scale, weight.scale, weight.start)
    size = block_rows(rows, weight.panels)
    for top in range(0, rows, size):
        for i in range(top, min(top + size, rows), ROWS):
            _quantize_tile_rows(x, i, rounded, i)
        affine(quads, weight.panels, scales, bias, y, gelu, z, slice(top, top + size))


@kernel
def _forward(
    x: Array,
    weight: QuantizedWeight,
    bias: Array,
    rounded: QuantizedRows,
    y: Array,
    gelu: bool,
    z: Array | None,
) -> None:
    release_spinlock()
    quantized_affine(x, weight, bias, rounded, y, gelu, z)
    acquire_spinlock()


def linear_into(x: Array, weight: QuantizedWeight, bias: Array, gelu: bool, y: Array) -> None:
    _forward(x, weight, bias, room_for_rows(len(x), weight), y, gelu, None)


def linear(x: Array, weight: QuantizedWeight, bias: Array, gelu: bool) -> tuple[Array, Saved]:
    y = empty((len(x), len(bias)))
    saved = Saved(room_for_rows(len(x), weight), empty(y.shape, BF16) if gelu else None)
    _forward(x, weight, bias, saved.x, y, gelu, saved.z)
    return y, saved


@kernel
def _input_gradient(
    dy: Array,
    z: Array | None,
    x_scale: Array,
    transposed_weight: QuantizedWeight,
    dz_tile: Array,
    rounded: QuantizedRows,
    scaled_dz: Array,
    dbias: Array,
    dx: Array,
) -> None:
    """dx = dz @ weight.T. On the way, sum dz into dbias, and lay x_scale * dz out in panels."""
    release_spinlock()
    rows, width = dy.shape
    quads = rounded.quads[:rows]
    rounded = QuantizedRows(quads, rounded.scale)
    panels = transposed_weight.panels
    scales = Scales(rounded.scale, transposed_weight.scale, transposed_weight.start)
    size = block_rows(rows, panels)
    for top in range(0, rows, size):
        for i in range(top, min(top + size, rows), ROWS):
            row_scale = load_column(x_scale, i)
            for j in range(0, width, LANES):
                prefetch_tile(dy, (i + ROWS, j))
                dz = load_tile(dy, (i, j))
                if z is not None:
                    prefetch_tile(z, (i + ROWS, j))
                    dz *= coarse_gelu_slope(load_tile(z, (i, j)))
                store(dz_tile, (0, j), dz)
                store(scaled_dz, (j // LANES, i, 0), dz * row_scale)
                store(dbias, j, load(dbias, j) + sum_rows(dz, rows - i))
            _quantize_tile_rows(dz_tile, 0, rounded, i)
        affine(quads, panels, scales, None, dx, False, None, slice(top, top + size))
    acquire_spinlock()


@kernel
def _add_weight_gradient(
    x_quads: Array, scaled_dz: Array, x_transposed: Array, group: QuantizedWeight, dweight: Array
) -> None:
    """dweight += x's levels.T @ scaled_dz, whose panels are quantised a group at a time."""
    release_spinlock()
    for n in range(0, len(x_quads), 16):
        for quad in range(0, x_quads.shape[1], 4):
            for line in range(4):  # as many bytes as this block has, two rows of blocks ahead
                prefetch(x_quads, (n + 32, 16 * quad + LINE * line))
            transpose_16x16_bytes(x_quads, (n, quad), x_transposed, (4 * quad, n // 4))
    levels = x_transposed[: len(dweight), : len(x_quads) // 4]

    for first in range(0, len(scaled_dz), len(group.panels)):
        values = scaled_dz[first : first + len(group.panels)]
        _quantize_panels(values, group)
        for i in range(0, len(dweight), ROWS):
            for p in range(len(values)):
                corner = (i, (first + p) * LANES)
                prefetch_tile(dweight, corner)
                sums = as_floats(tile(levels, i, group.panels, p, load(group.start, p * LANES)))
                gradient = sums * load(group.scale, p * LANES)
                store(dweight, corner, load_tile(dweight, corner) + gradient)
    acquire_spinlock()


def linear_backward(
    dy: Array, saved: Saved, transposed_weight: QuantizedWeight, dweight: Array, dbias: Array
) -> Array:
    rows, outputs = dy.shape
    dx = empty((rows, len(dweight)))
    scaled_dz = empty(panel_shape(rows, outputs), BF16)
    dz_tile = empty((ROWS, outputs))
    rounded = room_for_rows(rows, transposed_weight)
    x = saved.x
    _input_gradient(dy, saved.z, x.scale, transposed_weight, dz_tile, rounded, scaled_dz, dbias, dx)

    depth = len(x.quads) // 4
    # A line to spare in each row keeps a tile's rows from sharing one set of the cache.
    x_transposed = empty((4 * x.quads.shape[1], depth + LINE), np.int32)
    panels = max(1, GROUP // (depth * LANES))
    group = QuantizedWeight(
        panels=empty((panels, depth, LANES), np.int32),
        scale=np.empty(panels * LANES, np.float32),
        start=np.empty(panels * LANES, np.int32),
    )
    _add_weight_gradient(x.quads, scaled_dz, x_transposed, group, dweight)
    return dx
