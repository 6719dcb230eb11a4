"""Replaying a batch's launches as one CUDA graph.

Unless a batch is very large, Python takes longer to launch the kernels than the GPU to run them.
A graph is a recording of those launches, with every size and address fixed. So each list of
lengths has a graph of its own, and the inputs are copied to the addresses that it reads.
"""

import threading
from functools import lru_cache, partial
from typing import Any

import numpy as np

from .. import Array
from ..interface import FrozenBlocks
from .autotune import TRIALS
from .cuda import cupy
from .layout import all_tables
from .linear import FEW_ROWS

SMALL_KEPT = 256  # graphs, which is one for each length of a lone window
LARGE_KEPT = 4  # fewer, since each holds a copy of its inputs and its result


class _Graph:
    """For one list of lengths. It is recorded once the kernels are compiled and chosen."""

    def __init__(self, function: FrozenBlocks, pool: Any, stream: Any, lengths: bytes) -> None:
        self.function = function
        self.pool = pool
        self.stream = stream
        self.lengths = np.frombuffer(lengths, np.int64)
        self.runs = 0
        self.recording: Any = None

    def __call__(self, x: Array, normed: Array) -> Array:
        runs_to_settle = 1 if len(x) <= FEW_ROWS else TRIALS + 1
        if self.runs < runs_to_settle:
            result = self.function(x, normed, self.lengths)
            self.runs += 1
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
    new_graph = partial(_Graph, function, pool, stream)
    small_graph_for = lru_cache(SMALL_KEPT)(new_graph)
    large_graph_for = lru_cache(LARGE_KEPT)(new_graph)
    lock = threading.Lock()  # or two threads could fill one graph's inputs at once

    def run(x: Array, normed: Array, lengths: Array) -> Array:
        graph_for = small_graph_for if len(x) <= FEW_ROWS else large_graph_for
        with lock:
            return graph_for(lengths.astype(np.int64, copy=False).tobytes())(x, normed)

    return run
