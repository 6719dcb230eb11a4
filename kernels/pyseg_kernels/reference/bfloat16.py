"""bfloat16: a float32 with only its first eight significant bits. NumPy has no such type."""

import numpy as np

from .. import Array

SIGNIFICANT_BITS = 8


def round_to_bfloat16(x: Array) -> Array:
    """The nearest such numbers, still in x's type."""
    fraction, exponent = np.frexp(x)  # x = fraction * 2^exponent, with 1/2 <= |fraction| < 1
    return np.ldexp(np.rint(fraction * 2**SIGNIFICANT_BITS), exponent - SIGNIFICANT_BITS)
