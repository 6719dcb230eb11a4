"""Exact decoding of linear chains, on padded batches. A path y of tags scores

    start[y_0] + Σ_t emissions[t, y_t] + Σ_t transitions[y_(t-1), y_t] + end[y_last]

emissions are [B, T, K], or [T, K] for one sequence, whose results then have no B either. transitions are
[K, K], start and end [K], and lengths [B]. -inf forbids anything, and what lies past a length is ignored.
Sums are taken in float64. The recursions are in `pyseg_kernels.reference.chain`.
"""

import numpy as np
from numpy.typing import ArrayLike

from pyseg_kernels import Array
from pyseg_kernels.reference.chain import Chain

from ..errors import PysegError
from .checks import (
    as_lengths,
    as_scores,
    backend_for,
    check_count,
    check_possible,
    check_scores,
    check_shape,
)


def _term(name: str, values: ArrayLike, letters: str, shape: tuple[int, ...]) -> Array:
    scores = as_scores(name, values)
    check_shape(name, scores, letters, shape)
    check_scores(name, scores)
    return np.array(scores, np.float64, order="C")


class _Batch:
    """Checked arguments, with the sequences laid end to end for the kernels; and the way back to padding."""

    def __init__(
        self,
        emissions: ArrayLike,
        transitions: ArrayLike,
        start: ArrayLike | None,
        end: ArrayLike | None,
        lengths: ArrayLike | None,
        backend: str,
    ) -> None:
        scores = as_scores("emissions", emissions)
        if scores.ndim not in (2, 3) or not scores.shape[-1]:
            raise PysegError(
                f"emissions must have the shape [B, T, K] or [T, K], K > 0, not {scores.shape}"
            )
        self.batched = scores.ndim == 3
        scores = scores if self.batched else scores[None]
        count, longest, tags = scores.shape
        sizes = np.full(count, longest) if lengths is None else as_lengths(lengths)
        check_shape("lengths", sizes, "B", (count,))
        if sizes.max(initial=0) > longest:
            raise PysegError(f"lengths must be at most T = {longest}, not {sizes.max()}")
        self.shape, self.filled = (count, longest), sizes > 0
        self.inside = None if (sizes == longest).all() else np.arange(longest) < sizes[:, None]
        rows = np.ascontiguousarray(
            scores.reshape(-1, tags) if self.inside is None else scores[self.inside]
        )
        check_scores("emissions", rows)
        chain = Chain(
            _term("transitions", transitions, "K, K", (tags, tags)),
            np.zeros(tags) if start is None else _term("start", start, "K", (tags,)),
            np.zeros(tags) if end is None else _term("end", end, "K", (tags,)),
        )
        self.arguments = rows, sizes[self.filled], chain
        self.ops = backend_for(backend, len(rows) * tags * tags, longest)

    def pad(self, rows: Array, padding: int) -> Array:
        """[N, ...] -> [B, T, ...]"""
        if self.inside is None:
            return rows.reshape(*self.shape, *rows.shape[1:])
        padded = np.full((*self.shape, *rows.shape[1:]), padding, rows.dtype)
        padded[self.inside] = rows
        return padded

    def scores(self, found: Array) -> Array:
        """[B, n], from the kernels' [B] or [B, n]. An empty sequence has one path, which scores 0."""
        found = found[:, None] if found.ndim == 1 else found
        scores = np.full((len(self.filled), found.shape[1]), -np.inf)
        scores[:, 0] = 0
        scores[self.filled] = found
        check_possible(scores[:, 0])
        return scores

    def result(self, array: Array) -> Array:
        return array if self.batched else array[0]


def viterbi(
    emissions: ArrayLike,
    transitions: ArrayLike,
    *,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    backend: str = "auto",
) -> tuple[Array, Array]:
    """The best paths [B, T], padded with -1, and their scores [B]. Ties go to the lower tag."""
    batch = _Batch(emissions, transitions, start, end, lengths, backend)
    path, scores = batch.ops.viterbi(*batch.arguments)
    return batch.result(batch.pad(path, -1)), batch.result(batch.scores(scores)[:, 0])


def nbest(
    emissions: ArrayLike,
    transitions: ArrayLike,
    n: int,
    *,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    backend: str = "auto",
) -> tuple[Array, Array]:
    """The n best paths [B, n, T] and their scores [B, n]. The first is `viterbi`'s, whatever n is.

    Where a sequence has fewer than n paths, the rest are all -1 and score -inf.
    """
    check_count("n", n)
    batch = _Batch(emissions, transitions, start, end, lengths, backend)
    paths, found = batch.ops.nbest(*batch.arguments, int(n))
    scores = batch.scores(found)
    paths = np.where(scores[:, :, None] > -np.inf, batch.pad(paths, -1).swapaxes(1, 2), -1)
    return batch.result(paths), batch.result(scores)


def log_partition(
    emissions: ArrayLike,
    transitions: ArrayLike,
    *,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    backend: str = "auto",
) -> Array:
    """[B]: log Z = log Σ exp(score) over every path. A path's log-probability is its score - log Z."""
    batch = _Batch(emissions, transitions, start, end, lengths, backend)
    return batch.result(batch.scores(batch.ops.log_partition(*batch.arguments))[:, 0])


def marginals(
    emissions: ArrayLike,
    transitions: ArrayLike,
    *,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    backend: str = "auto",
) -> Array:
    """[B, T, K]: the probability of each tag at each position, and 0 past a sequence's length."""
    batch = _Batch(emissions, transitions, start, end, lengths, backend)
    log_z, p, _ = batch.ops.forward_backward(*batch.arguments)
    batch.scores(log_z)  # refuses an impossible sequence
    return batch.result(batch.pad(p, 0))
