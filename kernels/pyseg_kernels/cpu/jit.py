"""How kernels are compiled and cached."""

import hashlib
import logging
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import overload, register_jitable

_logger = logging.getLogger(__name__)

# Kernels allocate nothing, so without Numba's runtime a slice costs no reference count.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}

# Numba's cache notices an edit to a kernel's own file, but not to the files that it calls into.
_PACKAGE = Path(__file__).parents[1]
_SOURCES = sorted([*_PACKAGE.glob("cpu/*.py"), *_PACKAGE.glob("reference/*.py")])
_VERSION = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:8]


class _DispensableCache(FunctionCache):
    """Numba's cache on disk, except that a fault in it only costs a compilation."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own would first load its whole library, which only compiling needs."""
        try:
            return self._load_overload(signature, context)
        except OSError, EOFError, pickle.UnpicklingError:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(signature, compiled)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A serial function that Python calls. It releases the GIL, and is compiled on first use."""
    function.__qualname__ += f"_{_VERSION}"  # names the cache file
    compiled = numba.njit(function, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)
    try:
        compiled._cache = _DispensableCache(function)
    except RuntimeError:
        _logger.debug("no writable cache folder: %s stays in memory", function.__name__)
    return compiled


class Specialized:
    """A kernel that is always called with the same types, so Numba need look at them only once.

    With dozens of arrays, looking would take a tenth of the time of a short sequence.
    """

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel
        self.compiled: Callable[..., Any] | None = None

    def __call__(self, *args: Any) -> Any:
        if self.compiled is None:
            self.compiled = self.kernel.compile(tuple(map(numba.typeof, args)))
        return self.compiled(*args)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that kernels call, copied into each so that its vectors stay in registers."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that kernels call, too large to be worth copying."""
    return register_jitable(**_OPTIONS)(function)


def either(versions: dict[type, Callable[..., Any]]) -> Callable[..., Any]:
    """A subroutine with a version for each class of named tuple that its first argument can be."""

    def stub(*args: Any, **named: Any) -> None:
        raise NotImplementedError("only a kernel can call this")

    def choose(*types: Any, **named: Any) -> Callable[..., Any]:
        """Numba calls this as it compiles."""
        return versions[types[0].instance_class]

    overload(stub, jit_options=_OPTIONS, strict=False)(choose)
    return stub


@cache
def _announce() -> None:
    _logger.warning("pyseg: compiling kernels for this processor; later runs reuse them")


class _Announcer(event.Listener):
    """Explains the pause. Numba sends this event only when its cache has missed."""

    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith(__package__):
            _announce()

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
