"""One step of a beam search, a sequence at a time."""

import numpy as np

from .. import Array
from .jit import inline, kernel, subroutine
from .spinlock import acquire_spinlock, release_spinlock


@inline
def _alike(recent: Array, v: int, w: int) -> bool:
    r = recent.shape[1] - 1
    while r > 0 and recent[v, r] == recent[w, r]:
        r -= 1
    return r == 0


@subroutine
def _merge(candidates: Array, recent: Array) -> None:
    for w in range(len(candidates)):
        for v in range(w):
            if _alike(recent, v, w):
                for k in range(candidates.shape[1]):
                    candidates[w if candidates[v, k] >= candidates[w, k] else v, k] = -np.inf


@inline
def _worse(values: Array, i: int, j: int) -> bool:
    return (values[i] < values[j]) | ((values[i] == values[j]) & (i > j))


@subroutine
def _sink(values: Array, heap: Array, place: int, entry: int) -> None:
    """Put `entry` at `place` or below it, in a heap of indices that has the worst value on top."""
    while 2 * place + 1 < len(heap):
        left, right = 2 * place + 1, min(2 * place + 2, len(heap) - 1)
        child = right if _worse(values, heap[right], heap[left]) else left
        if _worse(values, entry, heap[child]):
            break
        heap[place], place = heap[child], child
    heap[place] = entry


@subroutine
def _select(values: Array, best: Array) -> None:
    """Fill `best` with the indices of the largest values, in order."""
    for i in range(len(best) - 1, -1, -1):
        _sink(values, best, i, i)
    for i in range(len(best), len(values)):
        if values[i] > values[best[0]]:
            _sink(values, best, 0, i)
    for size in range(len(best) - 1, 0, -1):
        entry, best[size] = best[size], best[0]
        _sink(values, best[:size], 0, entry)


@kernel
def _keep_best(
    candidates: Array,
    flat: Array,
    recent: Array,
    merge: bool,
    parents: Array,
    later: Array,
    scores: Array,
) -> None:
    release_spinlock()
    count, beam, choices = candidates.shape
    for a in range(count):
        if merge:
            _merge(candidates[a], recent[a])
        _select(flat[a], parents[a])
        for w, best in enumerate(parents[a]):
            for r in range(1, recent.shape[2]):
                later[a, w, r - 1] = recent[a, best // choices, r]
            later[a, w, -1] = best % choices
            parents[a, w], scores[a, w] = a * beam + best // choices, flat[a, best]
    acquire_spinlock()


def keep_best(candidates: Array, recent: Array, merge: bool) -> tuple[Array, Array, Array]:
    shape = candidates.shape[:2]
    results = np.empty(shape, np.int64), np.empty_like(recent), np.empty(shape)
    _keep_best(candidates, candidates.reshape(len(candidates), -1), recent, merge, *results)
    return results
