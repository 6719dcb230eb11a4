"""Finding the sequences of a batch, which lie end to end."""

from collections.abc import Iterator

import numpy as np

from .. import Array


def spans(lengths: Array) -> Iterator[slice]:
    """The rows of each sequence."""
    for stop, length in zip(np.cumsum(lengths).tolist(), lengths.tolist(), strict=True):
        yield slice(stop - length, stop)


def positions(lengths: Array) -> Array:
    """Each row's place in its own sequence: lengths [2, 3] give [0, 1, 0, 1, 2]."""
    ends = lengths.cumsum()
    return np.arange(ends[-1] if len(ends) else 0) - (ends - lengths).repeat(lengths)


def steps(lengths: Array, reverse: bool = False) -> list[tuple[Array, Array]]:
    """For each step t of a recurrence: the sequences that are longer than t, and their rows at that step."""
    ends = lengths.cumsum()
    running = [np.flatnonzero(lengths > t) for t in range(lengths.max(initial=0))]
    return [(b, ends[b] - 1 - t if reverse else ends[b] - lengths[b] + t) for t, b in enumerate(running)]
