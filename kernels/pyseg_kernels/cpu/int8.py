"""Linear layers in 8 bits: quantisation into packed bytes, in front of the same blocked product as fp32."""

from typing import Any

import numpy as np

from .. import Array
from .access import load, load_tile, store, store_column
from .activation import gelu_backward
from .baton import drop_baton, take_baton
from .jit import inline, kernel, subroutine
from .levels import interleave_quads, round_levels, store_quads
from .linear import affine, pack_into, share_rows
from .memory import allocate, empty
from .product import panel_shape
from .target import BYTE_OFFSET, BYTE_SPEED, FLIPS_SIGNS, LANES, ROWS
from .vector import Vector, absolute, fill, largest, maximum, minimum, splat

# Panels of bytes, each column's scale, and the sums that cancel its `surplus`.
Quantized = tuple[Array, Array, Array]
TINY = 1e-30  # keeps the scale of a row of zeros finite


@inline
def surplus(levels: Vector) -> Vector:
    """How much too large this processor's product with these levels is, whatever the other factor."""
    return minimum(levels, 0.0) if FLIPS_SIGNS else levels * BYTE_OFFSET


@inline
def quantize_rows(x: Array, quads: Array, row_scale: Array) -> None:
    rows, width = x.shape
    for i in range(0, rows, ROWS):
        tops = fill(TINY)
        for j in range(0, width, LANES):
            tops = maximum(absolute(load_tile(x, (i, j))), tops)
        top = largest(tops)
        store_column(row_scale, i, top / 127)
        gain = 127 / top
        for j in range(0, width, LANES):
            store_quads(quads, (i, j // 4), load_tile(x, (i, j)) * gain)


@kernel
def _product(
    x: Array,
    panels: Array,
    scale: Array,
    start: Array,
    bias: Array | None,
    gelu: bool,
    quads: Array,
    row_scale: Array,
    y: Array,
    z: Array | None,
) -> None:
    drop_baton()
    quantize_rows(x, quads, row_scale)
    affine(quads, panels, (row_scale, scale, start), bias, gelu, False, y, z)
    take_baton()


@kernel
def _add_product(
    quads: Array, row_scale: Array, panels: Array, scale: Array, start: Array, out: Array
) -> None:
    affine(quads, panels, (row_scale, scale, start), None, False, True, out, None)


@kernel
def _quantize_columns(
    b: Array, offset: int, panels: Array, scale: Array, start: Array, sums: Array, work: Array
) -> None:
    """Quantise and sum the columns of G matrices b [G, K, N], into panels [G N / LANES, K / 4, LANES]."""
    groups, depth, width = b.shape
    gains, surpluses = work[0], work[1]
    for g in range(groups):
        first = g * width
        for j in range(0, width, LANES):
            store(gains, j, splat(TINY))
            store(surpluses, j, splat(0.0))
            store(sums, first + j, splat(0.0))
        for k in range(
            0, depth, 4
        ):  # four rows at a time, so that the running values are touched less often
            for j in range(0, width, LANES):
                top, total = load(gains, j), load(sums, first + j)
                for row in range(k, min(k + 4, depth)):
                    x = load(b, (g, row, j))
                    top, total = maximum(absolute(x), top), total + x
                store(gains, j, top)
                store(sums, first + j, total)
        for j in range(0, width, LANES):
            store(scale, first + j, load(gains, j) / 127)
            store(gains, j, 127 / load(gains, j))
        for quad in range(panels.shape[1]):
            k, zero = 4 * quad, splat(0.0)
            for j in range(0, width, LANES):
                gain = load(gains, j)
                x0 = round_levels(load(b, (g, k, j)) * gain) if k < depth else zero
                x1 = round_levels(load(b, (g, k + 1, j)) * gain) if k + 1 < depth else zero
                x2 = round_levels(load(b, (g, k + 2, j)) * gain) if k + 2 < depth else zero
                x3 = round_levels(load(b, (g, k + 3, j)) * gain) if k + 3 < depth else zero
                store(
                    panels,
                    ((first + j) // LANES, quad, 0),
                    interleave_quads(x0, x1, x2, x3, offset),
                )
                more = (surplus(x0) + surplus(x1)) + (surplus(x2) + surplus(x3))
                store(surpluses, j, load(surpluses, j) + more)
        for j in range(width):
            start[first + j] = -np.int32(surpluses[j])


def _panel_shape(b: Array) -> tuple[int, int, int]:
    """Rows are quantised a whole vector at a time, so the depth is filled out to whole vectors too."""
    return panel_shape(-(-len(b) // LANES) * LANES // 4, b.shape[1])


def _quantize(b: Array, panels: Array, offset: int = 0) -> tuple[Quantized, Array]:
    """b [K, N] in `panels`, with its levels raised by `offset`; and the sums of its columns."""
    groups = b[None] if b.flags.c_contiguous else pack_into(b, empty(panel_shape(*b.shape)))
    width = len(panels) * LANES
    scale, sums, start = (
        np.empty(width, np.float32),
        np.empty(width, np.float32),
        np.zeros(width, np.int32),
    )
    _quantize_columns(groups, offset, panels, scale, start, sums, empty((2, width)))
    return (panels, scale, start), sums[: b.shape[1]]


def _pack_briefly(b: Array) -> tuple[Quantized, Array]:
    return _quantize(b, empty(_panel_shape(b), np.int32))


def _multiply(
    x: Array, packed: Quantized, bias: Array | None, gelu: bool, y: Array, z: Array | None
) -> Array:
    _product(
        x,
        *packed,
        bias,
        gelu,
        empty((len(x), packed[0].shape[1]), np.int32),
        np.empty(len(x), np.float32),
        y,
        z,
    )
    return y


def pack_int8(weight: Array) -> Quantized:
    return _quantize(weight, allocate(_panel_shape(weight), np.int32))[0]


def either_factor(packed: Any, rows: int) -> tuple[Any, Any]:
    """For a kernel of both precisions: float panels, or else int8 ones with room to quantise so many rows."""
    if not isinstance(packed, tuple):
        return packed, None
    return None, (*packed, empty((rows, packed[0].shape[1]), np.int32), empty((rows,)))


@subroutine
def times(
    x: Array, panels: Array | None, quantized: Any, first: int, bias: Array | None, y: Array
) -> None:
    """y = x @ weight + bias, for what `either_factor` gave. y starts at the weight's panel `first`."""
    left, stop = first * LANES, first - (-y.shape[1] // LANES)
    if panels is not None:
        affine(x, panels[first:stop], None, bias, False, False, y, None)
    if quantized is not None:
        levels, scale, start, quads, row_scale = quantized
        quads, row_scale = quads[: len(x)], row_scale[: len(x)]
        quantize_rows(x, quads, row_scale)
        affine(
            quads,
            levels[first:stop],
            (row_scale, scale[left:], start[left:]),
            bias,
            False,
            False,
            y,
            None,
        )


def packed_int8_linear(x: Array, packed: Quantized, bias: Array, gelu: bool) -> Array:
    y, cost = empty((len(x), len(bias))), x.size * len(bias) / BYTE_SPEED
    share_rows(lambda rows: _multiply(x[rows], packed, bias, gelu, y[rows], None), len(x), cost)
    return y


def int8_linear(x: Array, weight: Array, bias: Array, gelu: bool) -> tuple[Array, Array | None]:
    y = empty((len(x), len(bias)))
    z = empty(y.shape) if gelu else None
    return _multiply(x, _pack_briefly(weight)[0], bias, gelu, y, z), z


def int8_linear_backward(
    dy: Array, x: Array, weight: Array, z: Array | None, dweight: Array, dbias: Array
) -> Array:
    dz = dy if z is None else gelu_backward(dy, z)
    # The columns of x are the rows of x.T. Their panels are laid side by side, to make a plain matrix.
    count, quads, _ = _panel_shape(x)
    columns = empty(
        (quads, count | 1, LANES), np.int32
    )  # an odd stride spreads a column over the cache
    (_, x_scale, _), _ = _quantize(x, columns[:, :count].swapaxes(0, 1), BYTE_OFFSET)
    packed_dz, dz_sums = _pack_briefly(dz)
    _add_product(
        columns.reshape(quads, -1)[:, : x.shape[1]].T, x_scale[: x.shape[1]], *packed_dz, dweight
    )
    dbias += dz_sums
    return _multiply(dz, _pack_briefly(weight.T)[0], None, False, empty(x.shape), None)
