"""x @ weight + bias for floats and for bytes: the tile, with the rest fused behind it."""

from typing import NamedTuple

from .. import Array
from .access import after, fetch_plan, load, load_column, prefetch_tile, store
from .activation import coarse_gelu, fused_coarse_gelu
from .activation import gelu as exact_gelu
from .dot import as_floats, zeros_for
from .jit import inline
from .product import fetching_tile
from .target import LANES, ROWS

# Sizes in elements of four bytes.
LEVEL_1 = 4096  # what stays in the level 1 cache beside a panel
LEVEL_2 = 100_000  # what stays in the level 2 cache while the other factor passes by
GROUP = 20_000  # a few panels: every row is multiplied by these while the next few are fetched


class Scales(NamedTuple):
    """What turns a product of bytes back into floats."""

    of_rows: Array
    of_columns: Array
    start: Array  # for each column, the integer that its sums start from: see `cancel_surplus`


@inline
def block_rows(rows: int, panels: Array) -> int:
    """How many rows of x to give `affine` at a time.

    Each block reads the whole weight. If that stays in level 2, blocks can be small enough to stay
    in level 1. If not, they are as large as level 2 allows, so that it is read less often.
    """
    depth = panels.shape[1]
    room = LEVEL_1 if panels.size <= LEVEL_2 else LEVEL_2
    blocks = max(1, rows * depth // room)
    return ROWS * max(1, -(-rows // (blocks * ROWS)))


@inline
def affine(
    x: Array,
    panels: Array,
    scales: Scales | None,
    y: Array,
    block: slice,
    upcoming: Array,
    bias: Array | None,
    gelu: bool,
    z: Array | None,
) -> None:
    """y = x @ weight + bias in a block of rows, and then GELU if asked. z keeps GELU's input.

    x and the panels hold bytes if there are `scales`. Numba compiles away the branches on None.
    The next block of the input, `upcoming`, is prefetched meanwhile.
    """
    rows, depth = x[block].shape
    steps_a_panel = -(-rows // ROWS) * depth
    next_block = fetch_plan(upcoming, steps_a_panel * len(panels))
    size = max(1, GROUP // (depth * LANES))
    for first in range(0, len(panels), size):
        stop = min(first + size, len(panels))
        next_group = fetch_plan(panels[stop : stop + size], steps_a_panel * size)
        for i in range(block.start, block.start + rows, ROWS):
            for p in range(first, stop):
                j = p * LANES
                prefetch_tile(y, (i, j))
                if z is not None:
                    prefetch_tile(z, (i, j))
                start = zeros_for(x)
                if scales is not None:
                    start = load(scales.start, j)
                value = as_floats(fetching_tile(x, i, panels, p, start, (next_block, next_group)))
                next_block = after(next_block, depth)
                next_group = after(next_group, depth)

                if scales is not None:
                    value = value * load_column(scales.of_rows, i) * load(scales.of_columns, j)
                if bias is not None:
                    value += load(bias, j)
                if z is not None:
                    store(z, (i, j), value)
                if gelu and scales is None:
                    value = exact_gelu(value)
                elif gelu:
                    value = coarse_gelu(value) if z is None else fused_coarse_gelu(value)
                store(y, (i, j), value)


@inline
def affine_by_blocks(
    x: Array,
    panels: Array,
    scales: Scales | None,
    y: Array,
    bias: Array | None,
    gelu: bool,
    z: Array | None,
) -> None:
    """`affine` in every row, for an x that needs no preparing."""
    size = block_rows(len(x), panels)
    for top in range(0, len(x), size):
        affine(x, panels, scales, y, slice(top, top + size), x[:0], bias, gelu, z)
