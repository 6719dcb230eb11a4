"""The one thread pool.

Kernels are serial and release the GIL, and each thread takes its own sequences through a whole
model. That needs no barrier between layers, and unlike Numba's `prange` it is safe both under
other threads and after `fork`. Only when sequences are too few to go round is one of them shared.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from numbers import Integral
from queue import SimpleQueue
from threading import Thread
from typing import Any

from .cores import usable_cores

_count = usable_cores()
_jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
_workers: list[Thread] = []
_threads_per_item: ContextVar[int] = ContextVar("threads_per_item", default=1)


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
    """Use `count` threads from now on, on every back end. The default is `usable_cores()`."""
    global _count
    if isinstance(count, bool) or not isinstance(count, Integral):
        raise ValueError(f"the number of threads must be a whole number, not {count!r}")
    if count < 1:
        raise ValueError(f"the number of threads must be at least 1, not {count}")
    _count = int(count)


def threads_to_use() -> int:
    """Inside `parallel_map`, how many threads an item has to itself: 1, unless items are few."""
    return _threads_per_item.get()


def _serve() -> None:
    while True:
        job = _jobs.get()
        job()
        del job  # or its results would stay alive until the next one


def _start_workers() -> None:
    """The caller of `parallel_map` works too, so the pool is one short of the count."""
    while len(_workers) < _count - 1:
        worker = Thread(target=_serve, name="pyseg", daemon=True)
        _workers.append(worker)
        worker.start()


def offer(job: Callable[[], None]) -> None:
    """Have a thread of the pool run this when it is free. Nothing waits for it."""
    _start_workers()
    _jobs.put(job)


def in_background[Result](function: Callable[[], Result]) -> Callable[[], Result]:
    """Start `function` on a thread of its own. Returns another, which waits for its result."""
    if _count == 1:
        return function
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    def wait() -> Result:
        thread.join()
        return future.result() if future.done() else function()  # a forked child has no such thread

    thread = Thread(target=run, name="pyseg", daemon=True)
    thread.start()
    return wait


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """[function(item) for item in items], shared between the caller and the pool.

    It is made of bare queues, because futures would add a twentieth to a small forward pass.
    """
    results: list[Any] = [None] * len(items)
    threads_per_item = max(1, _count // max(1, len(items)))
    unclaimed = iter(range(len(items)))  # every thread takes its next item from here
    outcomes: SimpleQueue[BaseException | None] = SimpleQueue()

    def take_items() -> None:
        outer = _threads_per_item.set(threads_per_item)
        try:
            for index in unclaimed:
                results[index] = function(items[index])
                outcomes.put(None)
        except BaseException as error:
            list(unclaimed)  # after an error or Ctrl-C, leave the others nothing to start
            outcomes.put(error)
        _threads_per_item.reset(outer)

    for _ in range(min(_count, len(items)) - 1):
        offer(take_items)
    take_items()
    for _ in items:
        if error := outcomes.get():
            raise error
    return results
