"""Finding the sequences of a batch, which lie end to end."""

import math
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
    """For each step t of a recurrence: the sequences longer than t, and their rows at that step."""
    starts = last_rows(lengths) if reverse else first_rows(lengths)
    stride = -1 if reverse else 1
    running = [np.flatnonzero(lengths > t) for t in range(lengths.max(initial=0))]
    return [(b, starts[b] + stride * t) for t, b in enumerate(running)]


def split_evenly(lengths: Array, rows: int, multiple: int = 1) -> list[slice]:
    """Runs of sequences with about `rows` rows each, in a number that `multiple` threads share."""
    sizes = lengths.tolist()  # plain Python is quicker than NumPy on a small batch
    starts = [0, *accumulate(sizes)]
    total = starts[-1]
    count = multiple * math.ceil(total / (rows * multiple))

    def middle(sequence: int) -> float:
        return starts[sequence] + sizes[sequence] / 2

    # A sequence goes to the run that its middle row falls in.
    sequences = range(len(sizes))
    cuts = [bisect_left(sequences, run * total / count, key=middle) for run in range(1, count)]
    edges = [0, *cuts, len(sizes)]
    return [slice(start, stop) for start, stop in pairwise(edges) if start < stop]
