"""What the decoders ask of their arguments. The kernels check nothing, so these must."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

import pyseg_kernels
from pyseg_kernels import Array, Backend

from ..backends import CPU_BACKENDS, choose_backend, numba_is_loaded
from ..errors import PysegError, check_choice

# Both are counted in sums of two scores.
STEP_COST = 2000  # what NumPy's calls cost at each step, however small the arrays are
WORTH_COMPILING = 1_000_000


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
    top = scores.max(initial=-np.inf)
    if not top < np.inf:
        raise PysegError(
            f"there is {'NaN' if np.isnan(top) else '+inf'} in {name}; only -inf has a meaning"
        )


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
    if len(impossible := np.flatnonzero(scores == -np.inf)):
        raise PysegError(
            f"sequence {impossible[0]} is impossible: -inf forbids every path through it"
        )


def backend_for(name: str, sums: int, steps: int) -> Backend:
    """The operations for a search that adds two scores `sums` times, in so many `steps`."""
    check_choice("back end", name, CPU_BACKENDS)
    large = sums + STEP_COST * steps > WORTH_COMPILING
    return pyseg_kernels.backend(choose_backend(name, worth_compiling=large or numba_is_loaded()))
