"""One step of each optimiser, in place. The dense ones also clear the gradient."""

from collections.abc import Sequence

import numpy as np

from .. import Array

BETA1 = 0.9  # how slowly AdamW's mean of the gradient forgets
BETA2 = 0.98  # likewise for the mean of its square
EPS = 1e-8
MUON_MOMENTUM = 0.95
NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315
NEWTON_SCHULZ_STEPS = 5


def adamw(
    value: Array, grad: Array, mean: Array, square: Array, step: int, rate: float, decay: float
) -> None:
    """AdamW (Loshchilov and Hutter, 2019). `step` counts from 1.

    Move against the gradient's running mean, over its running root mean square. Both start at zero,
    which the divisions by 1 - β^step make up for.
    """
    mean += (1 - BETA1) * (grad - mean)
    square += (1 - BETA2) * (grad * grad - square)
    direction = mean / (1 - BETA1**step) / (np.sqrt(square / (1 - BETA2**step)) + EPS)
    value -= rate * (direction + decay * value)
    grad[:] = 0


def orthogonalize(x: Array) -> Array:
    """Bring every singular value of x, whose norm is at most 1, close to 1.

    Each Newton-Schulz step is x <- (a + b A + c A²) x, with A = x xᵀ.
    """
    if x.shape[0] > x.shape[1]:
        return orthogonalize(x.T).T  # the same result, from a smaller A
    a, b, c = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = x @ x.T
        x = a * x + (b * gram + c * (gram @ gram)) @ x
    return x


def muon_gain(shape: tuple[int, ...]) -> float:
    """Scales an orthogonal update to AdamW's size (Liu et al., 2025), so both share a rate."""
    return 0.2 * max(shape) ** 0.5


def muon(value: Array, grad: Array, mean: Array, rate: float, decay: float) -> None:
    """Muon (Jordan et al., 2024).

    Move a matrix against its Nesterov momentum, orthogonalised so that no direction dominates.
    """
    mean += (1 - MUON_MOMENTUM) * (grad - mean)
    ahead = grad + MUON_MOMENTUM * (mean - grad)
    direction = orthogonalize(ahead / (np.linalg.norm(ahead) + EPS))
    value -= rate * (muon_gain(value.shape) * direction + decay * value)
    grad[:] = 0


def adagrad_rows(
    table: Array, ids: Sequence[Array], grads: Sequence[Array], square: Array, rate: float
) -> None:
    """Adagrad (Duchi et al., 2011), on the rows `ids` of table [V, C] alone.

    `square` [V] holds one sum of squares for each row. The gradient comes in parts: grads[i][n]
    belongs to row ids[i][n].
    """
    rows, which = np.unique(np.concatenate(ids), return_inverse=True)
    grad = np.zeros((len(rows), table.shape[1]), table.dtype)
    np.add.at(grad, which, np.concatenate(grads))
    square[rows] += (grad * grad).mean(1)
    table[rows] -= rate * grad / (np.sqrt(square[rows, None]) + EPS)
