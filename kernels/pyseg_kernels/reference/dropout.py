"""Dropout (Srivastava et al., 2014), and the random numbers that every back end shares."""

from typing import Any

import numpy as np

from .. import Array


def random_bits(seed: Any, index: Any) -> Any:
    """The `index`-th 24-bit number of the stream `seed`. Both arguments are uint64.

    This is SplitMix64 (Steele et al., 2014), which can jump to any place in its stream.
    """
    z = seed + index * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z >> np.uint64(40)


def dropout(x: Array, rate: float, seed: int) -> Array:
    """Zero each element with probability `rate`, and scale the rest to keep the mean.

    The mask is a function of the seed, so it is never stored: the backward pass is
    dropout(dy, rate, seed).
    """
    bits = random_bits(np.uint64(seed), np.arange(x.size, dtype=np.uint64)).reshape(x.shape)
    kept = bits >= int(rate * 2**24)
    return x * kept * (1 / (1 - rate))
