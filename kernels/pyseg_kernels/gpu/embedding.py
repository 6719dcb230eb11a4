"""Looking rows up in a table, and updating the rows that a step used."""

from collections.abc import Sequence

import numpy as np

from .. import Array
from ..reference.optimizers import EPS
from .cuda import cupy
from .launch import (
    Kernel,
    activations,
    either_precision,
    thread_per_pack,
    thread_per_row,
    warp_per_row,
)
from .layout import bounds

_embed = Kernel("embedding.cu", "embed")
_bigram_buckets = Kernel("embedding.cu", "bigram_buckets")
_elect = Kernel("embedding.cu", "elect")
_gather_gradients = Kernel("embedding.cu", "gather_gradients")
_adagrad_rows = Kernel("embedding.cu", "adagrad_rows")


def embed(table: Array, ids: Array) -> Array:
    y = activations(len(ids), table.shape[1])
    _embed(thread_per_pack(*y.shape), *either_precision(table), ids, *y.shape, y)
    return y


def scatter(values: Array, rows: Array, count: int) -> Array:
    spread = cupy.zeros((count, values.shape[1]), values.dtype)
    spread[rows] = values
    return spread


def bigram_buckets(ids: Array, lengths: Array, buckets: int) -> Array:
    pairs = cupy.empty((len(ids), 2), np.int64)
    _bigram_buckets(thread_per_row(len(ids)), ids, bounds(lengths), buckets, len(ids), pairs)
    return pairs


def _joined(parts: Sequence[Array]) -> Array:
    arrays = [cupy.asarray(part) for part in parts]
    return arrays[0] if len(arrays) == 1 else cupy.concatenate(arrays)


def adagrad_rows(
    table: Array, ids: Sequence[Array], grads: Sequence[Array], square: Array, rate: float
) -> None:
    rows = _joined(ids)
    grad = _joined(grads)
    holders = cupy.empty(len(table), np.int32)  # for each id, the occurrence that sums its gradient
    sums = cupy.zeros(grad.shape, np.float32)
    _elect(thread_per_row(len(rows)), rows, len(rows), holders)
    blocks = warp_per_row(len(rows))
    _gather_gradients(blocks, rows, holders, grad, *grad.shape, sums)
    _adagrad_rows(blocks, rows, holders, sums, rate, EPS, *grad.shape, table, square)
