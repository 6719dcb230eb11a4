"""Looking rows up in a table, and putting rows back."""

import numpy as np

from .. import Array


def embed(table: Array, ids: Array) -> Array:
    """Rows ids [N] of table [V, C]. The gradient is sparse: row ids[n] of the table gets dy[n]."""
    return table[ids]


def scatter(values: Array, rows: Array, count: int) -> Array:
    """[count, C], with values[n] in row rows[n] and zeros in the rest. No row is named twice."""
    spread = np.zeros((count, values.shape[1]), values.dtype)
    spread[rows] = values
    return spread
