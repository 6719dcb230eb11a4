"""Dropout and cross-entropy."""

import numpy as np

from .. import Array
from .cuda import cupy
from .launch import Kernel, activations, thread_per_pack, warp_per_row

_dropout = Kernel("activation.cu", "dropout")
_log_probability = Kernel("activation.cu", "log_probability")
_cross_entropy = Kernel("activation.cu", "cross_entropy")


def dropout(x: Array, rate: float, seed: int) -> Array:
    y = activations(*x.shape)
    rows = len(x)
    width = x.size // max(1, rows)
    threshold = int(rate * 2**24)
    _dropout(thread_per_pack(rows, width), x, threshold, 1 / (1 - rate), seed, rows, width, y)
    return y


def log_probability(logits: Array, targets: Array) -> Array:
    log_p = cupy.empty(len(logits), np.float32)
    _log_probability(warp_per_row(len(logits)), logits, targets, *logits.shape, log_p)
    return log_p


def cross_entropy(logits: Array, targets: Array, weight: float) -> tuple[Array, Array]:
    """The loss stays on the device, as an array with no axes."""
    loss = cupy.zeros((), np.float32)
    dlogits = activations(*logits.shape)
    _cross_entropy(warp_per_row(len(logits)), logits, targets, weight, *logits.shape, loss, dlogits)
    return loss, dlogits
