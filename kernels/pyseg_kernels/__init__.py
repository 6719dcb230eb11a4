"""pyseg's numerical operations: arrays in, arrays out.

A back end is a module with the operations that interface.py lists. There are three:

    reference   plain NumPy. It states the mathematics, and the others are tested against it.
    cpu         Numba kernels.
    gpu         CUDA kernels, launched through CuPy.

Shapes: B sequences, T positions in one of them, C channels, H heads, D head width, V vocabulary,
K tags. A batch is its sequences laid end to end, N = sum(lengths) rows in all, so nothing is
padded or masked. A backward function returns the gradient of its input, and adds the gradients
of its parameters to the arrays that it is given.
"""

from .interface import Array, Backend

__all__ = ["BACKENDS", "Array", "Backend", "BackendError", "backend"]

BACKENDS = ("numpy", "numba", "cupy")


class BackendError(RuntimeError):
    """A back end cannot do this here. The message is one line: the cause, then the remedy."""


def backend(name: str) -> Backend:
    """Import a back end by name. Only "numba" imports Numba, and only "cupy" CuPy.

    At each `return`, mypy checks that the module has every operation, with the right signature.
    """
    if name == "numpy":
        from . import reference

        return reference
    if name == "numba":
        from . import cpu

        return cpu
    if name == "cupy":
        from . import gpu

        return gpu
    raise ValueError(f"unknown back end {name!r}: choose one of {', '.join(BACKENDS)}")
