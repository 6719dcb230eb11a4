"""Two kernels, built up one idea at a time under one signature. docs/guide/8-cpu-kernels.md goes
with them.

Each step runs on one core, beside the first step and beside NumPy on one core.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from pyseg_kernels import Array, reference
from pyseg_kernels.threads import thread_count

from ..timing import Bench, Contenders, Row, check
from . import attention, product

PRODUCTS = [(509, 331, 173), (2048, 1024, 512)]  # M, K, N
ATTENTIONS = [(16, 254, 4, 64)]  # B, the longest T, H, D


def _climb(
    bench: Bench,
    ladder: str,
    steps: Mapping[str, Callable[..., Array]],
    oracle: Callable[..., Array],
    arguments: tuple[Array, ...],
    operations: float,
) -> Iterator[Row]:
    """All the steps take turns in one race, so that their times can be compared."""
    if not bench.wants(ladder):
        return
    exact = oracle(*(x.astype(np.float64) if x.dtype == np.float32 else x for x in arguments))
    runs: Contenders = {
        f"{n}. {name}": partial(step, *arguments) for n, (name, step) in enumerate(steps.items(), 1)
    }
    with threadpool_limits(1, "blas"):
        errors = {
            name: check(f"{ladder}: {name}", run(), exact, 1e-5) for name, run in runs.items()
        }
        rows = list(
            bench.race(ladder, partial(oracle, *arguments), runs, operations * thread_count())
        )
    first = rows[0].peer_seconds
    for row in rows:
        step = replace(row.turned(f"{ladder}: {row.peer}", "numpy"), error=errors[row.peer])
        yield step
        yield replace(step, peer="step-1", peer_seconds=first, ratio=first / step.seconds)


def run(bench: Bench) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for m, k, n in PRODUCTS[: 1 if bench.quick else None]:
        factors = rng.standard_normal((m, k), np.float32), rng.standard_normal((k, n), np.float32)
        yield from _climb(
            bench, f"product {m}x{k}x{n}", product.STEPS, np.matmul, factors, 2 * m * k * n
        )
    for b, t, h, d in ATTENTIONS:
        lengths = np.linspace(t / 4, t, b).astype(np.int64)
        batch = rng.standard_normal((lengths.sum(), 3, h, d), np.float32), lengths
        operations = 4.0 * h * d * float((lengths**2).sum())
        yield from _climb(
            bench,
            f"attention {b}x{t}x{h}x{d}",
            attention.STEPS,
            reference.attention,
            batch,
            operations,
        )
