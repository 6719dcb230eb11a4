"""Choosing a back end, and putting its failures in the user's terms."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyseg_kernels
from pyseg_kernels import Backend, BackendError

from .errors import PysegError, check_choice

BACKENDS = ("auto", *pyseg_kernels.BACKENDS)  # "auto" is one of the two for the CPU
PRECISIONS = ("fp32", "int8")
GPU_PRECISION = "bf16"


@contextmanager
def using(backend: str) -> Iterator[Backend]:
    try:
        ops = pyseg_kernels.backend(backend)
        with ops.explaining():
            yield ops
    except BackendError as error:
        raise PysegError(str(error)) from None


def settle_precision(backend: str, precision: str) -> str:
    """What `precision` comes to at inference. A GPU is tried here, so that it fails before any work."""
    check_choice("back end", backend, BACKENDS)
    if backend == "cupy":
        with using(backend):
            if precision in ("auto", GPU_PRECISION):
                return GPU_PRECISION
        raise PysegError(
            f"the cupy back end computes in {GPU_PRECISION}, not {precision}; leave out the precision"
        )
    check_choice("precision", precision, ("auto", *PRECISIONS))
    return "int8" if precision == "auto" else precision
