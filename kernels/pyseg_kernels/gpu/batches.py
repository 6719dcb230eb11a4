"""The integer work on a batch."""

import numpy as np

from .. import Array
from ..reference.batches import DISTANCES
from .cuda import cupy
from .launch import Kernel, thread_per_row
from .layout import bounds

_cut, _bigram_buckets, _side_targets = (
    Kernel("batches.cu", name) for name in ("cut", "bigram_buckets", "side_targets")
)


def _integers(*shape: int) -> Array:
    return cupy.empty(shape, np.int64)


def cut(
    ids: Array, labels: Array, starts: Array, lengths: Array, frames: Array
) -> tuple[Array, Array]:
    stops, kinds = (lengths + 2).cumsum(), labels.shape[1]
    batch = _integers(int(stops[-1])), _integers(int(stops[-1]), kinds)
    _cut(
        len(lengths),
        ids,
        labels,
        kinds,
        np.column_stack([starts, lengths, stops - lengths - 2, frames]),
        *batch,
    )
    return batch


def bigram_buckets(ids: Array, lengths: Array, buckets: int) -> Array:
    pairs = _integers(len(ids), 2)
    _bigram_buckets(thread_per_row(len(ids)), ids, bounds(lengths), buckets, len(ids), pairs)
    return pairs


def side_targets(labels: Array) -> tuple[Array, Array]:
    ahead, behind = _integers(len(labels)), _integers(len(labels))
    _side_targets(thread_per_row(len(labels)), labels, DISTANCES - 1, len(labels), ahead, behind)
    return ahead, behind
