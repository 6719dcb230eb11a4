"""Cutting paragraphs of any length into windows that a model can read."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, first_rows, positions, run_rows


class Windows(NamedTuple):
    """B windows on paragraphs that lie end to end. Each field is [B]."""

    starts: Array
    lengths: Array
    opens: Array  # whether the window starts where its paragraph does
    closes: Array  # whether it ends where its paragraph does

    def select(self, which: Array | slice) -> Windows:
        return Windows(*(field[which] for field in self))

    def indices(self) -> Array:
        """The position of each character of each window."""
        return run_rows(self.starts, self.lengths)


def _divide_rounding_up(a: Array, b: Array | int) -> Array:
    return -(-a // b)


def overlapping_windows(lengths: Array, size: int, margin: int) -> tuple[Windows, Array]:
    """The fewest and shortest windows of at most `size`, with neighbours sharing 2 * margin.

    Also returns bounds [B + 1]. Window b labels the positions from bounds[b] to bounds[b + 1],
    each of which has at least `margin` characters of context on the side of any cut.
    """
    overlap = 2 * margin
    counts = np.maximum(1, _divide_rounding_up(lengths - overlap, size - overlap))

    # Each of these is [B]. A window is number `index` of the `count` in its paragraph.
    index = positions(counts)
    count = counts.repeat(counts)
    paragraph_start = first_rows(lengths).repeat(counts)
    span = (lengths - overlap).repeat(counts)  # which the windows divide evenly, then overlap

    starts = paragraph_start + span * index // count
    stops = paragraph_start + span * (index + 1) // count + overlap
    windows = Windows(starts, stops - starts, opens=index == 0, closes=index == count - 1)
    bounds = np.append(np.where(windows.opens, starts, starts + margin), lengths.sum())
    return windows, bounds


def random_windows(starts: Array, lengths: Array, size: int, rng: np.random.Generator) -> Windows:
    """The fewest windows of at most `size` that hold each character once: cut at random, shuffled.

    `starts` and `lengths` are the paragraphs'.
    """
    counts = _divide_rounding_up(lengths, size)

    # Each of these is [B]. A window is number `index` of the `count` in its paragraph.
    index = positions(counts)
    count = counts.repeat(counts)
    paragraph_start = starts.repeat(counts)
    paragraph_length = lengths.repeat(counts)
    opens = index == 0
    closes = index == count - 1

    # Cut evenly, and then move each cut by up to half of the room that its windows have to spare.
    even_starts = paragraph_start + paragraph_length * index // count
    room = (size - _divide_rounding_up(paragraph_length, count)) // 2
    shifts = rng.integers(-room, room + 1)
    window_starts = np.where(opens, even_starts, even_starts + shifts)
    next_starts = np.roll(window_starts, -1)
    window_stops = np.where(closes, paragraph_start + paragraph_length, next_starts)

    windows = Windows(window_starts, window_stops - window_starts, opens, closes)
    return windows.select(rng.permutation(len(window_starts)))
