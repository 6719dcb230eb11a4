"""A residual sum, and its layer normalisation (Ba et al., 2016)."""

import numpy as np

from .. import Array


def _standardize(s: Array, eps: float) -> tuple[Array, Array]:
    """u, and the reciprocal of the deviation.

    The sums are in doubles, so that every back end gets the same whatever its order of summing.
    """
    mean = s.mean(-1, np.float64, keepdims=True)
    variance = s.var(-1, np.float64, keepdims=True)
    rstd = 1 / np.sqrt(variance.astype(s.dtype) + eps)
    return (s - mean.astype(s.dtype)) * rstd, rstd


def add_layer_norm(
    x: Array, delta: Array | None, gain: Array, bias: Array, eps: float
) -> tuple[Array, Array]:
    """s = x + delta, and y = gain * u + bias. Returns both.

    u = (s - mean(s)) / std(s), over each row of [N, C].
    """
    s = x if delta is None else x + delta
    u, _ = _standardize(s, eps)
    return s, u * gain + bias


def add_layer_norm_backward(
    ds: Array | None, dy: Array, s: Array, gain: Array, eps: float, dgain: Array, dbias: Array
) -> Array:
    """The gradient of x, and equally of delta, given those of both outputs.

    s_j moves u_i directly, through the mean and through the deviation:
    ∂u_i/∂s_j = ([i = j] - 1/C - u_i u_j / C) / std. Summed against du = gain * dy,
    that is (du - mean(du) - u mean(du u)) / std.
    """
    u, rstd = _standardize(s, eps)
    dgain += (dy * u).sum(0)
    dbias += dy.sum(0)
    du = dy * gain
    dx = (du - du.mean(-1, keepdims=True) - u * (du * u).mean(-1, keepdims=True)) * rstd
    return dx if ds is None else dx + ds
