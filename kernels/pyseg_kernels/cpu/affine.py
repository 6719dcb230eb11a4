"""x @ weight + bias for floats and for bytes: the tile, with the rest fused behind it."""

from typing import NamedTuple

from .. import Array
from .access import lines_each, load, load_column, prefetch_share, prefetch_tile, store
from .activation import coarse_gelu, fused_coarse_gelu
from .activation import gelu as exact_gelu
from .dot import as_floats, zeros_for
from .jit import inline
from .product import tile
from .target import LANES, ROWS

# Sizes in elements of four bytes.
LEVEL_1 = 4096  # what stays in the level 1 cache beside a panel
LEVEL_2 = 100_000  # what stays in the level 2 cache while the other factor passes by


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
    """y = x @ weight + bias in a block of rows; then GELU if asked, whose input is kept in any z.

    x and the panels hold bytes if there are `scales`. Numba compiles away the branches on None.
    Memory is idle while the tiles multiply, so each fetches a share of what is `upcoming`.
    """
    rows = len(x[block])
    tiles_a_panel = -(-rows // ROWS)
    upcoming_lines = lines_each(upcoming, tiles_a_panel * len(panels))
    # A large weight may be as far away as main memory, so its next panel is fetched too.
    panel_lines = lines_each(panels[0], tiles_a_panel) if panels.size > LEVEL_2 else 0
    for p in range(len(panels)):
        j = p * LANES
        start = zeros_for(x)
        if scales is not None:
            start = load(scales.start, j)
        for n in range(tiles_a_panel):
            i = block.start + n * ROWS
            prefetch_share(upcoming, p * tiles_a_panel + n, upcoming_lines)
            prefetch_share(panels[p + 1 :], n, panel_lines)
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
            if gelu and scales is None:
                value = exact_gelu(value)
            elif gelu:
                value = coarse_gelu(value) if z is None else fused_coarse_gelu(value)
            store(y, (i, j), value)
