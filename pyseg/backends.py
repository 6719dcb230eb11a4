"""Choosing a back end and a precision, and putting a back end's failures in the user's terms."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import pyseg_kernels
from pyseg_kernels import Backend, BackendError

from .errors import PysegError, check_choice

CPU_BACKENDS = ("auto", "numpy", "numba")
BACKENDS = (*CPU_BACKENDS, "cupy")
PRECISIONS = ("fp32", "int8")
GPU_PRECISION = "bf16"


def choose_backend(name: str, *, worth_compiling: bool, on_cpu: bool = False) -> str:
    """The back end that does a piece of work, when the user has asked for `name`.

    NumPy starts at once. Numba is much faster, but must first load or compile its kernels, so
    "auto" takes it only for work that is `worth_compiling` for. "auto" never takes the GPU.
    Decoders run `on_cpu` even when the network does not.
    """
    check_choice("back end", name, BACKENDS)
    if name == "auto" or (name == "cupy" and on_cpu):
        return "numba" if worth_compiling else "numpy"
    return name


def numba_is_loaded() -> bool:
    return "pyseg_kernels.cpu" in sys.modules


@contextmanager
def using(backend: str) -> Iterator[Backend]:
    """A chosen back end's operations. Inside this, its failures are raised as PysegError."""
    try:
        ops = pyseg_kernels.backend(backend)
        with ops.translate_errors():
            yield ops
    except BackendError as error:
        raise PysegError(str(error)) from None


def choose_precision(backend: str, precision: str) -> str:
    """The precision of inference, when the user has asked for `precision`."""
    check_choice("back end", backend, BACKENDS)
    if backend != "cupy":
        check_choice("precision", precision, ("auto", *PRECISIONS))
        return "int8" if precision == "auto" else precision
    with using(backend):  # so that a missing GPU is reported before any work is done
        if precision in ("auto", GPU_PRECISION):
            return GPU_PRECISION
    raise PysegError(
        f"the cupy back end computes in {GPU_PRECISION}, not {precision}; leave out the precision"
    )
