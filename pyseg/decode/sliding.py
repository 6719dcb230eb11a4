"""Yu et al.'s sliding window: trust only a window's first clauses, and start the next where they end."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from pyseg_kernels import Array

from ..errors import PysegError
from .checks import as_lengths, check_count, check_shape
from .windows import Windows


def sliding_window(
    scorer: Callable[[Windows], ArrayLike], lengths: ArrayLike, size: int = 64, keep: int = 2
) -> Array:
    """A label [N] for the gap after each position of sequences that lie end to end; 0 is no break.

    scorer(windows) labels one window of each unfinished sequence, laid end to end as in `windows.indices()`.
    A window is kept up to its `keep`-th break, or its last if it has fewer, or its middle if it has none.
    A break at a cut does not count, since what follows was not seen. A sequence's last window is kept whole.
    """
    check_count("size", size)
    check_count("keep", keep)
    sizes = as_lengths(lengths)
    stops = sizes.cumsum()
    starts, labels = stops - sizes, np.zeros(sizes.sum(), np.int64)
    while len(running := np.flatnonzero(starts < stops)):
        left = (stops - starts)[running]
        windows = Windows(
            starts[running], np.minimum(left, size), left == sizes[running], left <= size
        )
        found, places = np.asarray(scorer(windows)), windows.indices()
        check_shape("the scorer's result", found, "sum(windows.lengths)", places.shape)
        if found.dtype.kind not in "biu":
            raise PysegError(
                f"the scorer must return labels, as integers or booleans, not {found.dtype}"
            )
        labels[places] = found  # the next window overwrites what is not kept
        cut = windows.starts[~windows.closes]
        breaks = labels[cut[:, None] + np.arange(size - 1)] != 0
        trusted = (breaks & (breaks.cumsum(1) <= keep)) * np.arange(1, size)
        advance = windows.lengths.copy()
        advance[~windows.closes] = np.where(
            breaks.any(1), trusted.max(1, initial=0), max(1, size // 2)
        )
        starts[running] += advance
    return labels
