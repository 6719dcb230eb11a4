"""A whole training step, against PyTorch eager under bf16 autocast. Both are handed a batch on the host."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pyseg.train.recipes import LARGE, RECIPES
from pyseg_kernels import gpu

from ..models import random_model
from ..timing import Bench, Row, check
from ..training import STANDARD_BERT, our_step, random_batch
from .timing import pytorch, race

CASES = ("default", "large", "bert-4x256")


def run(bench: Bench) -> Iterator[Row]:
    torch, device = pytorch()
    for name in CASES[: 1 if bench.quick else None]:
        if not (torch and bench.wants(case := f"training step {name}")):
            continue
        from ..torch_peer import TorchTrainer

        recipe = RECIPES.get(name, STANDARD_BERT)
        if name == "large":  # the peer has no cloze head, and keeps every bigram
            plain = replace(LARGE, bigram_dropout=0.0), replace(recipe.settings, masked=0.0)
            recipe = replace(recipe, architecture=plain[0], settings=plain[1])
        model, batch = (
            random_model(recipe.architecture, recipe.pairs),
            random_batch(recipe.settings.characters),
        )
        ours = partial(our_step(gpu, model, recipe.settings), batch)
        theirs = partial(
            TorchTrainer(model, recipe.settings, bf16=True, device=device).queue_step, batch
        )
        losses = [float(ours()), float(ours())]  # the second shows the first update
        check(case, [float(theirs()), float(theirs())], losses, 0.05)
        yield from race(bench, case, ours, {"pytorch/bf16 autocast": theirs})
