"""Embeddings and linear maps."""

import numpy as np

from .. import Array
from . import activation


def embed(table: Array, ids: Array) -> Array:
    """Rows ids [N] of table [V, C]. The gradient is sparse: row ids[n] of the table gets dy[n]."""
    return table[ids]


def scatter(values: Array, rows: Array, count: int) -> Array:
    """[count, C], with values[n] in row rows[n] and zeros in the rest. No row is named twice."""
    spread = np.zeros((count, values.shape[1]), values.dtype)
    spread[rows] = values
    return spread


def linear(x: Array, weight: Array, bias: Array, gelu: bool) -> tuple[Array, Array | None]:
    """z = x [N, I] @ weight [I, O] + bias. Returns (z, None), or with `gelu`, (gelu(z), z)."""
    z = x @ weight + bias
    return (activation.gelu(z), z) if gelu else (z, None)


def linear_backward(
    dy: Array, x: Array, weight: Array, z: Array | None, dweight: Array, dbias: Array
) -> Array:
    """z[n, o] = Σ_i x[n, i] weight[i, o] + bias[o], so each factor's gradient is dz times the other."""
    dz = dy if z is None else activation.gelu_backward(dy, z)
    dweight += x.T @ dz
    dbias += dz.sum(0)
    return dz @ weight.T


def pack(weight: Array) -> Array:
    """Weights that will not change again, laid out as this back end's `packed_linear` likes them."""
    return weight


def packed_linear(x: Array, packed: Array, bias: Array, gelu: bool) -> Array:
    """The output of `linear`, from pack(weight)."""
    return linear(x, packed, bias, gelu)[0]
