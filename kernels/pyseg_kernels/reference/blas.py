"""Keeping BLAS to one thread while our own pool is at work.

Its threads wait by spinning. Beside ours, or on a busy machine, that makes small products many
times slower.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache

from threadpoolctl import ThreadpoolController

from .. import threads

_controller = cache(ThreadpoolController)
_lock = threading.Lock()
_limit = ExitStack()
_callers = 0


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """The limit is for the whole process: the first caller in sets it, the last out lifts it."""
    global _callers
    with _lock:
        if not _callers:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _callers += 1
    try:
        return threads.parallel_map(function, items)
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _limit.close()
