"""The forward-backward algorithm on logarithms, which is right for scores of any size.

forward_backward.py is several times faster, and leaves to this file the sequences it cannot take.
"""

import math
from typing import NamedTuple

import numpy as np

from .. import Array
from ..interface import Chain
from .jit import inline, kernel, subroutine
from .viterbi import best_sum

SAFE_MASS = 1e-200  # beside a sum this large, terms that underflowed do not matter


class _Scratch(NamedTuple):
    """exp(transitions[i, j]) = into[j, i] exp(logs[j]); and three rows [K]."""

    into: Array
    logs: Array
    before: Array  # the probabilities of the tag before
    shares: Array  # the same, given the next tag
    zeros: Array


@subroutine
def _softmax(a: Array, b: Array, shares: Array) -> float:
    """shares = softmax(a + b), and the result is log Σ exp(a + b)."""
    _, top = best_sum(a, b)
    total = 0.0
    for i in range(len(b)):
        shares[i] = math.exp(a[i] + b[i] - top) if a[i] + b[i] > -np.inf else 0.0
        total += shares[i]
    if top == -np.inf:
        return top
    for i in range(len(b)):
        shares[i] /= total
    return top + math.log(total)


@inline
def _arrive(alpha: Array, log_total: float, j: int, chain: Chain, scratch: _Scratch) -> float:
    """`_softmax` of alpha and the transitions into j, given exp(alpha) = before * exp(log_total).

    Products then stand in for all the exps, unless their sum is too small to trust.
    """
    shares = scratch.shares
    mass = 0.0
    for i in range(len(shares)):
        shares[i] = scratch.before[i] * scratch.into[j, i]
        mass += shares[i]
    if mass < SAFE_MASS:
        return _softmax(alpha, chain.transitions[:, j], shares)
    for i in range(len(shares)):
        shares[i] *= 1 / mass
    return log_total + scratch.logs[j] + math.log(mass)


@kernel
def _forward_backward(
    alpha: Array, chain: Chain, backward: bool, scratch: _Scratch, p: Array, counts: Array
) -> float:
    """alpha holds the emissions at first, and p holds zeros."""
    length, tags = alpha.shape
    for j in range(tags):
        scratch.logs[j] = _softmax(scratch.zeros, chain.transitions[:, j], scratch.into[j])
        alpha[0, j] += chain.start[j]
    for t in range(length - 1):
        log_total = _softmax(alpha[t], scratch.zeros, scratch.before)
        for j in range(tags):
            alpha[t + 1, j] += _arrive(alpha[t], log_total, j, chain, scratch)
    log_z = _softmax(alpha[length - 1], chain.end, p[length - 1])
    if backward:
        for t in range(length - 2, -1, -1):
            log_total = _softmax(alpha[t], scratch.zeros, scratch.before)
            for j in range(tags):
                _arrive(alpha[t], log_total, j, chain, scratch)
                for i in range(tags):
                    pair = scratch.shares[i] * p[t + 1, j]
                    p[t, i] += pair
                    counts[i, j] += pair
    return log_z


def one_sequence(
    emissions: Array, chain: Chain, backward: bool, counts: Array
) -> tuple[float, Array]:
    """log Z; and with `backward`, each tag's probability. Expected counts are added to `counts`."""
    tags = len(counts)
    scratch = _Scratch(np.empty((tags, tags)), *np.zeros((4, tags)))
    p = np.zeros(emissions.shape)
    alpha = emissions.astype(np.float64, order="C")
    return _forward_backward(alpha, chain, backward, scratch, p, counts), p
