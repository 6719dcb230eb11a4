"""A spinlock that mirrors the GIL, so that threads wait for it without falling asleep.

Between two kernels a thread runs a few microseconds of Python. If another thread's kernel ends
just then, that thread finds the GIL taken and sleeps, and waking it costs as much as a small
kernel. So a kernel releases this lock as it starts, and spins briefly to acquire it before it
returns. By then the GIL is usually free. The lock is only a hint: no result depends on it.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

from .emit import I32, Emitter
from .jit import inline

_SYMBOL = "pyseg_spinlock"  # found by name, since cached code cannot hold an address
_SPINS = 2000  # some microseconds: the holder may have no kernel left to run, and never release it
_locked = np.zeros(1, np.int32)
binding.add_symbol(_SYMBOL, _locked.ctypes.data)


@intrinsic
def _exchange(typing: Any, value: Any) -> Emitter:
    """Atomically write the lock, and return what it held."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lock = builder.module.globals.get(_SYMBOL)
        if lock is None:
            lock = ir.GlobalVariable(builder.module, I32, _SYMBOL)
        return builder.atomic_rmw("xchg", lock, args[0], "monotonic")

    return types.int32(types.int32), emit


@inline
def release_spinlock() -> None:
    _exchange(0)


@inline
def acquire_spinlock() -> None:
    for _ in range(_SPINS):
        was_locked = _exchange(1)
        if not was_locked:
            break
