"""Softmax, and the loss that goes with it."""

import numpy as np

from .. import Array


def softmax(x: Array) -> Array:
    """p_k = exp(x_k) / Σ exp(x), over the last axis."""
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def log_softmax(x: Array) -> Array:
    """log p_k = x_k - log Σ exp(x), over the last axis."""
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def log_probability(logits: Array, targets: Array) -> Array:
    """[N]: log softmax(logits[n])[targets[n]], for logits [N, K]."""
    return log_softmax(logits)[np.arange(len(targets)), targets]


def cross_entropy(logits: Array, targets: Array, weight: float) -> tuple[float, Array]:
    """loss = -weight Σ_n log softmax(logits[n])[targets[n]], and its gradient for logits [N, K].

    -log p_t = log Σ exp(x) - x_t, whose derivative by x_k is p_k - [k = t].
    Rows whose target is negative do not count.
    """
    rows = np.flatnonzero(targets >= 0)
    log_p = log_softmax(logits[rows])
    dlogits = np.zeros_like(logits)
    dlogits[rows] = np.exp(log_p)
    dlogits[rows, targets[rows]] -= 1
    loss = -float(log_p[np.arange(len(rows)), targets[rows]].sum())
    return weight * loss, weight * dlogits
