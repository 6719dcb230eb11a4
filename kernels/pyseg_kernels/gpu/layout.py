"""Telling the kernels where a batch's sequences lie.

`lengths` stays on the host, which must know the size of every launch without asking the device.
Each table that follows from it is sent once, and serves all the layers, forward and backward.
"""

import threading
from collections.abc import Callable
from functools import lru_cache, wraps

import numpy as np

from .. import Array
from .cuda import cupy

_tables: list[Callable[[Array], Array]] = []


class _Recent(threading.local):
    """Each thread's own, so that none can drop a table from under another's recording."""

    def __init__(self, send: Callable[[bytes], Array]) -> None:
        self.send = lru_cache(8)(send)


def per_batch(describe: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Makes a function of the lengths give its table on the device, and remember the last few."""

    def send(lengths: bytes) -> Array:
        return cupy.asarray(describe(np.frombuffer(lengths, np.int64)), np.int32, "C")

    recent = _Recent(send)

    @wraps(describe)
    def table(lengths: Array) -> Array:
        return recent.send(lengths.astype(np.int64, copy=False).tobytes())

    _tables.append(table)
    return table


def all_tables(lengths: Array) -> list[Array]:
    return [table(lengths) for table in _tables]


@per_batch
def bounds(lengths: Array) -> Array:
    """[N, 2]: for each row, the first row of its sequence and the row after the last."""
    stops = lengths.cumsum()
    return np.stack([stops - lengths, stops], 1).astype(np.int32).repeat(lengths, 0)
