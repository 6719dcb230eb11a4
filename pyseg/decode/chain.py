"""Exact decoding of linear chains, such as a CRF's (Lafferty et al. 2001), on padded batches.

A path y of tags scores

    start[y_0] + Σ_t emissions[t, y_t] + Σ_t transitions[y_(t-1), y_t] + end[y_last]

emissions are [B, T, K], or [T, K] for one sequence, whose results then have no B either.
transitions are [K, K], start and end are [K], and lengths are [B]. A score of -inf forbids a tag
or a transition. What lies past a sequence's length is ignored. Sums are taken in float64.

This file checks and pads. The recursions are in `pyseg_kernels.reference.chain`.
"""

import numpy as np
from numpy.typing import ArrayLike

from pyseg_kernels.reference.chain import Chain

from ..arrays import Array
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


def _checked(name: str, values: ArrayLike, letters: str, shape: tuple[int, ...]) -> Array:
    scores = as_scores(name, values)
    check_shape(name, scores, letters, shape)
    check_scores(name, scores)
    return np.array(scores, np.float64, order="C")


class _Batch:
    """Checked arguments, as the kernels take them: the sequences end to end, with no padding."""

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
        if not self.batched:
            scores = scores[None]  # [T, K] -> [1, T, K]
        count, longest, tags = scores.shape
        self.shape = (count, longest)

        sizes = np.full(count, longest) if lengths is None else as_lengths(lengths)
        check_shape("lengths", sizes, "B", (count,))
        if sizes.max(initial=0) > longest:
            raise PysegError(f"lengths must be at most T = {longest}, not {sizes.max()}")
        self.not_empty = sizes > 0  # [B]: the kernels get only these sequences
        self.lengths = sizes[self.not_empty]

        self.mask: Array | None = None  # [B, T]: false at the padding, if there is any
        if (sizes == longest).all():
            rows = scores.reshape(-1, tags)
        else:
            self.mask = np.arange(longest) < sizes[:, None]
            rows = scores[self.mask]
        self.emissions = np.ascontiguousarray(rows)  # [N, K]
        check_scores("emissions", self.emissions)

        self.chain = Chain(
            _checked("transitions", transitions, "K, K", (tags, tags)),
            np.zeros(tags) if start is None else _checked("start", start, "K", (tags,)),
            np.zeros(tags) if end is None else _checked("end", end, "K", (tags,)),
        )
        self.ops = backend_for(backend, additions=len(rows) * tags * tags, steps=longest)

    def pad(self, rows: Array, padding: int) -> Array:
        """[N, ...] -> [B, T, ...]"""
        shape = (*self.shape, *rows.shape[1:])
        if self.mask is None:
            return rows.reshape(shape)
        padded = np.full(shape, padding, rows.dtype)
        padded[self.mask] = rows
        return padded

    def all_scores(self, found: Array) -> Array:
        """[B, n], from the scores of the sequences that are not empty. Refuses an impossible one.

        An empty sequence has one path, which scores 0.
        """
        scores = np.full((len(self.not_empty), found.shape[1]), -np.inf)
        scores[:, 0] = 0
        scores[self.not_empty] = found
        check_possible(scores[:, 0])
        return scores

    def result(self, array: Array) -> Array:
        """Without the axis B, if the emissions had none."""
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
    tags, found = batch.ops.viterbi(batch.emissions, batch.lengths, batch.chain)
    paths = batch.pad(tags, -1)  # [N] -> [B, T]
    scores = batch.all_scores(found[:, None])[:, 0]
    return batch.result(paths), batch.result(scores)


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
    tags, found = batch.ops.nbest(batch.emissions, batch.lengths, batch.chain, int(n))
    scores = batch.all_scores(found)
    paths = batch.pad(tags, -1).swapaxes(1, 2)  # [N, n] -> [B, T, n] -> [B, n, T]
    paths = np.where(scores[:, :, None] > -np.inf, paths, -1)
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
    """[B]: log Z = log Σ exp(score) over every path, so that log P(path) = score - log Z."""
    batch = _Batch(emissions, transitions, start, end, lengths, backend)
    log_z = batch.ops.log_partition(batch.emissions, batch.lengths, batch.chain)
    return batch.result(batch.all_scores(log_z[:, None])[:, 0])


def marginals(
    emissions: ArrayLike,
    transitions: ArrayLike,
    *,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    backend: str = "auto",
) -> Array:
    """[B, T, K]: the probability of each tag at each position, and 0 in the padding."""
    batch = _Batch(emissions, transitions, start, end, lengths, backend)
    log_z, p, _ = batch.ops.forward_backward(batch.emissions, batch.lengths, batch.chain)
    batch.all_scores(log_z[:, None])  # only to refuse an impossible sequence
    return batch.result(batch.pad(p, 0))
