"""Finding the sequences of a batch, which lie end to end."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, pairwise

import numpy as np

from .. import Array


def spans(lengths: Array) -> Iterator[slice]:
    """The rows of each sequence."""
    for stop, length in zip(np.cumsum(lengths).tolist(), lengths.tolist(), strict=True):
        yield slice(stop - length, stop)


def first_rows(lengths: Array) -> Array:
    return lengths.cumsum() - lengths


def last_rows(lengths: Array) -> Array:
    return lengths.cumsum() - 1


def positions(lengths: Array) -> Array:
    """Each row's place in its own sequence: lengths [2, 3] give [0, 1, 0, 1, 2]."""
    firsts = first_rows(lengths).repeat(lengths)
    return np.arange(len(firsts)) - firsts


def run_rows(starts: Array, lengths: Array) -> Array:
    """The rows of runs that lie anywhere: starts [7, 3] and lengths [2, 3] give [7, 8, 3, 4, 5]."""
    return starts.repeat(lengths) + positions(lengths)


def steps(lengths: Array, reverse: bool = False) -> list[tuple[Array, Array]]:
    """For each step t of a recurrence: the sequences that are longer than t, and their rows at that step."""
    ends = lengths.cumsum()
    running = [np.flatnonzero(lengths > t) for t in range(lengths.max(initial=0))]
    return [
        (b, ends[b] - 1 - t if reverse else ends[b] - lengths[b] + t) for t, b in enumerate(running)
    ]


def split_evenly(lengths: Array, rows: int, multiple: int = 1) -> list[slice]:
    """Runs of sequences with about `rows` rows each, in a number that `multiple` threads can share."""
    sizes = lengths.tolist()  # plain Python is quicker than NumPy on a small batch
    ends = [0, *accumulate(sizes)]
    count = multiple * -(-ends[-1] // (rows * multiple))

    def nearest_end(run: int) -> int:
        return bisect_left(
            range(len(sizes)), run * ends[-1] / count, key=lambda i: ends[i] + sizes[i] / 2
        )

    edges = [0, *map(nearest_end, range(1, count)), len(sizes)]
    return [slice(start, stop) for start, stop in pairwise(edges) if start < stop]
