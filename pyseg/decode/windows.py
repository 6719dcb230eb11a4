"""Cutting paragraphs of any length into windows that a model can read."""

from typing import NamedTuple

import numpy as np

from pyseg_kernels import Array
from pyseg_kernels.reference.sequences import first_rows, positions, run_rows


class Windows(NamedTuple):
    """B windows on paragraphs that lie end to end. Each field is [B]."""

    starts: Array
    lengths: Array
    opens: Array  # whether the window starts where its paragraph does
    closes: Array  # whether it ends where its paragraph does

    def select(self, which: Array | slice) -> "Windows":
        return Windows(*(field[which] for field in self))

    def indices(self) -> Array:
        """The position of each character of each window."""
        return run_rows(self.starts, self.lengths)


def overlapping_windows(lengths: Array, size: int, margin: int) -> tuple[Windows, Array]:
    """The fewest and shortest windows of at most `size` in which neighbours share 2 * margin characters.

    Also returns bounds [B + 1]: window b answers for the positions bounds[b] to bounds[b + 1], each of
    which has at least `margin` characters of context towards any cut.
    """
    counts = np.maximum(1, -((2 * margin - lengths) // (size - 2 * margin)))
    place, count = positions(counts), counts.repeat(counts)
    origin, stride = first_rows(lengths).repeat(counts), (lengths - 2 * margin).repeat(counts)
    starts = origin + stride * place // count
    stops = origin + stride * (place + 1) // count + 2 * margin
    bounds = np.append(starts + margin * (place > 0), lengths.sum())
    return Windows(starts, stops - starts, place == 0, place == count - 1), bounds


def random_windows(starts: Array, lengths: Array, size: int, rng: np.random.Generator) -> Windows:
    """The fewest windows of at most `size` that hold each character once, cut at random and shuffled."""
    counts = -(-lengths // size)
    place, count = positions(counts), counts.repeat(counts)
    origin, length = starts.repeat(counts), lengths.repeat(counts)
    # Even cuts, each moved by up to half of the room that its two windows have to spare.
    room = (size - -(-length // count)) // 2
    first = origin + length * place // count + (place > 0) * rng.integers(-room, room + 1)
    closes = place == count - 1
    stops = np.where(closes, origin + length, np.roll(first, -1))
    return Windows(first, stops - first, place == 0, closes).select(rng.permutation(len(first)))
