"""A whole training step from a batch on the host, against PyTorch under bf16 autocast."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pyseg.models.punctuator import GROWN
from pyseg.models.registry import RECIPES
from pyseg_kernels import gpu

from ..models import random_model
from ..timing import Bench, Contenders, Row, check
from ..training import STANDARD_BERT, our_step, random_batch
from .timing import pytorch, race

CASES = ("default", "grown", "bert-4x256")


def run(bench: Bench) -> Iterator[Row]:
    torch, device = pytorch()
    for name in CASES[: 1 if bench.quick else None]:
        if not (torch and bench.wants(case := f"training step {name}")):
            continue
        from ..torch_peer import TorchTrainer

        torch.compiler.reset()  # or it would compile the next network for any shape, and less well
        recipe = RECIPES.get(name, STANDARD_BERT)
        system, settings = recipe.model.system, recipe.settings
        if name == "grown":  # the peer masks nothing, keeps every bigram, and has no average
            system = replace(GROWN, bigram_dropout=0.0)
            settings = replace(settings, mask_rate=0.0, average_steps=0)
        model = random_model(system, recipe.model.pairs)
        batch = random_batch(settings.batch_size)
        ours = partial(our_step(gpu, model, settings), batch)
        losses = [float(ours()), float(ours())]  # the second shows the first update
        peers: Contenders = {}
        for peer in ["pytorch"] if bench.quick else ["pytorch", "pytorch-compile"]:
            compiled = peer != "pytorch"
            trainer = TorchTrainer(model, settings, bf16=True, compiled=compiled, device=device)
            step = partial(trainer.queue_step, batch)
            check(f"{case}: {peer}", [float(step()), float(step())], losses, 0.05)
            peers[f"{peer}/bf16 autocast"] = step
        yield from race(bench, case, ours, peers)
