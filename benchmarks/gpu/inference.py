"""A forward pass through `model.logits`, from ids on the host to logits on the host."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from pyseg import Segmenter
from pyseg_kernels import Array

from ..models import SYSTEMS, VOCABULARY, random_model
from ..timing import Bench, Contenders, Row, check
from .timing import CALLS, from_torch, pytorch, race

CASES = [
    ("default", 256, 128),
    ("default", 1, 128),
    ("grown", 128, 254),
    ("grown", 1, 128),
    ("bert-4x256", 256, 128),
    ("bert-12x768", 64, 128),
]
COMPILE_MODES = ("default", "reduce-overhead")  # the second replays CUDA graphs


def _torch_logits(torch: Any, tagger: Any, body: Any, ids: Array) -> Array:
    with torch.inference_mode():
        return from_torch(body(tagger.embed(ids))[1])


def run(bench: Bench) -> Iterator[Row]:
    torch, device = pytorch()
    for name, count, length in CASES[: 1 if bench.quick else None]:
        if not (torch and bench.wants(case := f"inference {name} {count}x{length}")):
            continue
        from ..torch_peer import TorchTagger

        torch.compiler.reset()  # after a few networks, it would stop compiling new ones
        model = random_model(SYSTEMS[name])
        ids = np.random.default_rng(0).integers(VOCABULARY, size=(count, length))
        ours = Segmenter(model, "cupy").logits
        tagger = TorchTagger(model, device).to(torch.bfloat16).eval()
        bodies = {"pytorch/bf16": tagger}
        for mode in () if bench.quick else COMPILE_MODES:
            bodies[f"pytorch-compile/{mode}"] = torch.compile(tagger, mode=mode, dynamic=False)
        peers: Contenders = {
            peer: partial(_torch_logits, torch, tagger, body, ids) for peer, body in bodies.items()
        }
        expected = Segmenter(model, "numpy", "fp32").logits(ids[:1])
        for _ in range(CALLS):  # later calls take other products, or replay a graph
            check(case, ours(ids)[:1], expected, 0.05)
        for peer, logits in peers.items():
            check(f"{case}: {peer}", logits()[:1], expected, 0.1)
        yield from race(bench, case, partial(ours, ids), peers)
