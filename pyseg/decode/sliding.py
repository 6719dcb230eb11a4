"""The sliding window of Yu et al. (2019).

A model is least sure near the end of a window, where it cannot see what follows. So keep only a
window's first clauses, and start the next window where they end.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..errors import PysegError
from .checks import as_lengths, check_count, check_shape
from .windows import Windows


def sliding_window(
    scorer: Callable[[Windows], ArrayLike], lengths: ArrayLike, size: int = 64, keep: int = 2
) -> Array:
    """A label [N] for the gap after each position of sequences that lie end to end; 0 is no break.

    scorer(windows) labels one window of each unfinished sequence. Its labels lie end to end, as in
    `windows.indices()`. A window is kept up to its `keep`-th break, or its last if it has fewer, or
    its middle if it has none. A sequence's last window is kept whole.
    """
    check_count("size", size)
    check_count("keep", keep)
    sequence_lengths = as_lengths(lengths)
    stops = sequence_lengths.cumsum()  # [B]
    starts = stops - sequence_lengths  # [B]: of each sequence's next window
    labels = np.zeros(sequence_lengths.sum(), np.int64)
    while (starts < stops).any():
        running = np.flatnonzero(starts < stops)
        remaining = stops[running] - starts[running]
        windows = Windows(
            starts=starts[running],
            lengths=np.minimum(remaining, size),
            opens=remaining == sequence_lengths[running],
            closes=remaining <= size,
        )
        places = windows.indices()
        # The next window overwrites the labels that are not kept.
        labels[places] = _checked(scorer(windows), places.shape)

        is_cut = ~windows.closes
        kept = windows.lengths.copy()
        kept[is_cut] = _kept_lengths(labels, windows.starts[is_cut], size, keep)
        starts[running] += kept
    return labels


def _checked(result: ArrayLike, shape: tuple[int, ...]) -> Array:
    labels = np.asarray(result)
    check_shape("the scorer's result", labels, "sum(windows.lengths)", shape)
    if labels.dtype.kind not in "biu":
        raise PysegError(
            f"the scorer must return labels, as integers or booleans, not {labels.dtype}"
        )
    return labels


def _kept_lengths(labels: Array, starts: Array, size: int, keep: int) -> Array:
    """[B]: how much to keep of each window that was cut short of its sequence's end."""
    # A break in a window's last gap does not count, since what follows it was not seen.
    is_break = labels[starts[:, None] + np.arange(size - 1)] != 0  # [B, size - 1]
    is_kept_break = is_break & (is_break.cumsum(1) <= keep)
    up_to_last_kept = np.where(is_kept_break, np.arange(1, size), 0).max(1, initial=0)
    return np.where(is_break.any(1), up_to_last_kept, max(1, size // 2))
