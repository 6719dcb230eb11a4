"""Timing work that is only queued when a call returns."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from pyseg_kernels.gpu.cuda import cupy

from ..timing import Bench, Contenders, Row, installed

CALLS = 16  # between two waits for the device


@cache
def pytorch() -> tuple[Any, str]:
    """PyTorch and its name for the GPU, or None where it cannot use one."""
    if installed("torch"):
        from ..torch_peer import torch

        if torch.cuda.is_available():
            return torch, "cuda"
        print("leaving out PyTorch, whose build here has no CUDA", file=sys.stderr)
    return None, ""


def from_torch(tensor: Any) -> Any:
    return tensor.detach().float().cpu().numpy()


def race(bench: Bench, case: str, ours: Callable[[], Any], peers: Contenders) -> Iterator[Row]:
    """By the wall clock, so every contender pays for its own launches."""

    def finished(function: Callable[[], Any]) -> Callable[[], None]:
        def run() -> None:
            for _ in range(CALLS):
                function()
            cupy.cuda.Device().synchronize()

        run()  # which also lets the autotuner choose among the products
        return run

    for row in bench.race(
        case, finished(ours), {name: finished(peer) for name, peer in peers.items()}
    ):
        yield replace(row, seconds=row.seconds / CALLS, peer_seconds=row.peer_seconds / CALLS)
