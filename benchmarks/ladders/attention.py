"""From the equation to the shipped kernel.

Every step takes qkv [N, 3, H, D] and lengths to y [N, H, D].
"""

import numba
import numpy as np

from pyseg_kernels import Array, cpu, reference
from pyseg_kernels.cpu.attention import softmax_rows
from pyseg_kernels.cpu.memory import empty
from pyseg_kernels.cpu.product import multiply, pack_columns, pack_rows, panel_shape
from pyseg_kernels.cpu.softmax import padded
from pyseg_kernels.cpu.target import LANES
from pyseg_kernels.reference.softmax import softmax


def padded_batch(qkv: Array, lengths: Array) -> Array:
    """As a framework has it.

    The scores [B, H, T, T] go to memory and back for each part of the softmax.
    """
    real = np.arange(lengths.max()) < lengths[:, None]  # [B, T]
    batch = np.zeros((*real.shape, *qkv.shape[1:]), np.float32)
    batch[real] = qkv
    q, k, v = batch.transpose(2, 0, 3, 1, 4)  # each [B, H, T, D]
    scores = np.where(real[:, None, None], qkv.shape[3] ** -0.5 * q @ k.mT, -np.inf)
    return (softmax(scores) @ v).swapaxes(1, 2)[real]


@numba.njit(nogil=True)
def _scalar_softmax(scores: Array, length: int, scale: float) -> None:
    for row in scores[:, :length]:
        top, total = row.max(), np.float32(0)
        for j in range(length):
            row[j] = np.exp(np.float32(scale) * (row[j] - top))
            total += row[j]
        for j in range(length):
            row[j] /= total


@numba.njit(nogil=True)
def _heads(
    qkv: Array, lengths: Array, vectors: bool, keys: Array, values: Array, scores: Array, y: Array
) -> None:
    first, scale = 0, qkv.shape[3] ** -0.5
    for length in lengths:
        rows, p = slice(first, first + length), scores[:length, : -(-length // LANES) * LANES]
        for h in range(qkv.shape[2]):
            pack_columns(qkv[rows, 1, h], keys)
            multiply(qkv[rows, 0, h], keys, p)
            if vectors:
                softmax_rows(p, length, scale)
            else:
                _scalar_softmax(p, length, scale)
            pack_rows(qkv[rows, 2, h], values)
            multiply(p[:, :length], values, y[rows, h])
        first += length


def fused(qkv: Array, lengths: Array, vectors: bool = False) -> Array:
    """One head at a time on the register tile, so that its scores stay in the cache.

    The products are now so quick that the C library's exp, one number at a time,
    takes most of the time.
    """
    longest, width, y = int(lengths.max()), qkv.shape[3], empty(qkv[:, 0].shape)
    panels = empty(panel_shape(width, longest)), empty(panel_shape(longest, width))
    _heads(qkv, lengths, vectors, *panels, empty((longest, padded(longest))), y)
    return y


def vector_softmax(qkv: Array, lengths: Array) -> Array:
    """exp is a polynomial on whole vectors. But a long sequence's scores outgrow level 1."""
    return fused(qkv, lengths, vectors=True)


STEPS = {
    "a padded batch in NumPy": padded_batch,
    "no padding, as in the reference": reference.attention,
    "one head at a time, fused": fused,
    "a vector softmax": vector_softmax,
    "a few queries at a time, as shipped": cpu.attention,
}
