"""From three loops to the processor's limit.

Every step is c [M, N] = a [M, K] @ b [K, N], on one core.
"""

import numba
import numpy as np

from pyseg_kernels import Array
from pyseg_kernels.cpu.access import load, load_column, store
from pyseg_kernels.cpu.linear import matmul
from pyseg_kernels.cpu.memory import empty
from pyseg_kernels.cpu.product import multiply, pack_rows, panel_shape
from pyseg_kernels.cpu.target import LANES, ROWS
from pyseg_kernels.cpu.vector import fill, fma


@numba.njit(nogil=True)
def three_loops(a: Array, b: Array) -> Array:
    """The definition. Each addition waits for the last, and each b[k, j] is on a new cache line."""
    c = np.empty((len(a), b.shape[1]), np.float32)
    for i in range(len(a)):
        for j in range(b.shape[1]):
            total = np.float32(0)
            for k in range(len(b)):
                total += a[i, k] * b[k, j]
            c[i, j] = total
    return c


@numba.njit(nogil=True)
def swapped_loops(a: Array, b: Array) -> Array:
    """With j innermost, memory is read in order and the sums are independent, so the compiler uses
    vectors.

    But every multiplication still costs two loads and a store.
    """
    c = np.zeros((len(a), b.shape[1]), np.float32)
    for i in range(len(a)):
        for k in range(len(b)):
            factor = a[i, k]
            for j in range(b.shape[1]):
                c[i, j] += factor * b[k, j]
    return c


@numba.njit(nogil=True)
def register_tile(a: Array, b: Array) -> Array:
    """ROWS × LANES sums stay in registers for the whole of K, and each vector of b is used ROWS
    times.

    But those vectors lie a whole row of b apart, and so fight over a few places in the cache.
    """
    c = np.empty((len(a), b.shape[1]), np.float32)
    for j in range(0, b.shape[1], LANES):
        for i in range(0, len(a), ROWS):
            sums = fill(0.0)
            for k in range(len(b)):
                sums = fma(load_column(a[:, k], i), load(b, (k, j)), sums)
            store(c, (i, j), sums)
    return c


@numba.njit(nogil=True)
def _pack_and_multiply(a: Array, b: Array, panels: Array, c: Array) -> None:
    pack_rows(b, panels)
    multiply(a, panels, c)


def packed_panels(a: Array, b: Array) -> Array:
    """b is first copied into the order in which the tile reads it.

    But all of `a` passes through the cache once for each panel, which is slow when it does not fit.
    """
    c = empty((len(a), b.shape[1]))
    _pack_and_multiply(a, b, empty(panel_shape(*b.shape)), c)
    return c


# The shipped kernel takes a block of `a` that does fit, and fetches each panel ahead of its use.
STEPS = {
    "three loops": three_loops,
    "swapped loops": swapped_loops,
    "a register tile": register_tile,
    "packed panels": packed_panels,
    "cache blocks, as shipped": matmul,
}
