"""Linear layers in 8 bits: quantisation into bytes, in front of the same product as for floats.

Four neighbouring bytes along the summed axis make one int32, called a quad here.
"""

from typing import NamedTuple

import numpy as np

from .. import Array
from ..reference.int8 import PAIR_SHARE, TINY
from .access import (
    CACHE_LINE,
    after,
    fetch_plan,
    load,
    load_column,
    load_tile,
    prefetch_tile,
    store,
    store_column,
    transpose_64x16_bytes,
)
from .activation import coarse_gelu_slope
from .affine import GROUP, Scales, affine, block_rows
from .bfloat16 import BF16
from .dot import as_floats, cancel_surplus, zeros_for
from .jit import inline, kernel, subroutine
from .levels import interleave_quads, store_quads
from .memory import empty, room_for_weight, scratch_for
from .product import fetching_tile, panel_shape
from .spinlock import acquire_spinlock, release_spinlock
from .target import LANES, ROWS
from .vector import (
    Tile,
    Vector,
    fill,
    larger_magnitude,
    largest,
    splat,
    sum_rows,
)

# Bytes are written a vector at a time, and transposed in blocks of 64 rows by 16 columns.
# So the axes are padded to multiples of these.
ROW_PADDING = 64
COLUMN_PADDING = max(LANES, 16)


class QuantizedWeight(NamedTuple):
    panels: Array  # [O / LANES, I / 4, LANES], of quads
    scale: Array  # [O]
    start: Array  # [O]: what each column's sums start from: see `cancel_surplus`

    @property
    def depth(self) -> int:
        return self.panels.shape[1]


class QuantizedRows(NamedTuple):
    quads: Array  # [N, I / 4], and some rows to spare
    scale: Array  # [N]


class Saved(NamedTuple):
    """What `linear_backward` needs from the forward pass."""

    x: QuantizedRows
    z: Array | None  # GELU's input in bfloat16, if there was one


@inline
def _padded(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


@inline
def quads_in(width: int) -> int:
    """Of a row of so many bytes, with its padding."""
    return _padded(width, COLUMN_PADDING) // 4


def room_for_rows(rows: int, depth: int) -> QuantizedRows:
    return QuantizedRows(empty((_padded(rows, ROW_PADDING), depth), np.int32), empty((rows,)))


scratch_for_rows = scratch_for(room_for_rows)


@inline
def _store_levels(x: Array, i: int, tops: Tile, rounded: QuantizedRows, first: int) -> None:
    """Quantise x[i : i + ROWS] into the rows of `rounded` from `first` on.

    Each row's largest magnitude is in one of the lanes of `tops`.
    """
    top = largest(tops)
    store_column(rounded.scale, first, top / 127)
    gain = 127 / top
    for j in range(0, x.shape[1], LANES):
        store_quads(rounded.quads, (first, j // 4), load_tile(x, (i, j)) * gain)


@subroutine
def quantize_rows(x: Array, rounded: QuantizedRows) -> None:
    rows = len(x)
    rounded = QuantizedRows(rounded.quads[:rows], rounded.scale[:rows])
    for i in range(0, rows, ROWS):
        tops = fill(TINY)
        for j in range(0, x.shape[1], LANES):
            tops = larger_magnitude(load_tile(x, (i, j)), tops)
        _store_levels(x, i, tops, rounded, i)


@inline
def _tops_of_columns(values: Array) -> Vector:
    """In each column, the magnitude that level 127 stands for: see `quantize_columns`."""
    depth = len(values)
    top = larger_magnitude(load(values, (depth - 1, 0)), splat(TINY))  # which may have no partner
    top_of_pairs = splat(0.0)
    for k in range(0, depth - 1, 2):
        x0 = load(values, (k, 0))
        x1 = load(values, (k + 1, 0))
        top = larger_magnitude(x0, top)
        top = larger_magnitude(x1, top)
        top_of_pairs = larger_magnitude(x0 + x1, top_of_pairs)
    return larger_magnitude(PAIR_SHARE * top_of_pairs, top)


@subroutine
def quantize_panel(values: Array, weight: QuantizedWeight, p: int, zero_level: int) -> None:
    """Quantise the first LANES columns of values [K, ...] into panel p, padded with zeros.

    In the other factor of its products, `zero_level` stands for zero.
    """
    depth = len(values)
    zero = splat(0.0)
    top = _tops_of_columns(values)
    gain = 127 / top
    start = zeros_for(weight.start)
    for quad in range(min(quads_in(depth), weight.panels.shape[1])):
        k = 4 * quad
        x0 = load(values, (k, 0)) * gain if k < depth else zero
        x1 = load(values, (k + 1, 0)) * gain if k + 1 < depth else zero
        x2 = load(values, (k + 2, 0)) * gain if k + 2 < depth else zero
        x3 = load(values, (k + 3, 0)) * gain if k + 3 < depth else zero
        levels = interleave_quads(x0, x1, x2, x3)
        store(weight.panels, (p, quad, 0), levels)
        start = cancel_surplus(start, levels, zero_level)
    store(weight.scale, p * LANES, top / 127)
    store(weight.start, p * LANES, start)


@kernel
def _quantize_panels(values: Array, weight: QuantizedWeight) -> None:
    for p in range(len(values)):
        quantize_panel(values[p], weight, p, zero_level=0)


def room_for_columns(depth: int, width: int) -> QuantizedWeight:
    """For a right-hand factor [depth, width]."""
    count, _, _ = panel_shape(depth, width)
    return QuantizedWeight(
        panels=room_for_weight((count, quads_in(depth), LANES), np.int32),
        scale=room_for_weight((count * LANES,)),
        start=room_for_weight((count * LANES,), np.int32),
    )


def quantize_weight(float_panels: Array) -> QuantizedWeight:
    count, depth, _ = float_panels.shape
    weight = room_for_columns(depth, count * LANES)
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
    scales = Scales(rounded.scale[:rows], weight.scale, weight.start)
    size = block_rows(rows, weight.panels)
    for top in range(0, rows, size):
        block = slice(top, top + size)
        quantize_rows(x[block], QuantizedRows(quads[block], rounded.scale[block]))
        upcoming = x[top + size : top + 2 * size]
        affine(quads, weight.panels, scales, y, block, upcoming, bias, gelu, z)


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


@kernel
def _inference(
    x: Array, weight: tuple[Array, ...], bias: Array, room: tuple[Array, ...], y: Array, gelu: bool
) -> None:
    """`_forward` for plain tuples, whose type Numba finds three times as fast as named ones'."""
    release_spinlock()
    quantized_affine(x, QuantizedWeight(*weight), bias, QuantizedRows(*room), y, gelu, z=None)
    acquire_spinlock()


def linear_into(x: Array, weight: QuantizedWeight, bias: Array, gelu: bool, y: Array) -> None:
    room = scratch_for_rows(len(x), weight.depth)
    _inference(x, tuple(weight), bias, tuple(room), y, gelu)


def linear(x: Array, weight: QuantizedWeight, bias: Array, gelu: bool) -> tuple[Array, Saved]:
    y = empty((len(x), len(bias)))
    saved = Saved(room_for_rows(len(x), weight.depth), empty(y.shape, BF16) if gelu else None)
    _forward(x, weight, bias, saved.x, y, gelu, saved.z)
    return y, saved


class _Scratch(NamedTuple):
    """For the backward pass, in which dz is the gradient before any GELU."""

    dz_tile: Array  # [ROWS, O]
    dz: QuantizedRows
    scaled_dz: Array  # panels [O / LANES, N, LANES] in bfloat16: each row times x's scale
    group: QuantizedWeight  # a few of those panels, quantised
    x_transposed: Array  # [I, N / 4]


@inline
def _prepare_dz(
    dy: Array, z: Array | None, x_scale: Array, i: int, scratch: _Scratch, dbias: Array
) -> None:
    """Find ROWS rows of dz, and hand them to each of the three gradients."""
    rows, width = dy.shape
    row_scale = load_column(x_scale, i)
    tops = fill(TINY)
    for j in range(0, width, LANES):
        prefetch_tile(scratch.scaled_dz, (j // LANES, i + ROWS, 0))
        dz = load_tile(dy, (i, j))
        if z is not None:
            prefetch_tile(z, (i + 2 * ROWS, j))
            dz *= coarse_gelu_slope(load_tile(z, (i, j)))
            store(scratch.dz_tile, (0, j), dz)
        tops = larger_magnitude(dz, tops)
        store(scratch.scaled_dz, (j // LANES, i, 0), dz * row_scale)
        store(dbias, j, load(dbias, j) + sum_rows(dz, rows - i))
    if z is None:
        _store_levels(dy, i, tops, scratch.dz, i)
    else:
        _store_levels(scratch.dz_tile, 0, tops, scratch.dz, i)


@subroutine
def _transpose_bytes(quads: Array, transposed: Array) -> None:
    """[N, I / 4] -> [I, N / 4]"""
    rows, width = quads.shape
    for n in range(0, rows, 64):
        for quad in range(0, width, 4):
            transpose_64x16_bytes(quads, (n, quad), transposed, (4 * quad, n // 4))


@subroutine
def _add_weight_gradient(x_quads: Array, scratch: _Scratch, dweight: Array) -> None:
    """dweight += x's levels.T @ scaled_dz, whose panels are quantised a group at a time."""
    group = scratch.group
    size, depth, _ = group.panels.shape
    _transpose_bytes(x_quads, scratch.x_transposed)
    levels = scratch.x_transposed[: len(dweight), :depth]
    for first in range(0, len(scratch.scaled_dz), size):
        values = scratch.scaled_dz[first : first + size]
        _quantize_panels(values, group)
        steps = len(dweight) // ROWS * len(values) * depth
        next_group = fetch_plan(scratch.scaled_dz[first + size : first + 2 * size], steps)
        for i in range(0, len(dweight), ROWS):
            for p in range(len(values)):
                corner = (i, (first + p) * LANES)
                prefetch_tile(dweight, corner)
                start = load(group.start, p * LANES)
                sums = as_floats(fetching_tile(levels, i, group.panels, p, start, (next_group,)))
                next_group = after(next_group, depth)
                gradient = sums * load(group.scale, p * LANES)
                store(dweight, corner, load_tile(dweight, corner) + gradient)


@kernel
def _backward(
    dy: Array,
    x: QuantizedRows,
    z: Array | None,
    transposed_weight: QuantizedWeight,
    scratch: _Scratch,
    dweight: Array,
    dbias: Array,
    dx: Array,
) -> None:
    release_spinlock()
    rows = len(dy)
    panels = transposed_weight.panels
    scales = Scales(scratch.dz.scale, transposed_weight.scale, transposed_weight.start)
    size = block_rows(rows, panels)
    for top in range(0, rows, size):
        for i in range(top, min(top + size, rows), ROWS):
            _prepare_dz(dy, z, x.scale, i, scratch, dbias)
        block = slice(top, top + size)
        upcoming = dy[top + size : top + 2 * size]
        quads = scratch.dz.quads[:rows]
        affine(quads, panels, scales, dx, block, upcoming, bias=None, gelu=False, z=None)
    _add_weight_gradient(x.quads, scratch, dweight)
    acquire_spinlock()


def linear_backward(
    dy: Array, saved: Saved, transposed_weight: QuantizedWeight, dweight: Array, dbias: Array
) -> Array:
    rows, outputs = dy.shape
    padded_rows, input_quads = saved.x.quads.shape
    depth = -(-rows // 4)
    panels = max(1, GROUP // (depth * LANES))
    scratch = _Scratch(
        dz_tile=empty((ROWS, outputs)),
        dz=room_for_rows(rows, transposed_weight.depth),
        scaled_dz=empty(panel_shape(rows, outputs), BF16),
        group=QuantizedWeight(
            panels=empty((panels, depth, LANES), np.int32),
            scale=np.empty(panels * LANES, np.float32),
            start=np.empty(panels * LANES, np.int32),
        ),
        # A line to spare in each row keeps a tile's rows from sharing one set of the cache.
        x_transposed=empty((4 * input_quads, (padded_rows + CACHE_LINE) // 4), np.int32),
    )
    dx = empty((rows, len(dweight)))
    _backward(dy, saved.x, saved.z, transposed_weight, scratch, dweight, dbias, dx)
    return dx
