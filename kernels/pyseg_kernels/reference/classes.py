"""A linear map whose outputs fall into equal classes, of which each input needs only one.

That is the second level of a class-based softmax (Goodman, 2001).
"""

import numpy as np

from .. import Array
from .int8 import Quantized
from .linear import times


def class_linear(
    x: Array, classes: Array, packed: Array | Quantized, bias: Array, size: int
) -> Array:
    """y[a] [W, size] = x[a] [W, I] @ weight + bias, in the columns of class classes[a] alone.

    `packed` is from `pack`, of a weight [I, the number of classes * size].
    """
    y = np.empty((*x.shape[:2], size), x.dtype)
    for number in np.unique(classes):
        which = classes == number
        columns = slice(number * size, (number + 1) * size)
        rows = times(x[which].reshape(-1, x.shape[2]), packed, columns) + bias[columns]
        y[which] = rows.reshape(-1, *y.shape[1:])
    return y
