"""Looking rows up in a table, and putting rows back."""

from typing import Any

import numpy as np

from .. import Array
from .sequences import last_rows


def embed(table: Array, ids: Array) -> Array:
    """Rows ids [N] of table [V, C]. The gradient is sparse: row ids[n] of the table gets dy[n]."""
    return table[ids]


def scatter(values: Array, rows: Array, count: int) -> Array:
    """[count, C], with values[n] in row rows[n] and zeros in the rest. No row is named twice."""
    spread = np.zeros((count, values.shape[1]), values.dtype)
    spread[rows] = values
    return spread


def bigram_hash(first: Any, second: Any, buckets: int) -> Any:
    """From 1 to buckets - 1, for two arrays of ids. Stored models depend on this very hash."""
    mixed = (first * 0x9E3779B1 + second * 0x85EBCA77) % 0xFFFFFFFB
    return 1 + mixed % (buckets - 1)


def bigram_buckets(ids: Array, lengths: Array, buckets: int) -> Array:
    """[N, 2]: the hash bucket of each id with the one before it, and with the one after.

    Pairs are too many for a row each, so they share rows: the hashing trick (Weinberger et al.,
    2009). Bucket 0 stands for having no neighbour.
    """
    hashed = bigram_hash(ids[:-1], ids[1:], buckets)  # [N - 1]: of each row with the next
    hashed[last_rows(lengths)[:-1]] = 0  # no pair spans two sequences
    pairs = np.zeros((len(ids), 2), np.int64)
    pairs[1:, 0] = hashed
    pairs[:-1, 1] = hashed
    return pairs
