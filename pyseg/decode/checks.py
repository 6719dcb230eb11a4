"""What the decoders ask of their arguments. The kernels check nothing, so these must."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

import pyseg_kernels
from pyseg_kernels import Backend

from ..arrays import Array
from ..backends import CPU_BACKENDS, choose_backend, numba_is_loaded
from ..errors import PysegError, check_choice

# Work is counted in additions of two scores.
STEP_COST = 2000  # what NumPy's calls cost at each step, however small the arrays are
WORTH_COMPILING = 1_000_000  # with more work than this, Numba repays its start


def as_scores(name: str, values: ArrayLike) -> Array:
    """As float32 or float64."""
    try:
        scores = np.asarray(values)
    except ValueError:
        raise PysegError(
            f"{name} must be rectangular; pad the sequences, and give their lengths"
        ) from None
    if scores.dtype.kind not in "fiu":
        raise PysegError(f"{name} must be real numbers, not {scores.dtype}")
    return scores if scores.dtype in (np.float32, np.float64) else scores.astype(np.float64)


def check_scores(name: str, scores: Array) -> None:
    highest = scores.max(initial=-np.inf)  # which is NaN if any score is
    if not highest < np.inf:
        culprit = "NaN" if np.isnan(highest) else "+inf"
        raise PysegError(f"there is {culprit} in {name}; only -inf has a meaning")


def check_shape(name: str, array: Array, letters: str, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise PysegError(f"{name} must have the shape [{letters}] = {shape}, not {array.shape}")


def as_lengths(values: ArrayLike) -> Array:
    """[B], from that or from one number."""
    lengths = np.atleast_1d(values)
    if lengths.ndim != 1 or (lengths.size and lengths.dtype.kind not in "iu"):
        raise PysegError(
            f"lengths must be integers [B], not {lengths.dtype} {lengths.shape}; sum a mask first"
        )
    if lengths.min(initial=0) < 0:
        raise PysegError(f"lengths must be at least 0, not {lengths.min()}")
    return lengths.astype(np.int64)


def check_count(name: str, count: int, least: int = 1) -> None:
    if not isinstance(count, Integral) or count < least:
        raise PysegError(f"{name} must be a whole number, at least {least}, not {count!r}")


def check_possible(scores: Array) -> None:
    """scores [B] are those of each sequence's best path, or of all its paths."""
    impossible = np.flatnonzero(scores == -np.inf)
    if len(impossible):
        raise PysegError(
            f"sequence {impossible[0]} is impossible: -inf forbids every path through it"
        )


def backend_for(name: str, additions: int, steps: int) -> Backend:
    """The operations for a search that makes so many `additions`, in so many `steps`."""
    check_choice("back end", name, CPU_BACKENDS)
    work = additions + STEP_COST * steps
    worth_compiling = work > WORTH_COMPILING or numba_is_loaded()
    return pyseg_kernels.backend(choose_backend(name, worth_compiling=worth_compiling))
