"""How several threads run one kernel together, with no return to Python between its stages.

The work is a series of stages, and each stage has as many parts as the team has threads. A thread
does its own part, and then any that nobody has claimed. So nothing waits for a thread that is late,
or that never comes. The team keeps count in an array `progress`, from `new_progress`:

    progress[part]      how many of that part's stages have been claimed
    progress[-1]        how many parts have been finished, in all the stages
"""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from .. import Array
from ..threads import offer
from .access import CACHE_LINE
from .emit import I64, Emitter, locate
from .jit import inline

# Looks at the count, before a thread gives up its core. It may be waiting for one that needs it.
PATIENCE = 500_000


def new_progress(parts: int) -> Array:
    """Each count has a line of the cache to itself, so that the cores do not fight over one."""
    return np.zeros((parts + 1, CACHE_LINE // 8), np.int64)


@intrinsic
def _atomic_read(typing: Any, array: Any, index: Any) -> Emitter:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (address,), _ = locate(context, builder, signature.args, args)
        return builder.load_atomic(address, "acquire", align=8, typ=I64)

    return types.int64(array, index), emit


@intrinsic
def _atomic_maximum(typing: Any, array: Any, index: Any, value: Any) -> Emitter:
    """Raise array[index] to `value`, and return what it held."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (address,), _ = locate(context, builder, signature.args, args)
        return builder.atomic_rmw("max", address, args[2], "monotonic")

    return types.int64(array, index, types.int64), emit


@intrinsic
def _atomic_increment(typing: Any, array: Any, index: Any) -> Emitter:
    """A thread that reads the new count also sees everything that this one wrote before."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        (address,), _ = locate(context, builder, signature.args, args)
        builder.atomic_rmw("add", address, I64(1), "release")

    return types.void(array, index), emit


@inline
def claim(progress: Array, stage: int, part: int) -> bool:
    """True for just one of the threads that ask."""
    if _atomic_read(progress, (part, 0)) > stage:
        return False
    return _atomic_maximum(progress, (part, 0), stage + 1) == stage


@inline
def finish_part(progress: Array) -> None:
    _atomic_increment(progress, (len(progress) - 1, 0))


@inline
def wait_for_stage(progress: Array, stage: int) -> bool:
    """Whether all of its parts were finished before patience ran out."""
    parts = len(progress) - 1
    looks = 0
    while _atomic_read(progress, (parts, 0)) < (stage + 1) * parts and looks < PATIENCE:
        looks += 1
    return looks < PATIENCE


def run_as_team(kernel: Callable[[Array, int], bool], size: int) -> None:
    """kernel(progress, thread) goes through the stages, and is False if it ran out of patience.

    It is then called again. That repeats nothing, since the parts so far are all claimed.
    """
    progress = new_progress(size)

    def take_part(thread: int) -> None:
        while not kernel(progress, thread):
            time.sleep(0)

    def help_out(thread: int) -> None:
        with suppress(Exception):  # such as a lack of memory: the caller then does this part too
            take_part(thread)

    for helper in range(1, size):
        offer(partial(help_out, helper))
    take_part(0)
