"""Beam search over any scorer, for a batch of sequences at once.

Wang et al. (2016) decode their language model and their tagger so, with a length penalty.

Shapes: B sequences, of which A are still running; W hypotheses in a beam; K choices at each step;
T steps; R recent choices that a hypothesis remembers.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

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

SELECTION_COST = 50  # keeping a hypothesis takes about as long as this many additions


class Beams(NamedTuple):
    """What a scorer is asked about: W hypotheses, best first, for each running sequence."""

    step: int  # how many choices each hypothesis has made
    sequences: Array  # [A]: their places in the batch
    # [A, W]: which of the last call's A × W hypotheses each extends. At step 0, its sequence.
    parents: Array
    recent: Array  # [A, W, R]: each one's last choices, the latest last, and -1 before the first
    scores: Array  # [A, W], with -inf in the places that are empty

    @property
    def choices(self) -> Array:
        """[A, W]: each one's last choice."""
        return self.recent[:, :, -1]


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
    """The W = `beam` best paths of lengths[b] choices found: paths [B, W, T] and scores [B, W].

        score(y) = Σ_t (the scorer's score of y_t) + length_penalty * Σ_t sizes[y_t]

    So a positive length_penalty favours longer results. Without `sizes` [K], each choice's is 1.

    scorer(beams) returns [A, W, K], the score of each next choice. A scorer that has a state for
    each hypothesis reorders it by `beams.parents`. The choice `stop` ends a hypothesis early.
    Hypotheses whose last `history` choices agree are merged into the best of them, so that the
    beam does not fill with paths that differ only long ago. 0 merges none.

    Results come best first. Paths are padded with -1, and a place left empty scores -inf.
    """
    check_count("beam", beam)
    check_count("history", history, least=0)
    steps = as_lengths(lengths)  # [B]
    longest = int(steps.max(initial=0))
    ops = backend_for(backend, additions=steps.sum() * beam * SELECTION_COST, steps=longest)

    beams = _empty_hypotheses(len(steps), beam, history)
    final_scores = beams.scores.copy()  # [B, W]
    finishing_steps = set(steps.tolist())
    bonuses = None
    trail = []  # the beams after each step
    for step in range(longest):
        if step in finishing_steps:
            beams = _select(beams, steps[beams.sequences] > step)
        choice_scores = _ask(scorer, beams)  # [A, W, K]
        if bonuses is None or len(bonuses) != choice_scores.shape[2]:  # only the scorer knows K
            bonuses = _length_bonuses(sizes, length_penalty, choice_scores.shape[2])
        candidates = _candidates(beams, choice_scores, bonuses, stop)  # [A, W, K]
        parents, recent, scores = ops.keep_best(candidates, beams.recent, history > 0)
        beams = Beams(step + 1, beams.sequences, parents, recent, scores)
        final_scores[beams.sequences] = scores
        trail.append(beams)
    check_possible(final_scores[:, 0])

    paths = _trace_back(trail, len(steps), beam)
    paths[final_scores == -np.inf] = -1
    if stop is not None:
        after_stop = paths[:, :, :-1] == stop
        paths[:, :, 1:][after_stop] = -1
    return paths, final_scores


def _empty_hypotheses(count: int, beam: int, history: int) -> Beams:
    """Each of `count` sequences starts with one hypothesis, which has chosen nothing."""
    sequences = np.arange(count)
    scores = np.full((count, beam), -np.inf)
    scores[:, 0] = 0
    return Beams(
        step=0,
        sequences=sequences,
        parents=sequences[:, None].repeat(beam, 1),
        recent=np.full((count, beam, max(1, history)), -1),
        scores=scores,
    )


def _select(beams: Beams, running: Array) -> Beams:
    return Beams(
        step=beams.step,
        sequences=beams.sequences[running],
        parents=beams.parents[running],
        recent=beams.recent[running],
        scores=beams.scores[running],
    )


def _ask(scorer: Callable[[Beams], ArrayLike], beams: Beams) -> Array:
    """The scorer's result [A, W, K], checked."""
    name = "the scorer's result"
    scores = as_scores(name, scorer(beams))
    choices = max(1, scores.shape[-1]) if scores.ndim else 1
    check_shape(name, scores, "A, W, K", (*beams.scores.shape, choices))
    check_scores(name, scores)
    return scores


def _length_bonuses(sizes: ArrayLike | None, length_penalty: float, choices: int) -> Array:
    """[K]: what the length penalty adds to the score of each choice."""
    choice_sizes = np.ones(choices) if sizes is None else as_scores("sizes", sizes)
    check_shape("sizes", choice_sizes, "K", (choices,))
    if not (np.isfinite(choice_sizes).all() and np.isfinite(length_penalty)):
        raise PysegError("sizes and length_penalty must be finite")
    return length_penalty * choice_sizes


def _candidates(beams: Beams, choice_scores: Array, bonuses: Array, stop: int | None) -> Array:
    """[A, W, K]: the whole score of each hypothesis with each next choice."""
    candidates = np.add(choice_scores, bonuses, dtype=np.float64, order="C")
    if stop is not None:
        choices = len(bonuses)
        if stop not in range(choices):
            raise PysegError(f"stop must be one of the choices 0 to {choices - 1}, not {stop!r}")
        # A hypothesis that has stopped can only choose `stop` again, which leaves its score alone.
        candidates[beams.choices == stop] = np.where(np.arange(choices) == stop, 0, -np.inf)
    candidates += beams.scores[:, :, None]
    return candidates


def _trace_back(trail: list[Beams], count: int, beam: int) -> Array:
    """The paths [B, W, T], by following each final hypothesis's parents back to the start."""
    paths = np.full((count, beam, len(trail)), -1)
    places = np.tile(np.arange(beam), (count, 1))  # [B, W]: where in its beam each path has got to
    for beams in reversed(trail):
        rows = np.arange(len(beams.sequences))[:, None]  # [A, 1]
        columns = places[beams.sequences]  # [A, W]
        paths[beams.sequences, :, beams.step - 1] = beams.choices[rows, columns]
        places[beams.sequences] = beams.parents[rows, columns] % beam
    return paths
