"""Softmax, for attention, the losses and the searches."""

import math

import numpy as np

from .. import Array
from .access import load, load_tile, store
from .activation import exp
from .jit import inline, kernel
from .memory import empty
from .spinlock import acquire_spinlock, release_spinlock
from .target import LANES, ROWS
from .vector import Tile, Vector, first_lane, keep, largest, maximum, splat, total

QUERIES = 4 * ROWS  # that attention takes at a time, so that their scores stay in level 1


def padded(length: int) -> int:
    """Room for whole vectors, in an odd number of cache lines.

    With an even number, a column's elements would crowd into a few of the cache's sets.
    """
    return (length + 31) // 32 * 32 + 16


@inline
def row_maxima(scores: Array, i: int, length: int) -> Tile:
    """The maxima of ROWS rows from i on.

    Each runs on from `length` to a whole vector, and that end is set to -inf.
    """
    last = (length - 1) // LANES * LANES
    tops = keep(load_tile(scores, (i, last)), length - last, -np.inf)
    store(scores, (i, last), tops)
    for j in range(0, last, LANES):
        tops = maximum(load_tile(scores, (i, j)), tops)
    return largest(tops)


@inline
def _largest_in_row(x: Array, i: int) -> Vector:
    tops = splat(-np.inf)
    for j in range(0, x.shape[1], LANES):
        tops = maximum(keep(load(x, (i, j)), x.shape[1] - j, -np.inf), tops)
    return largest(tops)


@kernel
def _log_probability(logits: Array, targets: Array, log_p: Array) -> None:
    release_spinlock()
    width = logits.shape[1]
    for i, target in enumerate(targets):
        top = _largest_in_row(logits, i)
        sums = splat(0.0)
        for j in range(0, width, LANES):
            sums += keep(exp(load(logits, (i, j)) - top, 1.0), width - j, 0.0)
        log_p[i] = logits[i, target] - first_lane(top) - math.log(first_lane(total(sums)))
    acquire_spinlock()


def log_probability(logits: Array, targets: Array) -> Array:
    log_p = np.empty(len(targets), np.float32)
    _log_probability(logits, targets, log_p)
    return log_p


@kernel
def _cross_entropy(logits: Array, targets: Array, weight: float, dlogits: Array) -> float:
    loss = 0.0
    width = logits.shape[1]
    for i, target in enumerate(targets):
        top = _largest_in_row(logits, i)
        sums = splat(0.0)
        for j in range(0, width, LANES):
            store(dlogits, (i, j), keep(exp(load(logits, (i, j)) - top, 1.0), width - j, 0.0))
            sums += load(dlogits, (i, j))
        gain = (weight if target >= 0 else 0.0) / total(sums)
        for j in range(0, width, LANES):
            store(dlogits, (i, j), load(dlogits, (i, j)) * gain)
        if target >= 0:
            dlogits[i, target] -= weight
            loss += first_lane(top) + math.log(first_lane(total(sums))) - logits[i, target]
    return weight * loss


def cross_entropy(logits: Array, targets: Array, weight: float) -> tuple[float, Array]:
    dlogits = empty(logits.shape)
    return _cross_entropy(logits, targets, weight, dlogits), dlogits
