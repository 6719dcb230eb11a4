"""The forward-backward algorithm, on probabilities that are rescaled each step (Rabiner, 1989).

With M = exp(transitions) and e = exp(emissions), a step needs no exp and no log:

    alpha[t] = e[t] * (alpha[t - 1] M) / mass[t - 1]        mass[t] = Σ alpha[t]
    beta[t - 1] = M (e[t] * beta[t]) / mass[t - 1]          p[t] = alpha[t] * beta[t]

and log Z is the sum of the logs of the masses. That is exact unless something underflows. So every
number must be zero or of moderate size, and a sequence where one is not goes to log_space.py.
"""

import math
from typing import NamedTuple

import numpy as np

from .. import Array
from ..interface import Chain
from ..reference import chain as reference
from ..reference.sequences import split_evenly
from ..threads import parallel_map, thread_count
from . import log_space
from .access import load, store
from .dot import zeros_for
from .jit import inline, kernel, subroutine
from .memory import empty, zeros
from .product import whole_vectors
from .target import LANES
from .vector import Vector, fma
from .viterbi import padded_rows

LARGEST_SCORE = 115.0  # in magnitude, so that its exp is between 1e-50 and 1e50
SMALLEST_ALPHA = 1e-120  # whose product with two such exps, over a mass, is still a normal double
WORTH_A_THREAD = 1_000_000  # pairs of tags

_SQUARINGS = 10
_TAYLOR = tuple(1 / math.factorial(power) for power in range(9, -1, -1))


class _Factors(NamedTuple):
    """The exps of a chain's scores."""

    moves: Array  # M, with rows of whole vectors
    moves_transposed: Array
    start: Array
    end: Array


class _Scratch(NamedTuple):
    """e and alpha are flat, so a vector may run on into the next row with no mask."""

    e: Array
    alpha: Array
    inverse_mass: Array  # [T]
    beta: Array  # of one step, in whole vectors
    onward: Array  # [T, K], likewise: e * beta / mass


@inline
def _exp(x: float) -> float:
    """e^x = (e^(x / 1024))^1024, to 1e-12. Unlike the library's, it can be vectorised."""
    small = x * 0.5**_SQUARINGS
    y = _TAYLOR[0]
    for coefficient in _TAYLOR[1:]:
        y = y * small + coefficient
    for _ in range(_SQUARINGS):
        y *= y
    return y


@subroutine
def _exponentiate(scores: Array, e: Array) -> bool:
    """e = exp(scores), and whether every score is moderate or -inf."""
    extreme = 0
    for n in range(len(scores)):
        score = np.float64(scores[n])
        moderate = abs(score) <= LARGEST_SCORE
        e[n] = _exp(score) if moderate else 0.0
        extreme += (not moderate) & (score != -np.inf)
    return extreme == 0


@inline
def _times(row: Array, matrix: Array, j: int) -> Vector:
    """A vector of row @ matrix, from column j on. Two running sums halve the wait for each."""
    even = odd = zeros_for(matrix)
    for i in range(0, len(matrix) - 1, 2):
        even = fma(load(matrix, (i, j)), row[i], even)
        odd = fma(load(matrix, (i + 1, j)), row[i + 1], odd)
    if len(matrix) % 2:
        last = len(matrix) - 1
        even = fma(load(matrix, (last, j)), row[last], even)
    return even + odd


@subroutine
def _forward(length: int, factors: _Factors, scratch: _Scratch) -> float:
    """Fills alpha, and returns log Z. That is NaN if the numbers left their safe range."""
    tags = len(factors.start)
    e = scratch.e
    alpha = scratch.alpha
    for j in range(tags):
        alpha[j] = e[j] * factors.start[j]
    log_z = 0.0
    masses = 1.0  # the product of those whose logs are not yet in log_z
    for t in range(1, length):
        before = alpha[(t - 1) * tags : t * tags]
        mass = 0.0
        for i in range(tags):
            mass += before[i]
        for j in range(0, tags, LANES):
            sums = _times(before, factors.moves, j)
            store(alpha, t * tags + j, sums * (load(e, t * tags + j) * (1 / mass)))
        scratch.inverse_mass[t - 1] = 1 / mass
        masses *= mass
        if not 1e-100 < masses < 1e100:
            log_z += math.log(masses)
            masses = 1.0

    unsafe = 0
    for n in range(length * tags):
        unsafe += (alpha[n] != 0) & (not alpha[n] >= SMALLEST_ALPHA)
    mass = 0.0
    for j in range(tags):
        mass += alpha[(length - 1) * tags + j] * factors.end[j]
    scratch.inverse_mass[length - 1] = 1 / mass
    if unsafe or not mass > 0:
        return np.nan
    return log_z + math.log(masses) + math.log(mass)


@subroutine
def _backward(factors: _Factors, scratch: _Scratch, p: Array, pair_sums: Array) -> None:
    """Fills p [T, K], and adds to pair_sums [K, K] what becomes the expected counts, times M."""
    length, tags = p.shape
    e, alpha, inverse_mass, beta, onward = scratch
    for n in range(length * tags):
        # No path goes on from a tag that none reaches. Its beta could otherwise grow without bound.
        e[n] = e[n] if alpha[n] > 0 else 0.0
    for j in range(tags):
        beta[j] = factors.end[j] * inverse_mass[length - 1]
    for t in range(length - 1, 0, -1):
        for j in range(0, tags, LANES):
            store(p, (t, j), load(alpha, t * tags + j) * load(beta, j))
            store(onward, (t, j), load(beta, j) * (load(e, t * tags + j) * inverse_mass[t - 1]))
        for j in range(0, tags, LANES):
            store(beta, j, _times(onward[t], factors.moves_transposed, j))
    for j in range(tags):
        p[0, j] = alpha[j] * beta[j]
    for i in range(tags):
        for j in range(0, tags, LANES):
            sums = load(pair_sums, (i, j))
            for t in range(1, length):
                sums = fma(load(onward, (t, j)), alpha[(t - 1) * tags + i], sums)
            store(pair_sums, (i, j), sums)


@kernel
def _forward_backward(
    emissions: Array,
    lengths: Array,
    factors: _Factors,
    scratch: _Scratch,
    log_z: Array,
    p: Array | None,
    pair_sums: Array,
) -> None:
    """`emissions` is flat. A sequence that cannot be taken here keeps the NaN in its log_z."""
    tags = len(factors.start)
    first = 0
    for b, length in enumerate(lengths):
        if _exponentiate(emissions[first * tags : (first + length) * tags], scratch.e):
            log_z[b] = _forward(length, factors, scratch)
        if p is not None and not math.isnan(log_z[b]):
            _backward(factors, scratch, p[first : first + length], pair_sums)
        first += length


def _is_moderate(scores: Array) -> bool:
    return bool(((np.abs(scores) <= LARGEST_SCORE) | (scores == -np.inf)).all())


def _on_one_thread(
    emissions: Array, lengths: Array, chain: Chain, log_z: Array, p: Array | None
) -> Array:
    """Fills log_z, which holds NaN at first, and any p. Returns the expected counts."""
    tags = emissions.shape[1]
    counts = np.zeros((tags, tags))
    if _is_moderate(np.concatenate([chain.transitions.ravel(), chain.start, chain.end])):
        moves = np.exp(chain.transitions)
        factors = _Factors(
            padded_rows(moves), padded_rows(moves.T), np.exp(chain.start), np.exp(chain.end)
        )
        longest = int(lengths.max())
        scratch = _Scratch(
            e=zeros((longest * tags + LANES,), np.float64),
            alpha=zeros((longest * tags + LANES,), np.float64),
            inverse_mass=np.empty(longest),
            beta=zeros((whole_vectors(tags),), np.float64),
            onward=empty((longest, whole_vectors(tags)), np.float64),
        )
        pair_sums = padded_rows(counts)
        _forward_backward(emissions.ravel(), lengths, factors, scratch, log_z, p, pair_sums)
        counts = moves * pair_sums[:, :tags]

    stops = lengths.cumsum()
    for b in np.flatnonzero(np.isnan(log_z)):
        rows = slice(stops[b] - lengths[b], stops[b])
        centred, best = reference.centre(emissions[rows])
        log_z[b], own_p = log_space.one_sequence(centred, chain, p is not None, counts)
        log_z[b] += best.sum()
        if p is not None:
            p[rows] = own_p
    return counts


def _on_all_threads(
    emissions: Array, lengths: Array, chain: Chain, p: Array | None
) -> tuple[Array, Array]:
    """log Z, and the expected counts if there is a `p` to fill. Threads share a large batch."""
    count, tags = emissions.shape
    edges = np.append(0, lengths.cumsum())
    threads = max(1, min(thread_count(), count * tags * tags // WORTH_A_THREAD))
    log_z = np.full(len(lengths), np.nan)

    def take(sequences: slice) -> Array:
        rows = slice(edges[sequences.start], edges[sequences.stop])
        own_p = None if p is None else p[rows]
        return _on_one_thread(emissions[rows], lengths[sequences], chain, log_z[sequences], own_p)

    if threads == 1 and count:
        return log_z, take(slice(0, len(lengths)))
    counts = parallel_map(take, split_evenly(lengths, 1 + count // threads))
    return log_z, sum(counts, np.zeros((tags, tags)))


def log_partition(emissions: Array, lengths: Array, chain: Chain) -> Array:
    log_z, _ = _on_all_threads(emissions, lengths, chain, p=None)
    return log_z


def forward_backward(emissions: Array, lengths: Array, chain: Chain) -> tuple[Array, Array, Array]:
    p = empty(emissions.shape, np.float64)
    log_z, counts = _on_all_threads(emissions, lengths, chain, p)
    return log_z, p, counts


def crf_loss(
    emissions: Array,
    lengths: Array,
    tags: Array,
    transitions: Array,
    allowed: Array,
    weight: float,
    dtransitions: Array,
) -> tuple[float, Array]:
    return reference.crf_loss(
        emissions, lengths, tags, transitions, allowed, weight, dtransitions, forward_backward
    )
