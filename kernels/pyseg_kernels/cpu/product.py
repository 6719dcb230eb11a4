"""The matrix product that every other kernel stands on.

a [M, K] times b [K, N] is computed in tiles of ROWS × LANES sums, which stay in registers for the
whole of K. Each step loads one vector of b and uses it ROWS times. So that those loads are
consecutive, b is first packed into panels [N / LANES, K, LANES].
"""

from .. import Array
from .access import load, load_tile, store, transpose_8x8
from .dot import accumulate, as_floats, zeros_for
from .jit import inline, subroutine
from .target import LANES, ROWS
from .vector import Tile, Vector, fill, splat


def panel_shape(depth: int, width: int) -> tuple[int, int, int]:
    return -(-width // LANES), depth, LANES


@subroutine
def pack_rows(b: Array, panels: Array) -> None:
    """Pack b [K, N], whose rows are contiguous. The last panel is filled out with zeros."""
    depth, width = b.shape
    for first in range(
        0, depth, 8
    ):  # eight rows at a time, so that reads and writes both come in runs
        for j in range(0, width, LANES):
            for k in range(first, min(first + 8, depth)):
                store(panels, (j // LANES, k, 0), load(b, (k, j)))


@subroutine
def pack_columns(b_transposed: Array, panels: Array) -> None:
    """Pack b, given its transpose [N, K] with contiguous rows."""
    width, depth = b_transposed.shape
    if width % LANES:
        for k in range(depth):
            store(panels, (width // LANES, k, 0), zeros_for(panels))
    in_blocks = width - width % 8 if depth >= 8 else 0
    for j in range(0, in_blocks, 8):
        for first in range(0, depth, 8):
            k = min(first, depth - 8)  # the last block overlaps the one before
            transpose_8x8(b_transposed, (j, k), panels, (j // LANES, k, j % LANES))
    for j in range(in_blocks, width):
        for k in range(depth):
            panels[j // LANES, k, j % LANES] = b_transposed[j, k]


@inline
def tile(a: Array, i: int, panels: Array, p: int, start: Vector) -> Tile:
    """start + a[i : i + ROWS] @ panels[p]"""
    return accumulate(fill(start), a, (i, 0), panels, (p, 0, 0))


@inline
def bf16_tile(a: Array, i: int, panels: Array, p: int) -> Tile:
    """a[i : i + ROWS] @ panels[p], for pairs of bfloat16."""
    return tile(a, i, panels, p, splat(0.0))


@subroutine
def multiply(a: Array, panels: Array, out: Array, add: bool) -> None:
    """out = a @ b, or with `add`, out += a @ b, for operands that fit the cache. `a` may have any strides."""
    rows, width = out.shape
    for j in range(0, width, LANES):
        for i in range(0, rows, ROWS):
            sums = as_floats(tile(a, i, panels, j // LANES, zeros_for(a)))
            store(out, (i, j), sums + load_tile(out, (i, j)) if add else sums)
