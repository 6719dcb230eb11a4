"""Beam search over any scorer, for a batch of sequences at once."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyseg_kernels import Array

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

SELECTION_COST = 50  # of finding a hypothesis by sorting, in sums of two scores


class Beams(NamedTuple):
    """What a scorer is asked about: W hypotheses, best first, for each of the A sequences still running."""

    step: int  # how many choices each has made
    sequences: Array  # [A], their places in the batch
    parents: Array  # [A, W], which of the last call's A × W hypotheses each extends; at step 0, its sequence
    recent: (
        Array  # [A, W, R], each one's last few choices, the latest last, and -1 before the first
    )
    scores: Array  # [A, W], with -inf in the places that are empty

    @property
    def choices(self) -> Array:
        """[A, W]: each one's last choice."""
        return self.recent[:, :, -1]


def _bonuses(sizes: ArrayLike | None, length_penalty: float, count: int) -> Array:
    added = np.ones(count) if sizes is None else as_scores("sizes", sizes)
    check_shape("sizes", added, "K", (count,))
    if not (np.isfinite(added).all() and np.isfinite(length_penalty)):
        raise PysegError("sizes and length_penalty must be finite")
    return length_penalty * added


def _trace_back(trail: list[Beams], count: int, beam: int) -> Array:
    """The paths [B, W, T], from the beams after each step."""
    paths, places = np.full((count, beam, len(trail)), -1), np.tile(np.arange(beam), (count, 1))
    for beams in reversed(trail):
        rows, here = np.arange(len(beams.sequences))[:, None], places[beams.sequences]
        paths[beams.sequences, :, beams.step - 1] = beams.choices[rows, here]
        places[beams.sequences] = beams.parents[rows, here] % beam
    return paths


def beam_search(
    scorer: Callable[[Beams], ArrayLike],
    lengths: ArrayLike,
    beam: int,
    *,
    length_penalty: float = 0.0,
    sizes: ArrayLike | None = None,
    stop: int | None = None,
    history: int = 0,
    backend: str = "auto",
) -> tuple[Array, Array]:
    """The W = `beam` best runs of lengths[b] choices found for each sequence: paths [B, W, T], scores [B, W].

        score(y) = Σ_t scorer's score of y_t + length_penalty * Len(y),        Len(y) = Σ_t sizes[y_t]

    so a positive length_penalty favours longer results. Each choice has size 1 unless `sizes` [K] is given.
    scorer(beams) returns [A, W, K], the score of each next choice; it keeps a state by `beams.parents`.
    The choice `stop` ends a hypothesis early. With `history`, hypotheses whose last so many choices
    agree are merged into the best of them, which keeps old doubts from filling the beam.

    Results come best first. Paths are padded with -1, and a place left empty scores -inf.
    """
    check_count("beam", beam)
    check_count("history", history, least=0)
    ends = as_lengths(lengths)
    ops = backend_for(backend, ends.sum() * beam * SELECTION_COST, ends.max(initial=0))
    scores = np.full((len(ends), beam), -np.inf)
    scores[:, 0] = 0
    everyone = np.arange(len(ends))
    recent = np.full((len(ends), beam, max(1, history)), -1)
    beams, trail = Beams(0, everyone, everyone[:, None].repeat(beam, 1), recent, scores.copy()), []
    bonuses, stops = cache(partial(_bonuses, sizes, length_penalty)), set(ends.tolist())
    for step in range(max(stops, default=0)):
        if step in stops:
            running = ends[beams.sequences] > step
            beams = Beams(step, *(field[running] for field in beams[1:]))
        candidates = _candidates(scorer, beams, bonuses, stop)
        beams = Beams(
            step + 1, beams.sequences, *ops.keep_best(candidates, beams.recent, history > 0)
        )
        scores[beams.sequences] = beams.scores
        trail.append(beams)
    check_possible(scores[:, 0])
    paths = _trace_back(trail, len(ends), beam)
    paths[scores == -np.inf] = -1
    if stop is not None:
        paths[:, :, 1:][paths[:, :, :-1] == stop] = -1
    return paths, scores


def _candidates(
    scorer: Callable[[Beams], ArrayLike],
    beams: Beams,
    bonuses: Callable[[int], Array],
    stop: int | None,
) -> Array:
    """[A, W, K]: the whole score of each hypothesis with each next choice."""
    found = as_scores("the scorer's result", scorer(beams))
    count = max(1, found.shape[-1]) if found.ndim else 1
    check_shape("the scorer's result", found, "A, W, K", (*beams.scores.shape, count))
    check_scores("the scorer's result", found)
    gains = np.add(found, bonuses(count), dtype=np.float64, order="C")
    if stop is not None:
        if stop not in range(count):
            raise PysegError(f"stop must be one of the choices 0 to {count - 1}, not {stop!r}")
        gains[beams.choices == stop] = np.where(np.arange(count) == stop, 0, -np.inf)
    gains += beams.scores[:, :, None]
    return gains
