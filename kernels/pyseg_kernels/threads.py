"""The one thread pool.

Kernels are serial and release the GIL, and each thread takes its own sequences through a whole
model. That needs no barrier between layers, and unlike Numba's `prange` it is safe both under
other threads and after `fork`. Only when sequences are too few to go round is a product shared.
"""

import os
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
_workers: list[Thread] = []
_share: ContextVar[int] = ContextVar("share", default=1)


def _forget_workers() -> None:
    """A forked child inherits the pool without its threads."""
    global _jobs
    _jobs = SimpleQueue()
    _workers.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)


def thread_count() -> int:
    """How many threads share the work."""
    return _count


def set_threads(count: int) -> None:
    """Use `count` threads from now on, on every back end. The default is one for each core."""
    global _count
    if count < 1:
        raise ValueError(f"the number of threads must be at least 1, not {count}")
    _count = count


def threads_to_use() -> int:
    """Inside `parallel_map`, how many threads an item has to itself. It is 1 unless the items are few."""
    return _share.get()


def _serve() -> None:
    while True:
        _jobs.get()()


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """[function(item) for item in items], shared between the caller and the pool.

    It is made of bare queues, because futures would add a twentieth to a small forward pass.
    """
    results: list[Any] = [None] * len(items)
    share = max(1, _count // max(1, len(items)))
    unclaimed = iter(range(len(items)))
    outcomes: SimpleQueue[BaseException | None] = SimpleQueue()

    def drain() -> None:
        outer = _share.set(share)
        try:
            for index in unclaimed:
                results[index] = function(items[index])
                outcomes.put(None)
        except BaseException as error:
            list(unclaimed)  # after an error or Ctrl-C, leave the others nothing to start
            outcomes.put(error)
        _share.reset(outer)

    helpers = min(_count, len(items)) - 1
    while helpers > 0 and len(_workers) < _count - 1:
        _workers.append(worker := Thread(target=_serve, name="pyseg", daemon=True))
        worker.start()
    for _ in range(helpers):
        _jobs.put(drain)
    drain()
    for _ in items:
        if error := outcomes.get():
            raise error
    return results
