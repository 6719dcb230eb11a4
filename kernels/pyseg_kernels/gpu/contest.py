"""Choosing between our product and cuBLAS's, shape by shape, on the GPU in hand.

The two take turns at a shape's first few real products, between events that the device stamps with the
time. No product is made twice, and nobody waits for the stamps: they are read once they are there.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from .. import Array
from .cuda import cupy
from .product import Factor, cublas_product, product

CONTENDERS: tuple[Callable[..., None], ...] = product, cublas_product
ROUNDS = 4  # the best counts, since a first call also compiles or loads


class Contest:
    def __init__(self) -> None:
        self.laps: list[
            tuple[Any, Any, int]
        ] = []  # the events before and after, and the multiply-adds
        self.winner: Callable[..., None] | None = None

    def __call__(self, a: Factor, b: Factor, *rest: Array | None) -> None:
        if len(self.laps) < ROUNDS * len(CONTENDERS):
            before, after = cupy.cuda.Event(), cupy.cuda.Event()
            before.record()
            CONTENDERS[len(self.laps) % len(CONTENDERS)](a, b, *rest)
            after.record()
            self.laps.append((before, after, a.rows * a.columns * b.columns))
            return
        if self.winner is None and self.laps[-1][1].done:
            costs = [
                cupy.cuda.get_elapsed_time(before, after) / work
                for before, after, work in self.laps
            ]
            self.winner = CONTENDERS[costs.index(min(costs)) % len(CONTENDERS)]
        (self.winner or CONTENDERS[0])(a, b, *rest)


contests: defaultdict[tuple[int, ...], Contest] = defaultdict(Contest)


def fastest_product(
    a: Factor, b: Factor, out: Array, bias: Array | None = None, activated: Array | None = None
) -> None:
    """`product`, by whichever is faster. Batches vary, so their rows count only to a power of two."""
    if not (a.rows and a.columns):
        return
    length, width = (a.columns, a.rows) if a.transposed else (a.rows, a.columns)
    shape = length.bit_length(), width, b.columns, a.transposed, b.transposed, activated is None
    contests[shape](a, b, out, bias, activated)
