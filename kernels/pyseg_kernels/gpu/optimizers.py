"""AdamW and Muon, on many parameters at once."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from .. import Array
from ..reference.optimizers import (
    BETA1,
    BETA2,
    EPS,
    MUON_MOMENTUM,
    NEWTON_SCHULZ,
    NEWTON_SCHULZ_STEPS,
    muon_gain,
)
from .cuda import BF16, cupy
from .launch import THREADS, Kernel, activations, address, cover, whole_packs
from .product import Factor, product

JOB = np.dtype("u8, u8, u8, u8, i4, i4, f4, f4")  # as Job in optimizers.cu
MOST_BLOCKS = 256  # for one parameter

_adamw = Kernel("optimizers.cu", "adamw")
_look_ahead = Kernel("optimizers.cu", "look_ahead")
_stack_directions = Kernel("optimizers.cu", "stack_directions")
_descend = Kernel("optimizers.cu", "descend")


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
def batched_updates() -> Iterator[None]:
    """Puts off `adamw` and `muon` until the block ends, and then takes all their steps at once.

    That is one launch for AdamW, and 18 for each shape that Muon has, however many layers there
    are.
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
    waiting = _waiting.get()
    if waiting is None:
        _run([job])
    else:
        waiting.append(job)


def _job_table(jobs: list[Job]) -> tuple[tuple[int, int], Array]:
    """The grid of blocks for one launch that serves these jobs, and their records on the device."""
    largest = max(job.value.size for job in jobs)
    blocks = min(MOST_BLOCKS, cover(largest, 4 * THREADS))
    records = np.array([job.record() for job in jobs], JOB)
    return (blocks, len(jobs)), cupy.asarray(records.view(np.uint8))


def _run(jobs: list[Job]) -> None:
    adamw_jobs = []
    muon_jobs = defaultdict(list)  # by shape
    for job in jobs:
        if job.square is None:
            muon_jobs[job.value.shape].append(job)
        else:
            adamw_jobs.append(job)
    if adamw_jobs:
        grid, table = _job_table(adamw_jobs)
        _adamw(grid, table, BETA1, BETA2, EPS)
    for shape, alike in muon_jobs.items():
        _muon(alike, shape)


def _muon(jobs: list[Job], shape: tuple[int, ...]) -> None:
    """Matrices are stacked and filled out to whole packs. Rows and columns of zeros stay zero."""
    grid, table = _job_table(jobs)
    padded = [whole_packs(size) for size in shape]
    squares = cupy.zeros(len(jobs), np.float32)
    stack = cupy.zeros((len(jobs), *padded), BF16)
    _look_ahead(grid, table, MUON_MOMENTUM, squares)
    _stack_directions(grid, table, squares, EPS, shape[1], *padded, stack)
    _descend(grid, table, _orthogonalize(stack), muon_gain(shape), shape[1], *padded)


def _orthogonalize(stack: Array) -> Array:
    """Steps of x <- a x + (b A + c A²) x, in which each sum is fused into the product before it."""
    count, rows, columns = stack.shape
    a, b, c = NEWTON_SCHULZ
    side = min(rows, columns)
    x = Factor(stack, rows, columns)
    new = Factor(activations(*stack.shape), rows, columns)
    gram = Factor(activations(count, side, side), side, side)
    mixed = Factor(activations(count, side, side), side, side)
    for _ in range(NEWTON_SCHULZ_STEPS):
        left, right = (x, x.T) if rows <= columns else (x.T, x)
        product(left, right, gram.data)
        product(gram, gram, mixed.data, gain=c, addend=gram.data, addend_gain=b)
        left, right = (mixed, x) if rows <= columns else (x, mixed)
        product(left, right, new.data, addend=x.data, addend_gain=a)
        x, new = new, x
    return x.data
