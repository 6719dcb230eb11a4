"""The best paths through linear chains of tags, one sequence at a time."""

import numpy as np

from .. import Array
from ..interface import Chain
from .access import load, store
from .jit import inline, kernel, subroutine
from .memory import zeros
from .product import whole_vectors
from .target import LANES
from .vector import maximum, widen


@inline
def best_sum(a: Array, b: Array) -> tuple[int, float]:
    """Where a + b is first at its largest, and that value."""
    best = 0
    top = a[0] + b[0]
    for i in range(1, len(b)):
        value = a[i] + b[i]
        best, top = (i, value) if value > top else (best, top)  # with no branch to mispredict
    return best, top


def padded_rows(matrix: Array) -> Array:
    """With zeros after each row, up to whole vectors."""
    padded = zeros((len(matrix), whole_vectors(matrix.shape[1])), np.float64)
    padded[:, : matrix.shape[1]] = matrix
    return padded


@kernel
def _viterbi(
    emissions: Array,
    lengths: Array,
    chain: Chain,
    padded_transitions: Array,
    alpha: Array,
    path: Array,
    scores: Array,
) -> None:
    """`emissions` and `alpha` are flat, so a vector may run on into the next row with no mask."""
    tags = len(padded_transitions)
    first = 0
    for b, length in enumerate(lengths):
        for j in range(tags):
            alpha[j] = emissions[first * tags + j] + chain.start[j]
        for t in range(1, length):
            before = alpha[(t - 1) * tags :]
            for j in range(0, tags, LANES):
                top = load(padded_transitions, (0, j)) + before[0]
                for i in range(1, tags):
                    top = maximum(load(padded_transitions, (i, j)) + before[i], top)
                store(alpha, t * tags + j, top + widen(load(emissions, (first + t) * tags + j)))

        tag, scores[b] = best_sum(alpha[(length - 1) * tags :], chain.end)
        path[first + length - 1] = tag
        for t in range(length - 2, -1, -1):
            tag, _ = best_sum(alpha[t * tags :], chain.transitions[:, tag])
            path[first + t] = tag
        first += length


def viterbi(emissions: Array, lengths: Array, chain: Chain) -> tuple[Array, Array]:
    count, tags = emissions.shape
    alpha = np.empty(lengths.max(initial=0) * tags + LANES)
    path = np.empty(count, np.int64)
    scores = np.empty(len(lengths))
    _viterbi(emissions.ravel(), lengths, chain, padded_rows(chain.transitions), alpha, path, scores)
    return path, scores


@subroutine
def _merge(alpha: Array, moves: Array, taken: Array, scores: Array, entries: Array) -> None:
    """The n best of alpha[i, rank] + moves[i], and their entries i * n + rank.

    Each row of alpha [K, n] is sorted, so this merges K lists. taken[i] counts list i's share.
    """
    tags, n = alpha.shape
    taken[:] = 0
    for rank in range(n):
        best = 0
        top = -np.inf
        for i in range(tags):
            value = alpha[i, taken[i]] + moves[i]
            if value > top:
                best = i
                top = value
        scores[rank] = top
        entries[rank] = best * n + taken[best]
        taken[best] += 1


@kernel
def _nbest(
    emissions: Array,
    lengths: Array,
    chain: Chain,
    alpha: Array,
    back: Array,
    taken: Array,
    paths: Array,
    scores: Array,
) -> None:
    """alpha [2, K, n] holds this step and the one before, by turns."""
    _, tags, n = alpha.shape
    first = 0
    for b, length in enumerate(lengths):
        for t in range(length):
            now = alpha[t % 2]
            before = alpha[1 - t % 2]
            for j in range(tags):
                if t == 0:
                    now[j, :] = -np.inf
                    now[j, 0] = chain.start[j]
                else:
                    _merge(before, chain.transitions[:, j], taken, now[j], back[t, j])
                for rank in range(n):
                    now[j, rank] += emissions[first + t, j]

        entries = back[0, 0]  # nothing comes before the first step, so its row is free
        _merge(alpha[(length - 1) % 2], chain.end, taken, scores[b], entries)
        for rank in range(n):
            entry = entries[rank]
            for t in range(length - 1, -1, -1):
                tag, place = divmod(entry, n)
                paths[first + t, rank] = tag
                entry = back[t, tag, place]
        first += length


def nbest(emissions: Array, lengths: Array, chain: Chain, n: int) -> tuple[Array, Array]:
    count, tags = emissions.shape
    alpha = np.empty((2, tags, n))
    back = np.empty((lengths.max(initial=0), tags, n), np.int64)
    taken = np.empty(tags, np.int64)
    paths = np.empty((count, n), np.int64)
    scores = np.empty((len(lengths), n))
    _nbest(emissions, lengths, chain, alpha, back, taken, paths, scores)
    return paths, scores
