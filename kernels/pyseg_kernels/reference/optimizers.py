"""One step of each optimiser, in place. The dense ones also clear the gradient."""

from collections.abc import Callable, Sequence

import numpy as np

from .. import Array

BETA1, BETA2, EPS = 0.9, 0.98, 1e-8
MUON_MOMENTUM = 0.95
NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315
NEWTON_SCHULZ_STEPS = 5


def adamw(
    value: Array, grad: Array, mean: Array, square: Array, step: int, rate: float, decay: float
) -> None:
    """Move against the gradient's running mean, over its running root mean square. `step` counts from 1."""
    mean += (1 - BETA1) * (grad - mean)
    square += (1 - BETA2) * (grad * grad - square)
    direction = mean / (1 - BETA1**step) / (np.sqrt(square / (1 - BETA2**step)) + EPS)
    value -= rate * (direction + decay * value)
    grad[:] = 0


def orthogonalize(x: Array, matmul: Callable[[Array, Array], Array] = np.matmul) -> Array:
    """Bring every singular value of x, whose norm is at most 1, close to 1.

    Five Newton-Schulz steps x <- (a + b A + c A²) x with A = x xᵀ, with Keller Jordan's coefficients.
    A is taken on the shorter side, where it is smaller.
    """
    a, b, c = NEWTON_SCHULZ
    wide = x.shape[0] <= x.shape[1]
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matmul(x, x.T) if wide else matmul(x.T, x)
        factor = matmul(gram, gram)
        factor *= c
        gram *= b
        factor += gram
        factor.flat[:: len(factor) + 1] += a
        x = matmul(factor, x) if wide else matmul(x, factor)
    return x


def muon_gain(shape: tuple[int, ...]) -> float:
    """Scales an orthogonal update to the size of AdamW's, so that one learning rate serves both."""
    return 0.2 * max(shape) ** 0.5


def muon(value: Array, grad: Array, mean: Array, rate: float, decay: float) -> None:
    """Move a matrix against its Nesterov momentum, orthogonalised so that no direction dominates."""
    mean += (1 - MUON_MOMENTUM) * (grad - mean)
    ahead = grad + MUON_MOMENTUM * (mean - grad)
    direction = orthogonalize(ahead / (np.linalg.norm(ahead) + EPS))
    value -= rate * (muon_gain(value.shape) * direction + decay * value)
    grad[:] = 0


def adagrad_rows(
    table: Array, ids: Sequence[Array], grads: Sequence[Array], square: Array, rate: float
) -> None:
    """Adagrad on the rows `ids` of table [V, C] alone, with one sum of squares [V] for each row.

    The gradient comes in parts: grads[i][n] belongs to row ids[i][n].
    """
    rows, which = np.unique(np.concatenate(ids), return_inverse=True)
    grad = np.zeros((len(rows), table.shape[1]), table.dtype)
    np.add.at(grad, which, np.concatenate(grads))
    square[rows] += (grad * grad).mean(1)
    table[rows] -= rate * grad / (np.sqrt(square[rows, None]) + EPS)
