"""Muon's orthogonalisation, in under half of the reference's multiplications.

Each step is x <- F x, where F = a + b A + c A² and A = x xᵀ. So the next A is F A F, and x itself
is not needed until the end, when the product of all the F is applied to it once. Until then every
matrix is small and square. All are polynomials in the first A, so they commute, their products are
symmetric, and half of each need not be computed.
"""

import numpy as np

from .. import Array
from ..reference.optimizers import NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS
from .access import BLOCK, load, store, transpose_block
from .jit import kernel, subroutine
from .linear import matmul, pack_briefly
from .memory import empty
from .product import tile
from .spinlock import acquire_spinlock, release_spinlock
from .target import LANES, ROWS
from .vector import fma, splat


@subroutine
def _copy_transposed_block(source: Array, i: int, j: int, target: Array) -> None:
    """The block at source[i, j], or as much as there is of it, goes to target[j, i]."""
    rows, columns = source.shape
    if i + BLOCK <= rows and j + BLOCK <= columns:
        transpose_block(source, (i, j), target, (j, i))
        return
    for row in range(i, min(i + BLOCK, rows)):
        for column in range(j, min(j + BLOCK, columns)):
            target[column, row] = source[row, column]


@kernel
def _transpose(source: Array, target: Array) -> None:
    for j in range(0, source.shape[1], BLOCK):
        for i in range(0, len(source), BLOCK):
            _copy_transposed_block(source, i, j, target)


@kernel
def _symmetric_product(a: Array, panels: Array, out: Array) -> None:
    """out = a @ b, which must be symmetric. What lies above the diagonal is mirrored below it."""
    release_spinlock()
    size = len(out)
    for j in range(0, size, LANES):
        for i in range(0, min(j + LANES, size), ROWS):
            store(out, (i, j), tile(a, i, panels, j // LANES, splat(0.0)))
    for j in range(0, size, BLOCK):
        for i in range(0, j // LANES * LANES, BLOCK):
            _copy_transposed_block(out, i, j, out)
    acquire_spinlock()


def _times(a: Array, panels: Array) -> Array:
    out = empty((len(a), len(a)))
    _symmetric_product(a, panels, out)
    return out


@kernel
def _polynomial(gram: Array, squared: Array) -> None:
    """squared <- a + b gram + c squared"""
    a, b, c = NEWTON_SCHULZ
    for i in range(len(gram)):
        for j in range(0, len(gram), LANES):
            store(squared, (i, j), fma(load(squared, (i, j)), c, load(gram, (i, j)) * b))
        squared[i, i] += np.float32(a)


def orthogonalize(x: Array) -> Array:
    wide = x.shape[0] <= x.shape[1]
    if wide:
        gram = _times(x, pack_briefly(x.T))
    else:
        transposed = empty(x.T.shape)
        _transpose(x, transposed)
        gram = _times(transposed, pack_briefly(x))

    product = None  # of the factors so far
    for step in range(NEWTON_SCHULZ_STEPS):
        factor = _times(gram, pack_briefly(gram))
        _polynomial(gram, factor)
        panels = pack_briefly(factor)
        product = factor if product is None else _times(product, panels)
        if step + 1 < NEWTON_SCHULZ_STEPS:
            gram = _times(_times(gram, panels), panels)
    assert product is not None
    return matmul(product, x) if wide else matmul(x, product)
