"""One class's columns of a linear map for each input. Only the panels that hold them are read."""

from typing import Any

from .. import Array
from .access import copy_row
from .baton import drop_baton, take_baton
from .int8 import either_factor, times
from .jit import kernel
from .memory import empty
from .target import LANES


@kernel
def _class_linear(
    x: Array,
    classes: Array,
    panels: Array | None,
    quantized: Any,
    bias: Array,
    wide: Array,
    y: Array,
) -> None:
    drop_baton()
    size = y.shape[2]
    for a, number in enumerate(classes):
        first, skipped = divmod(number * size, LANES)
        whole_panels = wide[:, : -(-(skipped + size) // LANES) * LANES]
        times(x[a], panels, quantized, first, bias[first * LANES :], whole_panels)
        for w in range(len(wide)):
            copy_row(wide[w, skipped : skipped + size], y[a, w])
    take_baton()


def class_linear(x: Array, classes: Array, packed: Any, bias: Array, size: int) -> Array:
    count, rows, _ = x.shape
    y = empty((count, rows, size))
    _class_linear(
        x, classes, *either_factor(packed, rows), bias, empty((rows, size + 2 * LANES)), y
    )
    return y
