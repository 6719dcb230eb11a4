"""The matrix product that every other kernel stands on (after Goto and van de Geijn, 2008).

a [M, K] times b [K, N] is computed in tiles of ROWS × LANES sums, which stay in registers for the
whole of K. Each step loads one vector of b and uses it ROWS times. So that those loads are
consecutive, b is first packed into panels [N / LANES, K, LANES].
"""

from .. import Array
from .access import BLOCK, Fetch, load, load_tile, store, transpose_block
from .dot import accumulate, as_floats, zeros_for
from .jit import inline, subroutine
from .target import LANES, ROWS
from .vector import Tile, Vector, fill, splat


@inline
def whole_vectors(width: int) -> int:
    """The width, rounded up to a multiple of LANES."""
    return -(-width // LANES) * LANES


def panel_shape(depth: int, width: int) -> tuple[int, int, int]:
    return whole_vectors(width) // LANES, depth, LANES


@subroutine
def pack_rows(b: Array, panels: Array) -> None:
    """Pack b [K, N], whose rows are contiguous. The last panel is filled out with zeros."""
    depth, width = b.shape
    # Eight rows at a time, so that reads and writes both come in runs.
    for first in range(0, depth, 8):
        for j in range(0, width, LANES):
            for k in range(first, min(first + 8, depth)):
                store(panels, (j // LANES, k, 0), load(b, (k, j)))


@subroutine
def pack_columns(b_transposed: Array, panels: Array) -> None:
    """Pack b, given its transpose [N, K]. Copies of the last column fill out the last panel."""
    width, depth = b_transposed.shape
    padded_width = whole_vectors(width)
    if depth < BLOCK:
        for j in range(padded_width):
            for k in range(depth):
                panels[j // LANES, k, j % LANES] = b_transposed[min(j, width - 1), k]
        return
    for j in range(0, padded_width, BLOCK):
        for first in range(0, depth, BLOCK):
            k = min(first, depth - BLOCK)  # the last block overlaps the one before
            source = (min(j, width - 1), k)
            transpose_block(b_transposed, source, panels, (j // LANES, k, j % LANES))


@inline
def tile(a: Array, i: int, panels: Array, p: int, start: Vector) -> Tile:
    """start + a[i : i + ROWS] @ panels[p]"""
    return accumulate(fill(start), a, (i, 0), panels, (p, 0, 0), ())


@inline
def fetching_tile(
    a: Array, i: int, panels: Array, p: int, start: Vector, fetches: tuple[Fetch, ...]
) -> Tile:
    """`tile`, which also prefetches what comes next, since memory is idle while it multiplies."""
    return accumulate(fill(start), a, (i, 0), panels, (p, 0, 0), fetches)


@inline
def bf16_tile(a: Array, i: int, panels: Array, p: int) -> Tile:
    """a[i : i + ROWS] @ panels[p], for pairs of bfloat16."""
    return tile(a, i, panels, p, splat(0.0))


@subroutine
def multiply(a: Array, panels: Array, out: Array) -> None:
    """out = a @ b, for operands that fit the cache. `a` may have any strides."""
    rows, width = out.shape
    for j in range(0, width, LANES):
        for i in range(0, rows, ROWS):
            store(out, (i, j), as_floats(tile(a, i, panels, j // LANES, zeros_for(a))))


@subroutine
def add_product(a: Array, panels: Array, out: Array) -> None:
    """out += a @ b, likewise, for floats."""
    rows, width = out.shape
    for j in range(0, width, LANES):
        for i in range(0, rows, ROWS):
            sums = tile(a, i, panels, j // LANES, zeros_for(a))
            store(out, (i, j), sums + load_tile(out, (i, j)))
