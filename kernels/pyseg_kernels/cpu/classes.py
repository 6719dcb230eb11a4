"""One class's columns of a linear map for each input. Only the panels that hold them are read."""

from .. import Array
from .access import copy_row
from .jit import kernel
from .linear import Factor, Packed, affine_from_panel, factor
from .memory import empty
from .product import whole_vectors
from .spinlock import acquire_spinlock, release_spinlock
from .target import LANES


@kernel
def _class_linear(
    x: Array, classes: Array, weight: Factor, bias: Array, wide: Array, y: Array
) -> None:
    release_spinlock()
    size = y.shape[2]
    for a, number in enumerate(classes):
        # A class need not start where a panel does, so whole panels are computed into `wide`.
        first_panel, skipped = divmod(number * size, LANES)
        out = wide[:, : whole_vectors(skipped + size)]
        affine_from_panel(x[a], weight, bias, first_panel, out)
        for w in range(len(wide)):
            copy_row(wide[w, skipped : skipped + size], y[a, w])
    acquire_spinlock()


def class_linear(x: Array, classes: Array, packed: Packed, bias: Array, size: int) -> Array:
    count, rows, _ = x.shape
    y = empty((count, rows, size))
    _class_linear(x, classes, factor(packed, rows), bias, empty((rows, size + 2 * LANES)), y)
    return y
