"""Taking turns at the GIL without falling asleep.

Between two kernels a thread runs a few microseconds of Python. If another thread's kernel ends just then,
it finds the GIL taken and sleeps, and waking it costs as much as a small kernel. So the kernels of a
forward pass drop a baton as they start, and spin briefly to pick it up before they return.
The baton is only a hint: no result depends on it.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

from .emit import I32, Emitter
from .jit import inline

_SYMBOL = "pyseg_baton"  # by name, since cached code cannot hold an address
_SPINS = 2000  # some microseconds; the holder may have no kernel left to run
_taken = np.zeros(1, np.int32)
binding.add_symbol(_SYMBOL, _taken.ctypes.data)


@intrinsic
def _exchange(typing: Any, value: Any) -> Emitter:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        taken = builder.module.globals.get(_SYMBOL) or ir.GlobalVariable(
            builder.module, I32, _SYMBOL
        )
        return builder.atomic_rmw("xchg", taken, args[0], "monotonic")

    return types.int32(types.int32), emit


@inline
def drop_baton() -> None:
    _exchange(0)


@inline
def take_baton() -> None:
    for _ in range(_SPINS):
        if not _exchange(1):
            break
