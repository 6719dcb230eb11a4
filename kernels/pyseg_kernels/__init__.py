"""pyseg's numerical operations: arrays in, arrays out.

A back end is a module with the functions of `reference`, which is the specification.
`cpu` replaces the hot ones with Numba kernels, and `gpu` has CUDA kernels for all but decoding and int8.

Shapes: B sequences, T positions in one of them, C channels, H heads, D head width, V vocabulary,
K tags. A batch is its sequences laid end to end, N = sum(lengths) rows in all, so nothing is
padded or masked. A backward function returns the gradient of its input, and adds the gradients
of its parameters to the arrays that it is given.
"""

from importlib import import_module
from types import ModuleType
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Backend: TypeAlias = ModuleType

BACKENDS = {"numpy": "reference", "numba": "cpu", "cupy": "gpu"}


class BackendError(RuntimeError):
    """A back end cannot do this here. The message is one line: the cause, then the remedy."""


def backend(name: str) -> Backend:
    """Import a back end by name. Only "numba" imports Numba, and only "cupy" CuPy."""
    if name not in BACKENDS:
        raise ValueError(f"unknown back end {name!r}: choose one of {', '.join(BACKENDS)}")
    return import_module(f"{__name__}.{BACKENDS[name]}")
