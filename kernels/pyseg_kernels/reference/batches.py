"""The integer work on a batch, which is done where its ids are."""

import numpy as np

from .. import Array
from .sequences import last_rows, positions

DISTANCES = 8  # to a break: 0 to 6, and "7 or more"


def cut(
    ids: Array, labels: Array, starts: Array, lengths: Array, frames: Array
) -> tuple[Array, Array]:
    """B windows on a text of ids [T] and labels [T, L], each between its two frames [B, 2], labelled -1."""
    t, last = positions(lengths + 2), last_rows(lengths + 2)
    places = (starts.repeat(lengths + 2) + t - 1).clip(0, len(ids) - 1)
    ids, labels = ids[places].astype(np.int64), labels[places].astype(np.int64)
    edges = np.stack([last - lengths - 1, last], 1)
    ids[edges], labels[edges] = frames, -1
    return ids, labels


def bigram_buckets(ids: Array, lengths: Array, buckets: int) -> Array:
    """[N, 2]: the hash bucket of each character with the one before it, and with the one after.

    Bucket 0 stands for having no neighbour. Stored models depend on this hash.
    """
    hashed = (ids[:-1] * 0x9E3779B1 + ids[1:] * 0x85EBCA77) % 0xFFFFFFFB % (buckets - 1) + 1
    hashed[lengths.cumsum()[:-1] - 1] = 0
    pairs = np.zeros((len(ids), 2), np.int64)
    pairs[1:, 0] = pairs[:-1, 1] = hashed
    return pairs


def _distances_to_break(labels: Array) -> Array:
    """How far ahead the next break is, from each gap; -1 where the window ends before that is known."""
    place = np.arange(len(labels))
    stop = np.minimum.accumulate(np.where(labels != 0, place, len(labels) - 1)[::-1])[::-1]
    distance = np.minimum(stop - place, DISTANCES - 1)
    return np.where((labels[stop] > 0) | (distance == DISTANCES - 1), distance, -1)


def side_targets(labels: Array) -> tuple[Array, Array]:
    """For each character, how many follow it in its clause, and how many precede it."""
    behind = np.roll(_distances_to_break(labels[::-1])[::-1], 1)
    return _distances_to_break(labels), np.where(labels >= 0, behind, -1)
