"""One step of a beam search, a sequence at a time."""

import numpy as np

from .. import Array
from .jit import inline, kernel, subroutine
from .spinlock import acquire_spinlock, release_spinlock


@inline
def _alike(recent: Array, v: int, w: int) -> bool:
    """Whether two hypotheses agree on all their recent choices but the oldest."""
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
                    loser = w if candidates[v, k] >= candidates[w, k] else v
                    candidates[loser, k] = -np.inf


@inline
def _worse(values: Array, i: int, j: int) -> bool:
    return (values[i] < values[j]) | ((values[i] == values[j]) & (i > j))


@subroutine
def _sink(values: Array, heap: Array, place: int, entry: int) -> None:
    """Put `entry` at `place` or below it, in a heap of indices that has the worst value on top."""
    while 2 * place + 1 < len(heap):
        left = 2 * place + 1
        right = min(left + 1, len(heap) - 1)
        child = right if _worse(values, heap[right], heap[left]) else left
        if _worse(values, entry, heap[child]):
            break
        heap[place] = heap[child]
        place = child
    heap[place] = entry


@subroutine
def _select(values: Array, best: Array) -> None:
    """Fill `best` with the indices of the largest values, in order."""
    for i in range(len(best) - 1, -1, -1):  # a heap of the first few
        _sink(values, best, i, i)
    for i in range(len(best), len(values)):  # any better one replaces its worst
        if values[i] > values[best[0]]:
            _sink(values, best, 0, i)
    for size in range(len(best) - 1, 0, -1):  # heapsort
        entry = best[size]
        best[size] = best[0]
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
            parent, choice = divmod(best, choices)
            for r in range(1, recent.shape[2]):
                later[a, w, r - 1] = recent[a, parent, r]
            later[a, w, -1] = choice
            parents[a, w] = a * beam + parent
            scores[a, w] = flat[a, best]
    acquire_spinlock()


def keep_best(candidates: Array, recent: Array, merge: bool) -> tuple[Array, Array, Array]:
    count, beam, choices = candidates.shape
    flat = candidates.reshape(count, beam * choices)
    parents = np.empty((count, beam), np.int64)
    later = np.empty_like(recent)
    scores = np.empty((count, beam))
    _keep_best(candidates, flat, recent, merge, parents, later, scores)
    return parents, later, scores
