"""Linear chains of tags. Over emissions [N, K], a sequence's path y scores

    start[y_0] + Σ_t emissions[t, y_t] + Σ_t transitions[y_(t-1), y_t] + end[y_last]

and -inf forbids anything. Viterbi's algorithm (1967) and the normaliser of a conditional random
field (Lafferty et al., 2001) are one recursion, under max and under log Σ exp. Sums are taken in
doubles, and ties go to the lower tag. Every length is at least 1.
"""

from collections.abc import Callable

import numpy as np

from .. import Array
from ..interface import Chain
from .sequences import last_rows, positions, steps


def log_sum_exp(x: Array, axis: int) -> Array:
    lowest = np.finfo(x.dtype).min  # where all is -inf, x - top would otherwise be NaN
    top = np.maximum(x.max(axis, keepdims=True), lowest)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(x - top).sum(axis)) + top.squeeze(axis)


def _forward(
    emissions: Array, lengths: Array, chain: Chain, reduce: Callable[[Array, int], Array]
) -> Array:
    """alpha[t, j] = emissions[t, j] + reduce over i of (alpha[t - 1, i] + transitions[i, j])"""
    alpha = emissions.astype(np.float64)
    for t, (_, rows) in enumerate(steps(lengths)):
        if t == 0:
            alpha[rows] += chain.start
        else:
            ways = alpha[rows - 1, :, None] + chain.transitions  # [B, from, to]
            alpha[rows] += reduce(ways, 1)
    return alpha


def viterbi(emissions: Array, lengths: Array, chain: Chain) -> tuple[Array, Array]:
    """The best paths [N] and their scores [B].

    The way back finds each maximum again, so no back pointers are stored.
    """
    alpha = _forward(emissions, lengths, chain, np.max)
    last = last_rows(lengths)
    final = alpha[last] + chain.end
    path = np.empty(len(emissions), np.int64)
    path[last] = final.argmax(1)
    for _, rows in steps(lengths, reverse=True)[1:]:
        path[rows] = (alpha[rows] + chain.transitions.T[path[rows + 1]]).argmax(1)
    return path, final.max(1)


def nbest(emissions: Array, lengths: Array, chain: Chain, n: int) -> tuple[Array, Array]:
    """The n best paths [N, n] and their scores [B, n]: Viterbi, keeping n ways into each tag."""

    def best(scores: Array) -> tuple[Array, Array]:
        order = np.argsort(-scores, axis=-1, kind="stable")[..., :n]
        return np.take_along_axis(scores, order, -1), order

    count, tags = emissions.shape
    alpha = np.full((len(lengths), tags, n), -np.inf)
    back = np.zeros((count, tags, n), np.int64)  # each way's entry before: its tag * n + its rank
    alpha[:, :, 0] = chain.start
    for t, (b, rows) in enumerate(steps(lengths)):
        if t:
            ways = alpha[b, None] + chain.transitions.T[:, :, None]  # [B, to, from, n]
            alpha[b], back[rows] = best(ways.reshape(len(b), tags, -1))
        alpha[b] += emissions[rows, :, None]
    scores, entries = best((alpha + chain.end[:, None]).reshape(len(lengths), tags * n))
    paths = np.empty((count, n), np.int64)
    for b, rows in steps(lengths, reverse=True):
        paths[rows], ranks = np.divmod(entries[b], n)
        entries[b] = back[rows[:, None], paths[rows], ranks]
    return paths, scores


def log_partition(emissions: Array, lengths: Array, chain: Chain) -> Array:
    """[B]: log Z, where Z sums exp(score) over every path."""
    alpha = _forward(emissions, lengths, chain, log_sum_exp)
    return log_sum_exp(alpha[last_rows(lengths)] + chain.end, 1)


def _shares(x: Array) -> Array:
    """A softmax over axis 1 that gives zeros where everything is forbidden."""
    limits = np.finfo(x.dtype)
    top = np.maximum(x.max(1, keepdims=True), limits.min)
    odds = np.exp(x - top)
    return odds / np.maximum(odds.sum(1, keepdims=True), limits.tiny)


def centre(emissions: Array) -> tuple[Array, Array]:
    """The emissions less each position's best, in doubles, and those bests [N].

    No probability changes, but a position at -1e30 no longer rounds away all that comes after it.
    """
    best = np.nan_to_num(emissions.max(1).astype(np.float64), neginf=0)
    return emissions - best[:, None], best


def forward_backward(emissions: Array, lengths: Array, chain: Chain) -> tuple[Array, Array, Array]:
    """log Z [B], each tag's probability [N, K], and each transition's expected count [K, K].

    The last two are the gradients of Σ log Z by the emissions and by the transitions. Given tag j
    at t + 1, the tag before it has the probabilities softmax(alpha[t] + transitions[:, j]).
    """
    centred, best = centre(emissions)
    alpha = _forward(centred, lengths, chain, log_sum_exp)
    last = last_rows(lengths)
    p = np.empty_like(alpha)
    counts = np.zeros_like(chain.transitions)
    p[last] = _shares(alpha[last] + chain.end)
    for _, rows in steps(lengths, reverse=True)[1:]:
        given_next = _shares(alpha[rows, :, None] + chain.transitions)  # [B, from, to]
        pairs = given_next * p[rows + 1, None]
        p[rows] = pairs.sum(2)
        counts += pairs.sum(0)
    taken_out = np.add.reduceat(best, lengths.cumsum() - lengths)
    return log_sum_exp(alpha[last] + chain.end, 1) + taken_out, p, counts


def crf_loss(
    emissions: Array,
    lengths: Array,
    tags: Array,
    transitions: Array,
    allowed: Array,
    weight: float,
    dtransitions: Array,
    forward_backward: Callable[
        [Array, Array, Chain], tuple[Array, Array, Array]
    ] = forward_backward,
) -> tuple[float, Array]:
    """loss = weight Σ (log Z - score(tags)), and its gradient for emissions [N, K].

    A score is linear in what it sums, so each gradient is an expected count less the count in
    `tags` [N]. Only the transitions that are `allowed` [K, K] exist, and any tag may start or end a
    sequence. Another back end can pass its own `forward_backward`.
    """
    chain = Chain.over(transitions, allowed)
    log_z, p, counts = forward_backward(emissions, lengths, chain)
    rows = np.arange(len(tags))
    later = np.flatnonzero(positions(lengths))  # every row but a sequence's first
    moves = tags[later - 1], tags[later]
    p[rows, tags] -= 1
    np.subtract.at(counts, moves, 1)
    dtransitions += weight * counts
    score = emissions[rows, tags].sum(dtype=np.float64) + chain.transitions[moves].sum()
    return weight * float(log_z.sum() - score), (weight * p).astype(emissions.dtype)
