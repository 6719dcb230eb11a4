"""A whole training step: forward, backward and the optimisers.

A plain case trains as its recipe does, with int8 products, against PyTorch in the faster of fp32 and
bf16 autocast. An "-fp32" case holds both sides to fp32.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from typing import SupportsFloat

import numpy as np

from pyseg.models.model import Model
from pyseg.models.registry import RECIPES
from pyseg.models.shared.loss import Batch
from pyseg.models.shared.recipe import Settings
from pyseg.train.trainer import Trainer
from pyseg_kernels import Backend, cpu, reference

from .models import SYSTEMS, VOCABULARY, forward_operations, random_model
from .timing import Bench, Contenders, Row, check, installed

LENGTH = 128
Step = Callable[[Batch], SupportsFloat]
# With AdamW, as it is usually trained.
STANDARD_BERT = replace(
    RECIPES["bert"], settings=replace(RECIPES["bert"].settings, muon=False, learning_rate=0.0005)
)


def our_step(ops: Backend, model: Model, settings: Settings) -> Step:
    trainer, steps = Trainer(ops, model, settings, seed=0), count()
    return lambda batch: trainer.step(batch, next(steps), 1.0)


def _peers(model: Model, settings: Settings, quick: bool) -> dict[str, Step]:
    peers = {} if quick else {"numpy": our_step(reference, model, replace(settings, int8=False))}
    if installed("torch"):
        from .torch_peer import TorchTrainer, has_bf16

        precisions = ["fp32", "bf16"] if settings.int8 and has_bf16() else ["fp32"]
        for peer in ["pytorch"] if quick else ["pytorch", "pytorch-compile"]:
            for precision in precisions:
                trainer = TorchTrainer(
                    model, settings, bf16=precision == "bf16", compiled=peer != "pytorch"
                )
                peers[f"{peer}/{precision}"] = trainer.step
    return peers


def random_batch(rows: int) -> Batch:
    """Characters as unevenly common as real ones, and a mark after one in five."""
    rng = np.random.default_rng(0)
    ids = (VOCABULARY ** rng.random(rows)).astype(np.int64)
    labels = rng.integers(1, (8, 14, 5), (rows, 3)) * (rng.random((rows, 3)) < 0.2)
    named = dict(zip(("mark", "quotation", "title"), labels.T.copy(), strict=True))
    return Batch(ids, np.full(rows // LENGTH, LENGTH), named)


def run(bench: Bench) -> Iterator[Row]:
    for name, recipe in (("default", RECIPES["default"]), ("bert-4x256", STANDARD_BERT)):
        cases = {name: recipe.settings}
        if not bench.quick:
            cases[f"{name}-fp32"] = replace(recipe.settings, int8=False)
        for case, settings in cases.items():
            if not bench.wants(case):
                continue
            model = random_model(SYSTEMS[name], recipe.model.pairs)
            batch = random_batch(
                min(settings.batch_size, 4096) if bench.quick else settings.batch_size
            )
            ours, peers = our_step(cpu, model, settings), _peers(model, settings, bench.quick)
            losses = [ours(batch), ours(batch)]  # the second shows the first update
            for peer, step in peers.items():
                check(f"{case}: {peer}", [step(batch), step(batch)], losses, 0.05)
            timed: Contenders = {peer: partial(step, batch) for peer, step in peers.items()}
            operations = 3 * forward_operations(SYSTEMS[name], len(batch.lengths), LENGTH)
            yield from bench.race(
                case, partial(ours, batch), timed, operations, "int8" if settings.int8 else "fp32"
            )
