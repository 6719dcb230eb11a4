"""Autotuning: choosing between our product and cuBLAS's, shape by shape, on the GPU in hand.

The two take turns at a shape's first few real products, between events that the device stamps with
the time. No product is made twice, and nobody waits for the stamps: they are read once they exist.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import Array
from .cublas import Unsupported, cublas_product
from .cuda import cupy
from .launch import PACK
from .product import Factor, product

CANDIDATES: tuple[Callable[..., None], ...] = product, cublas_product
ROUNDS = 4  # the best counts, since a first call also compiles or loads
TRIALS = ROUNDS * len(CANDIDATES)
# Bytes that the device clears before a trial. That gives Python time to queue the whole of it, so
# that the stamps time the product and not its launch.
HEAD_START = 200_000_000


class Trial(NamedTuple):
    candidate: Callable[..., None]
    started: Any  # an event on the device
    ended: Any
    multiply_adds: int

    def cost(self) -> float:
        return cupy.cuda.get_elapsed_time(self.started, self.ended) / self.multiply_adds


class Autotuner:
    """Makes the products of one shape."""

    def __init__(self) -> None:
        self.trials: list[Trial] = []
        self.fastest: Callable[..., None] | None = None

    def __call__(self, a: Factor, b: Factor, *outputs: Array | None) -> None:
        if self.fastest is None and len(self.trials) < TRIALS:
            try:
                self._try_next(a, b, *outputs)
                return
            except Unsupported:
                self.fastest = product
        if self.fastest is None and self.trials[-1].ended.done:
            self.fastest = min(self.trials, key=Trial.cost).candidate
        multiply = self.fastest or CANDIDATES[0]
        multiply(a, b, *outputs)

    def _try_next(self, a: Factor, b: Factor, *outputs: Array | None) -> None:
        candidate = CANDIDATES[len(self.trials) % len(CANDIDATES)]
        started = cupy.cuda.Event()
        ended = cupy.cuda.Event()
        cupy.zeros(HEAD_START, "uint8")
        started.record()
        candidate(a, b, *outputs)
        ended.record()
        self.trials.append(Trial(candidate, started, ended, a.rows * a.columns * b.columns))


autotuners: defaultdict[tuple[int, ...], Autotuner] = defaultdict(Autotuner)


def fastest_product(
    a: Factor,
    b: Factor,
    out: Array | None,
    bias: Array | None = None,
    activated: Array | None = None,
) -> None:
    """`product`, by whichever is faster. Batches vary, so their rows count to a power of two."""
    if not (a.rows and a.columns):
        return
    if b.columns % PACK:
        product(a, b, out, bias, activated)
        return
    length, width = (a.columns, a.rows) if a.transposed else (a.rows, a.columns)
    shape = length.bit_length(), width, b.columns, a.transposed, b.transposed
    autotuners[*shape, out is None, activated is None](a, b, out, bias, activated)
