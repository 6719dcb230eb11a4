"""One step of a beam search, over A sequences with W hypotheses each and K choices."""

import numpy as np

from .. import Array


def keep_best(candidates: Array, recent: Array, merge: bool) -> tuple[Array, Array, Array]:
    """The W best of each sequence's candidates [A, W, K], best first, and the earlier of two that tie.

    recent [A, W, R] are each hypothesis's last choices. With `merge`, of the candidates whose last R choices
    agree, all but the best are set to -inf beforehand. Returns the survivors' parents [A, W], counted
    through all A × W hypotheses, their own recent choices, and their scores [A, W].
    """
    count, beam, choices = candidates.shape
    if merge:
        kept = np.ascontiguousarray(
            recent.transpose(2, 0, 1)[1:]
        )  # NumPy is slow along a short last axis
        alike = (kept[..., None] == kept[:, :, None]).all(0)  # [A, W, W]
        winners = np.where(alike[:, :, None], candidates.mT[:, None], -np.inf).argmax(3)
        candidates[winners != np.arange(beam)[:, None]] = -np.inf
    rows, flat = np.arange(count)[:, None], candidates.reshape(count, -1)
    best = np.argsort(-flat, axis=1, kind="stable")[:, :beam]
    parents, chosen = np.divmod(best, choices)
    recent = np.concatenate([recent[rows, parents, 1:], chosen[:, :, None]], 2)
    return rows * beam + parents, recent, flat[rows, best]
