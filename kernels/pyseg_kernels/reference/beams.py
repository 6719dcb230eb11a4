"""One step of a beam search, over A sequences with W hypotheses each and K choices."""

import numpy as np

from .. import Array


def _merge(candidates: Array, recent: Array) -> None:
    """Of candidates whose last R choices would agree, set all but the best to -inf."""
    # A new choice pushes out the oldest one, so hypotheses need agree only on the others.
    # Those go first, as [R - 1, A, W], because NumPy is slow along a short last axis.
    kept = np.ascontiguousarray(recent.transpose(2, 0, 1)[1:])
    alike = (kept[..., None] == kept[:, :, None]).all(0)  # [A, W, W]
    rivals = np.where(alike[:, :, None], candidates.mT[:, None], -np.inf)  # [A, W, K, W]
    hypotheses = np.arange(candidates.shape[1])[:, None]
    candidates[rivals.argmax(3) != hypotheses] = -np.inf


def keep_best(candidates: Array, recent: Array, merge: bool) -> tuple[Array, Array, Array]:
    """The W best of each sequence's candidates [A, W, K], best first. Ties go to the earlier.

    recent [A, W, R] are each hypothesis's last choices. With `merge`, those that agree on them
    are recombined first. Returns three things about the survivors: their parents [A, W], counted
    through all A × W hypotheses; their own recent choices; and their scores [A, W].
    """
    count, beam, choices = candidates.shape
    if merge:
        _merge(candidates, recent)
    sequences = np.arange(count)[:, None]
    scores = candidates.reshape(count, beam * choices)
    best = np.argsort(-scores, axis=1, kind="stable")[:, :beam]
    parents, chosen = np.divmod(best, choices)
    recent = np.concatenate([recent[sequences, parents, 1:], chosen[:, :, None]], axis=2)
    return sequences * beam + parents, recent, scores[sequences, best]
