"""The one thread pool.

Kernels are serial and release the GIL, and each thread takes its own sequences through a whole
model. That needs no barrier between layers, and unlike Numba's `prange` it is safe both under
other threads and after `fork`.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_pool = ThreadPoolExecutor(_count, "pyseg")


def _renew_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(_count, "pyseg")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_pool)  # a child inherits the pool without its threads


def thread_count() -> int:
    """How many threads share the work."""
    return _count


def set_threads(count: int) -> None:
    """Use `count` threads from now on, on every back end. The default is one for each core."""
    global _count
    if count < 1:
        raise ValueError(f"the number of threads must be at least 1, not {count}")
    _count = count
    _renew_pool()


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """[function(item) for item in items], shared between the caller and the pool."""
    results: dict[int, Result] = {}
    queue = iter(list(enumerate(items)))

    def drain() -> None:
        try:
            for index, item in queue:
                results[index] = function(item)
        finally:
            list(queue)  # after an error or Ctrl-C, leave the others nothing to start

    helpers = [_pool.submit(drain) for _ in range(min(_count, len(items)) - 1)]
    try:
        drain()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return [results[index] for index in range(len(items))]
