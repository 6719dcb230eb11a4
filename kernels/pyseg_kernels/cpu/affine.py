"""x @ weight + bias for floats and for bytes: the tile, with the rest fused behind it."""

from typing import NamedTuple

from .. import Array
from .access import CACHE_LINE, load, load_column, prefetch, prefetch_tile, store
from .activation import coarse_gelu
from .activation import gelu as exact_gelu
from .dot import as_floats, zeros_for
from .jit import inline
from .product import tile
from .target import LANES, ROWS

# Sizes in elements of four bytes.
LINE = CACHE_LINE // 4
LEVEL_1 = 4096  # what stays in the level 1 cache beside a panel
LEVEL_2 = 100_000  # what stays in the level 2 cache while the other factor passes by


class Scales(NamedTuple):
    """What turns a product of bytes back into floats."""

    of_rows: Array
    of_columns: Array
    start: Array  # for each column, the integer that its sums start from: see `int8.surplus`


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
    bias: Array | None,
    y: Array,
    gelu: bool,
    z: Array | None,
    block: slice,
) -> None:
    """y = x @ weight + bias in a block of rows; then GELU if asked, whose input is kept in any z.

    x and the panels hold bytes if there are `scales`. Numba compiles away the branches on None.
    """
    rows, depth = x[block].shape
    # A large weight may be as far away as main memory, so each tile fetches a share of the next panel.
    share = 0
    if panels.size > LEVEL_2:
        share = LINE * (depth * LANES * ROWS // (max(rows, ROWS) * LINE) + 1)
    for p in range(len(panels)):
        j = p * LANES
        fetched = 0
        start = zeros_for(x)
        if scales is not None:
            start = load(scales.start, j)
        for i in range(block.start, block.start + rows, ROWS):
            for offset in range(fetched, fetched + share, LINE):
                prefetch(panels, (p + 1, 0, offset))
            fetched += share
            prefetch_tile(y, (i, j + LANES))
            if z is not None:
                prefetch_tile(z, (i, j + LANES))

            value = as_floats(tile(x, i, panels, p, start))
            if scales is not None:
                value = value * load_column(scales.of_rows, i) * load(scales.of_columns, j)
            if bias is not None:
                value += load(bias, j)
            if z is not None:
                store(z, (i, j), value)
            if gelu:
                value = exact_gelu(value) if scales is None else coarse_gelu(value)
            store(y, (i, j), value)
