"""Optimiser steps, each in as few passes over memory as it can be."""

import math
from collections.abc import Sequence

import numpy as np

from .. import Array
from ..reference.optimizers import BETA1, BETA2, EPS, MUON_MOMENTUM, muon_gain
from .access import load, store
from .jit import kernel
from .memory import empty
from .newton_schulz import orthogonalize
from .target import LANES
from .vector import first_lane, fma, splat, sqrt, total


@kernel
def _adamw(
    value: Array, grad: Array, mean: Array, square: Array, step: int, rate: float, decay: float
) -> None:
    mean_gain = 1 / (1 - BETA1**step)
    square_gain = 1 / (1 - BETA2**step)
    for j in range(0, len(value), LANES):
        g = load(grad, j)
        m = load(mean, j)
        v = load(square, j)
        m += (1 - BETA1) * (g - m)
        v += (1 - BETA2) * (g * g - v)
        direction = m * mean_gain / (sqrt(v * square_gain) + EPS)
        store(value, j, load(value, j) - rate * fma(decay, load(value, j), direction))
        store(mean, j, m)
        store(square, j, v)
        store(grad, j, splat(0.0))


def adamw(
    value: Array, grad: Array, mean: Array, square: Array, step: int, rate: float, decay: float
) -> None:
    _adamw(value.ravel(), grad.ravel(), mean.ravel(), square.ravel(), step, rate, decay)


@kernel
def _look_ahead(grad: Array, mean: Array) -> None:
    """Update the momentum, and replace the gradient with the Nesterov direction, of norm 1."""
    squares = splat(0.0)
    for j in range(0, len(grad), LANES):
        g = load(grad, j)
        m = load(mean, j)
        m += (1 - MUON_MOMENTUM) * (g - m)
        g += MUON_MOMENTUM * (m - g)
        squares = fma(g, g, squares)
        store(mean, j, m)
        store(grad, j, g)
    gain = 1 / (sqrt(total(squares)) + EPS)
    for j in range(0, len(grad), LANES):
        store(grad, j, load(grad, j) * gain)


@kernel
def _descend(
    value: Array, direction: Array, gain: float, rate: float, decay: float, grad: Array
) -> None:
    for j in range(0, len(value), LANES):
        old = load(value, j)
        store(value, j, old - rate * fma(decay, old, gain * load(direction, j)))
        store(grad, j, splat(0.0))


def muon(value: Array, grad: Array, mean: Array, rate: float, decay: float) -> None:
    _look_ahead(grad.ravel(), mean.ravel())
    direction = orthogonalize(grad)
    _descend(value.ravel(), direction.ravel(), muon_gain(value.shape), rate, decay, grad.ravel())


@kernel
def _adagrad_rows(
    table: Array, ids: Array, order: Array, grads: Array, square: Array, rate: float, grad: Array
) -> None:
    """`order` brings equal ids together, and `grad` [C] sums each one's gradient."""
    width = table.shape[1]
    for place, n in enumerate(order):
        row = ids[n]
        for j in range(0, width, LANES):
            store(grad, j, load(grad, j) + load(grads, (n, j)))
        is_last_of_its_row = place + 1 == len(order) or ids[order[place + 1]] != row
        if is_last_of_its_row:
            squares = splat(0.0)
            for j in range(0, width, LANES):
                squares = fma(load(grad, j), load(grad, j), squares)
            square[row] += first_lane(total(squares)) / width
            gain = rate / (math.sqrt(square[row]) + EPS)
            for j in range(0, width, LANES):
                store(table, (row, j), load(table, (row, j)) - gain * load(grad, j))
                store(grad, j, splat(0.0))


def adagrad_rows(
    table: Array, ids: Sequence[Array], grads: Sequence[Array], square: Array, rate: float
) -> None:
    rows = np.concatenate(ids)
    width = table.shape[1]
    joined = np.concatenate(grads, out=empty((len(rows), width)))
    order = np.argsort(rows, kind="stable")
    _adagrad_rows(table, rows, order, joined, square, rate, grad=np.zeros(width, np.float32))
