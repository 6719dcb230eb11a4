"""Linear layers: the tile, blocked for the caches, with the rest fused behind it."""

from collections.abc import Callable

import numpy as np

from .. import Array
from ..threads import parallel_map, threads_to_use
from .access import load, load_column, load_tile, prefetch, store
from .activation import coarse_gelu, gelu_backward
from .activation import gelu as exact_gelu
from .baton import drop_baton, take_baton
from .dot import as_floats, zeros_for
from .jit import inline, kernel
from .memory import allocate, empty
from .product import multiply, pack_columns, pack_rows, panel_shape, tile
from .target import LANES, ROWS

BLOCK = (
    100_000  # elements of the left operand that stay in the level 2 cache while the panels pass by
)
DEPTH = 128  # rows of a batch taken at a time in a weight's gradient, so that a panel fits level 1
WORTH_A_THREAD = 400_000 * LANES  # multiply-adds that take a few times as long as waking one
LINE = 16  # elements in a cache line


@inline
def affine(
    x: Array,
    panels: Array,
    scales: tuple[Array, Array, Array] | None,
    bias: Array | None,
    gelu: bool,
    add: bool,
    y: Array,
    z: Array | None,
) -> None:
    """y = x @ weight + bias (+ y, with `add`), then GELU if asked, whose input is kept if z is given.

    x and the panels hold bytes if there are `scales`: the scale of each row, that of each column, and
    the integers that the sums start from. Numba compiles away the branches on None.
    """
    rows, depth = x.shape
    blocks = max(1, rows * depth // BLOCK)
    block = ROWS * max(1, -(-rows // (blocks * ROWS)))
    share = LINE * (depth * LANES * ROWS // (block * LINE) + 1)
    for top in range(0, rows, block):
        for p in range(len(panels)):
            j = p * LANES
            ahead = 0
            start = zeros_for(x)
            if scales is not None:
                start = load(scales[2], j)
            for i in range(top, min(top + block, rows), ROWS):
                # Each tile fetches its share of the next panel, which may be as far away as main memory.
                for offset in range(ahead, ahead + share, LINE):
                    prefetch(panels, (p + 1, 0, offset))
                ahead += share
                value = as_floats(tile(x, i, panels, p, start))
                if scales is not None:
                    value = value * load_column(scales[0], i) * load(scales[1], j)
                if bias is not None:
                    value += load(bias, j)
                if add:
                    value += load_tile(y, (i, j))
                if z is not None:
                    store(z, (i, j), value)
                if gelu:
                    value = exact_gelu(value) if scales is None else coarse_gelu(value)
                store(y, (i, j), value)


@kernel
def _linear(
    x: Array, panels: Array, bias: Array | None, gelu: bool, y: Array, z: Array | None
) -> None:
    drop_baton()
    affine(x, panels, None, bias, gelu, False, y, z)
    take_baton()


@kernel
def _pack(b: Array, transposed: bool, panels: Array) -> None:
    if transposed:
        pack_columns(b, panels)
    else:
        pack_rows(b, panels)


@kernel
def add_transposed_product(
    x: Array, dz: Array, panels: Array, out: Array, column_sums: Array | None
) -> None:
    """out += x.T @ dz, and column_sums += dz.sum(0)."""
    for top in range(0, len(x), DEPTH):
        pack_rows(dz[top : top + DEPTH], panels)
        multiply(x[top : top + DEPTH].T, panels, out, True)
        if column_sums is not None:
            for p in range(len(panels)):
                sums = load(column_sums, p * LANES)
                for k in range(min(DEPTH, len(x) - top)):
                    sums += load(panels, (p, k, 0))
                store(column_sums, p * LANES, sums)


def pack_into(b: Array, panels: Array) -> Array:
    """Pack b [K, N], whichever of its axes is contiguous."""
    transposed = not b.flags.c_contiguous
    _pack(np.ascontiguousarray(b.T) if transposed else b, transposed, panels)
    return panels


def matmul(a: Array, b: Array) -> Array:
    out = empty((a.shape[0], b.shape[1]))
    if a.flags.c_contiguous:
        _linear(a, pack_into(b, empty(panel_shape(*b.shape))), None, False, out, None)
    else:
        out[:] = 0
        panels = empty(panel_shape(DEPTH, b.shape[1]))
        add_transposed_product(
            np.ascontiguousarray(a.T), np.ascontiguousarray(b), panels, out, None
        )
    return out


def linear(x: Array, weight: Array, bias: Array, gelu: bool) -> tuple[Array, Array | None]:
    y = empty((len(x), len(bias)))
    z = empty(y.shape) if gelu else None
    _linear(x, pack_into(weight, empty(panel_shape(*weight.shape))), bias, gelu, y, z)
    return y, z


def linear_backward(
    dy: Array, x: Array, weight: Array, z: Array | None, dweight: Array, dbias: Array
) -> Array:
    dz = dy if z is None else gelu_backward(dy, z)
    add_transposed_product(x, dz, empty(panel_shape(DEPTH, len(dbias))), dweight, dbias)
    return matmul(dz, weight.T)


def share_rows(multiply_rows: Callable[[slice], object], rows: int, cost: float) -> None:
    """Among any threads that would be idle. `cost` is in multiply-adds of floats."""
    parts = min(threads_to_use(), int(cost // WORTH_A_THREAD))
    if parts < 2:
        multiply_rows(slice(None))
    else:
        size = ROWS * -(-rows // (parts * ROWS))
        parallel_map(multiply_rows, [slice(top, top + size) for top in range(0, rows, size)])


def pack(weight: Array) -> Array:
    return pack_into(weight, allocate(panel_shape(*weight.shape)))


def packed_linear(x: Array, packed: Array, bias: Array, gelu: bool) -> Array:
    y = empty((len(x), len(bias)))
    share_rows(
        lambda rows: _linear(x[rows], packed, bias, gelu, y[rows], None), len(x), x.size * len(bias)
    )
    return y
