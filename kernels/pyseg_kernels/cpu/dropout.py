"""Dropout, from the reference's own random numbers."""

import numpy as np

from .. import Array
from ..reference.dropout import random_bits
from .jit import inline, kernel
from .memory import empty

inline(random_bits)  # lets a kernel call it


@kernel
def _dropout(x: Array, rate: float, seed: np.uint64, y: Array) -> None:
    threshold = np.uint64(rate * 2**24)
    gain = np.float32(1 / (1 - rate))
    for j in range(len(x)):
        y[j] = x[j] * (gain if random_bits(seed, np.uint64(j)) >= threshold else np.float32(0))


def dropout(x: Array, rate: float, seed: int) -> Array:
    y = empty(x.shape)
    _dropout(x.ravel(), rate, np.uint64(seed), y.ravel())
    return y
