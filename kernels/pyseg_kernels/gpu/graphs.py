"""Replaying a small batch's launches as one CUDA graph.

On a short sequence, Python takes far longer to launch the kernels than the GPU takes to run them.
A graph is a recording of those launches, with every size and address fixed. So each list of
lengths has a graph of its own, and the inputs are copied to the addresses that it reads.
"""

import threading
from functools import lru_cache, partial
from typing import Any

import numpy as np

from .. import Array
from ..interface import FrozenBlocks
from .cuda import cupy
from .layout import all_tables
from .linear import FEW_ROWS

KEPT = 256  # graphs, which is one for each length of a lone window


class _Graph:
    """For one list of lengths. It is recorded when it is used for the second time."""

    def __init__(self, function: FrozenBlocks, pool: Any, stream: Any, lengths: bytes) -> None:
        self.function = function
        self.pool = pool
        self.stream = stream
        self.lengths = np.frombuffer(lengths, np.int64)
        self.has_run = False
        self.recording: Any = None

    def __call__(self, x: Array, normed: Array) -> Array:
        if not self.has_run:
            result = self.function(x, normed, self.lengths)  # which also compiles the kernels
            self.has_run = True
            return result
        if self.recording is None:
            self._record(x, normed)
        self.x[...] = x
        self.normed[...] = normed
        self.recording.launch()
        return self.result.copy()  # the next replay overwrites it

    def _record(self, x: Array, normed: Array) -> None:
        """The graph holds bare addresses, so whatever they point into is kept here."""
        self.x = x.copy()
        self.normed = normed.copy()
        self.tables = all_tables(self.lengths)  # sent now, since a graph cannot copy from the host
        with self.stream, cupy.cuda.using_allocator(self.pool.malloc):
            self.stream.begin_capture()
            try:
                self.result = self.function(self.x, self.normed, self.lengths)
            finally:
                recording = self.stream.end_capture()
        self.recording = recording


def replayable(function: FrozenBlocks) -> FrozenBlocks:
    # Only one graph runs at a time, so they can share memory. Nothing else may use that pool.
    pool = cupy.cuda.MemoryPool()
    stream = cupy.cuda.Stream(non_blocking=True)  # the default stream cannot be recorded
    graph_for = lru_cache(KEPT)(partial(_Graph, function, pool, stream))
    lock = threading.Lock()  # or two threads could fill one graph's inputs at once

    def run(x: Array, normed: Array, lengths: Array) -> Array:
        if len(x) > FEW_ROWS:
            return function(x, normed, lengths)
        with lock:
            return graph_for(lengths.astype(np.int64, copy=False).tobytes())(x, normed)

    return run
