"""A linear map whose outputs fall into equal classes, of which each input needs only one."""

from typing import Any

import numpy as np

from .. import Array
from .linear import times


def class_linear(x: Array, classes: Array, packed: Any, bias: Array, size: int) -> Array:
    """y[a] [W, size] = x[a] [W, I] @ weight + bias, in the columns of class classes[a] alone.

    `packed` is from `pack` or `pack_int8`, of a weight [I, the number of classes * size].
    """
    y = np.empty((*x.shape[:2], size), x.dtype)
    for number in np.unique(classes):
        which, columns = classes == number, slice(number * size, (number + 1) * size)
        rows = times(x[which].reshape(-1, x.shape[2]), packed, columns) + bias[columns]
        y[which] = rows.reshape(-1, *y.shape[1:])
    return y
