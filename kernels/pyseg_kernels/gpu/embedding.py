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

_embed, _elect, _gather_gradients, _adagrad_rows = (
    Kernel("embedding.cu", name) for name in ("embed", "elect", "gather_gradients", "adagrad_rows")
)


def embed(table: Array, ids: Array) -> Array:
    y = activations(len(ids), table.shape[1])
    _embed(thread_per_pack(*y.shape), *either_precision(table), ids, *y.shape, y)
    return y


def scatter(values: Array, rows: Array, count: int) -> Array:
    spread = cupy.zeros((count, values.shape[1]), values.dtype)
    spread[rows] = values
    return spread


def _joined(parts: Sequence[Array]) -> Array:
    arrays = [cupy.asarray(part) for part in parts]
    return arrays[0] if len(arrays) == 1 else cupy.concatenate(arrays)


def adagrad_rows(
    table: Array, ids: Sequence[Array], grads: Sequence[Array], square: Array, rate: float
) -> None:
    rows, grad = _joined(ids), _joined(grads)
    holders, sums = cupy.empty(len(table), np.int32), cupy.zeros(grad.shape, np.float32)
    _elect(thread_per_row(len(rows)), rows, len(rows), holders)
    _gather_gradients(warp_per_row(len(rows)), rows, holders, grad, *grad.shape, sums)
    _adagrad_rows(
        warp_per_row(len(rows)), rows, holders, sums, rate, EPS, *grad.shape, table, square
    )
