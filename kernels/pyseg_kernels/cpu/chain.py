"""Linear chains of tags, one sequence at a time."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from .. import Array
from ..reference import chain as reference
from ..reference.chain import Chain
from ..reference.sequences import split_evenly
from ..threads import parallel_map, thread_count
from .access import load, store
from .jit import inline, kernel, subroutine
from .target import LANES
from .vector import maximum, widen

SAFE_MASS = 1e-200
WORTH_A_THREAD = 250_000  # pairs of tags


@inline
def _best(a: Array, b: Array) -> tuple[int, float]:
    """Where a + b is first at its largest, and that value."""
    best, top = 0, a[0] + b[0]
    for i in range(1, len(b)):
        value = a[i] + b[i]
        best, top = (i, value) if value > top else (best, top)
    return best, top


@kernel
def _viterbi(
    emissions: Array,
    lengths: Array,
    chain: Chain,
    wide: Array,
    alpha: Array,
    path: Array,
    scores: Array,
) -> None:
    """`emissions` and `alpha` are flat. A vector may then run on into the next row, and needs no mask."""
    tags, first = len(wide), 0
    for b, length in enumerate(lengths):
        for j in range(tags):
            alpha[j] = emissions[first * tags + j] + chain.start[j]
        for t in range(1, length):
            before = alpha[(t - 1) * tags :]
            for j in range(0, tags, LANES):
                top = load(wide, (0, j)) + before[0]
                for i in range(1, tags):
                    top = maximum(load(wide, (i, j)) + before[i], top)
                store(alpha, t * tags + j, top + widen(load(emissions, (first + t) * tags + j)))
        tag, scores[b] = _best(alpha[(length - 1) * tags :], chain.end)
        path[first + length - 1] = tag
        for t in range(length - 2, -1, -1):
            tag, _ = _best(alpha[t * tags :], chain.transitions[:, tag])
            path[first + t] = tag
        first += length


def viterbi(emissions: Array, lengths: Array, chain: Chain) -> tuple[Array, Array]:
    count, tags = emissions.shape
    wide = np.zeros((tags, tags + -tags % LANES))
    wide[:, :tags] = chain.transitions
    alpha = np.empty(lengths.max(initial=0) * tags + LANES)
    path, scores = np.empty(count, np.int64), np.empty(len(lengths))
    _viterbi(emissions.ravel(), lengths, chain, wide, alpha, path, scores)
    return path, scores


@subroutine
def _merge(alpha: Array, moves: Array, taken: Array, scores: Array, entries: Array) -> None:
    """The n best of alpha[i, rank] + moves[i], and where they are. Each row of alpha [K, n] is sorted."""
    tags, n = alpha.shape
    taken[:] = 0
    for rank in range(n):
        best, top = 0, -np.inf
        for i in range(tags):
            if alpha[i, taken[i]] + moves[i] > top:
                best, top = i, alpha[i, taken[i]] + moves[i]
        scores[rank], entries[rank] = top, best * n + taken[best]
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
    _, tags, n = alpha.shape
    first = 0
    for b, length in enumerate(lengths):
        for t in range(length):
            now = alpha[t % 2]
            for j in range(tags):
                if t:
                    _merge(alpha[1 - t % 2], chain.transitions[:, j], taken, now[j], back[t, j])
                else:
                    now[j, :], now[j, 0] = -np.inf, chain.start[j]
                for rank in range(n):
                    now[j, rank] += emissions[first + t, j]
        entries = back[0, 0]  # nothing comes before the first step, so its row is free
        _merge(alpha[(length - 1) % 2], chain.end, taken, scores[b], entries)
        for rank in range(n):
            entry = entries[rank]
            for t in range(length - 1, -1, -1):
                paths[first + t, rank] = entry // n
                entry = back[t, entry // n, entry % n]
        first += length


def nbest(emissions: Array, lengths: Array, chain: Chain, n: int) -> tuple[Array, Array]:
    count, tags = emissions.shape
    alpha, back = np.empty((2, tags, n)), np.empty((lengths.max(initial=0), tags, n), np.int64)
    paths, scores = np.empty((count, n), np.int64), np.empty((len(lengths), n))
    _nbest(emissions, lengths, chain, alpha, back, np.empty(tags, np.int64), paths, scores)
    return paths, scores


@subroutine
def _softmax(a: Array, b: Array, shares: Array) -> float:
    """shares = softmax(a + b), and the result is log Σ exp(a + b). What is forbidden costs no exp."""
    top, total = _best(a, b)[1], 0.0
    for i in range(len(b)):
        shares[i] = math.exp(a[i] + b[i] - top) if a[i] + b[i] > -np.inf else 0.0
        total += shares[i]
    if top == -np.inf:
        return top
    for i in range(len(b)):
        shares[i] /= total
    return top + math.log(total)


class _Factors(NamedTuple):
    """exp(transitions[i, j]) = into[j, i] exp(logs[j]), and room for two rows of probabilities."""

    into: Array
    logs: Array
    before: Array
    shares: Array


@inline
def _arrive(alpha: Array, total: float, j: int, chain: Chain, factors: _Factors) -> float:
    """`_softmax` of alpha and the transitions into j, given exp(alpha) = factors.before * exp(total).

    Products then stand in for all the exps, unless their sum is so small that some may have underflowed.
    """
    into, logs, before, shares = factors
    mass = 0.0
    for i in range(len(shares)):
        shares[i] = before[i] * into[j, i]
        mass += shares[i]
    if mass < SAFE_MASS:
        return _softmax(alpha, chain.transitions[:, j], shares)
    for i in range(len(shares)):
        shares[i] *= 1 / mass
    return total + logs[j] + math.log(mass)


@kernel
def _forward_backward(
    alpha: Array,
    lengths: Array,
    chain: Chain,
    backward: bool,
    factors: _Factors,
    results: tuple[Array, ...],
) -> None:
    """alpha holds the emissions at first, and the results hold zeros."""
    log_z, p, counts, zeros = results
    tags, first = len(counts), 0
    for j in range(tags):
        factors.logs[j] = _softmax(zeros, chain.transitions[:, j], factors.into[j])
    for b, length in enumerate(lengths):
        last = first + length - 1
        for j in range(tags):
            alpha[first, j] += chain.start[j]
        for t in range(first, last):
            total = _softmax(alpha[t], zeros, factors.before)
            for j in range(tags):
                alpha[t + 1, j] += _arrive(alpha[t], total, j, chain, factors)
        log_z[b] = _softmax(alpha[last], chain.end, p[last])
        for t in range(last - 1, first - 1 if backward else last, -1):
            total = _softmax(alpha[t], zeros, factors.before)
            for j in range(tags):
                _arrive(alpha[t], total, j, chain, factors)
                for i in range(tags):
                    pair = factors.shares[i] * p[t + 1, j]
                    p[t, i] += pair
                    counts[i, j] += pair
        first += length


def _sums(
    emissions: Array, lengths: Array, chain: Chain, backward: bool
) -> tuple[Array, Array, Array]:
    """The threads share the sequences of a large batch."""
    (count, tags), edges = emissions.shape, np.append(0, lengths.cumsum())
    parts = max(1, min(thread_count(), count * tags * tags // WORTH_A_THREAD))
    log_z, p = np.zeros(len(lengths)), np.zeros(emissions.shape)

    def run(own: slice) -> Array:
        rows, counts = slice(edges[own.start], edges[own.stop]), np.zeros((tags, tags))
        factors = _Factors(np.empty((tags, tags)), *np.empty((3, tags)))
        results = log_z[own], p[rows], counts, np.zeros(tags)
        _forward_backward(
            emissions[rows].astype(float, "C"), lengths[own], chain, backward, factors, results
        )
        return counts

    counts = parallel_map(run, split_evenly(lengths, 1 + count // parts))
    return log_z, p, sum(counts, np.zeros((tags, tags)))


def log_partition(emissions: Array, lengths: Array, chain: Chain) -> Array:
    return _sums(emissions, lengths, chain, False)[0]


def forward_backward(emissions: Array, lengths: Array, chain: Chain) -> tuple[Array, Array, Array]:
    return _sums(emissions, lengths, chain, True)


crf_loss = partial(reference.crf_loss, forward_backward=forward_backward)
