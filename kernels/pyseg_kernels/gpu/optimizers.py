"""AdamW and Muon, on many parameters at once."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from .. import Array
from ..reference.optimizers import BETA1, BETA2, EPS, MUON_MOMENTUM, NEWTON_SCHULZ, muon_gain
from .cuda import BF16, cupy
from .launch import THREADS, Kernel, activations, address, cover, whole_packs
from .product import Factor, product

JOB = np.dtype("u8, u8, u8, u8, i4, i4, f4, f4")  # as Job in optimizers.cu
MOST_BLOCKS = 256  # for one parameter

_adamw, _look_ahead, _stack_directions, _descend = (
    Kernel("optimizers.cu", name) for name in ("adamw", "look_ahead", "stack_directions", "descend")
)


class Job(NamedTuple):
    value: Array
    grad: Array
    mean: Array
    square: Array | None  # None for Muon
    step: int
    rate: float
    decay: float

    def record(self) -> tuple[Any, ...]:
        addresses = [0 if x is None else address(x, np.float32) for x in self[:4]]
        return *addresses, self.value.size, self.step, self.rate, self.decay


_waiting: ContextVar[list[Job] | None] = ContextVar("waiting", default=None)


@contextmanager
def together() -> Iterator[None]:
    """Puts off `adamw` and `muon` until the end of the block, and then takes all their steps at once.

    That is one launch for AdamW, and 18 for each shape that Muon has, however many layers there are.
    """
    jobs: list[Job] = []
    outer = _waiting.set(jobs)
    try:
        yield
    finally:
        _waiting.reset(outer)
    _run(jobs)


def adamw(
    value: Array, grad: Array, mean: Array, square: Array, step: int, rate: float, decay: float
) -> None:
    _submit(Job(value, grad, mean, square, step, rate, decay))


def muon(value: Array, grad: Array, mean: Array, rate: float, decay: float) -> None:
    _submit(Job(value, grad, mean, None, 0, rate, decay))


def _submit(job: Job) -> None:
    if (waiting := _waiting.get()) is None:
        _run([job])
    else:
        waiting.append(job)


def _run(jobs: list[Job]) -> None:
    groups = defaultdict(list)
    for job in jobs:
        groups[job.value.shape if job.square is None else None].append(job)
    for shape, group in groups.items():
        table = cupy.asarray(np.array([job.record() for job in group], JOB).view(np.uint8))
        grid = (
            min(MOST_BLOCKS, cover(max(job.value.size for job in group), 4 * THREADS)),
            len(group),
        )
        if shape is None:
            _adamw(grid, table, BETA1, BETA2, EPS)
        else:
            _muon(grid, table, shape)


def _muon(grid: tuple[int, int], table: Array, shape: tuple[int, ...]) -> None:
    """Matrices are stacked and filled out to whole packs. Rows and columns of zeros stay zero."""
    count, padded = grid[1], tuple(map(whole_packs, shape))
    squares, stack = cupy.zeros(count, np.float32), cupy.zeros((count, *padded), BF16)
    _look_ahead(grid, table, MUON_MOMENTUM, squares)
    _stack_directions(grid, table, squares, EPS, shape[1], *padded, stack)
    _descend(grid, table, _orthogonalize(stack), muon_gain(shape), shape[1], *padded)


def _orthogonalize(stack: Array) -> Array:
    """The reference's steps as x <- a x + (b A + c A²) x, so that each sum is the tail of a product."""
    (count, rows, columns), (a, b, c) = stack.shape, NEWTON_SCHULZ
    wide, side = rows <= columns, min(rows, columns)
    x, new = Factor(stack, rows, columns), Factor(activations(*stack.shape), rows, columns)
    gram, mixed = (Factor(activations(count, side, side), side, side) for _ in range(2))
    for _ in range(5):
        product(*((x, x.T) if wide else (x.T, x)), gram.data)
        product(gram, gram, mixed.data, gain=c, addend=gram.data, addend_gain=b)
        product(*((mixed, x) if wide else (x, mixed)), new.data, addend=x.data, addend_gain=a)
        x, new = new, x
    return x.data
