"""The chain decoders' public functions, and the language model's search through the labeller."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyseg.decode import log_partition, marginals, viterbi
from pyseg.inference.labeller import Labeller
from pyseg.models.gru_lm import MARK_SETS
from pyseg.models.model import Model
from pyseg.models.registry import RECIPES
from pyseg.text.characters import MARKS
from pyseg.text.vocabulary import Vocabulary
from pyseg_kernels import Array

from . import ngram_crf
from .models import VOCABULARY, random_model
from .timing import Bench, Contenders, Row, check, installed

CHAINS = [(64, 64, 14), (1, 2000, 14), (512, 128, 14), (64, 64, 6), (1, 2000, 5)]  # B, T, K
SEARCHES = [(1, 32, 64), (6, 32, 64), (1, 1, 126), (1, 128, 64)]  # marks, B, T
TOLERANCES = {"int8": 0.2, "fp32": 0.05}  # rounding tips some of a search's close calls
FIRST_CODE = 0x4E00


def _pytorch_crf(emissions: Array, transitions: Array) -> dict[str, Callable[[], Any]]:
    from torchcrf import CRF

    from .torch_peer import torch

    crf = CRF(len(transitions)).requires_grad_(False)
    crf.transitions.copy_(torch.tensor(transitions))
    crf.start_transitions.zero_()
    crf.end_transitions.zero_()
    # [B, T, K] -> [T, B, K], as it prefers
    x = torch.tensor(emissions).transpose(0, 1).contiguous().requires_grad_()
    mask = torch.ones(x.shape[:2], dtype=torch.bool)

    def their_marginals() -> Any:
        (gradient,) = torch.autograd.grad(crf._compute_normalizer(x, mask).sum(), x)
        return gradient.transpose(0, 1)

    return {
        "viterbi": torch.inference_mode()(partial(crf.decode, x, mask)),
        "log_partition": torch.inference_mode()(partial(crf._compute_normalizer, x, mask)),
        "marginals": their_marginals,
    }


def _chains(bench: Bench, count: int, length: int, tags: int) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    # Multiples of 1/1024 add up exactly in float32, so that the peer's best path is truly the best.
    arrays = [
        rng.integers(-1024, 1024, s).astype("f") / 1024
        for s in ((count, length, tags), (tags, tags))
    ]
    decoders: dict[str, Callable[..., Any]] = {
        "viterbi": lambda *args, **options: viterbi(*args, **options)[0],
        "log_partition": log_partition,
        "marginals": marginals,
    }
    for name, decode in decoders.items():
        if not bench.wants(case := f"{name} {count}x{length}x{tags}"):
            continue
        ours = partial(decode, *arrays, backend="numba")
        peers: Contenders = {"numpy": partial(decode, *arrays, backend="numpy")}
        if installed("torch", "torchcrf"):
            peers["pytorch-crf"] = _pytorch_crf(*arrays)[name]
        for peer, function in peers.items():
            check(f"{case}: {peer}", function(), ours(), 0.01 if name == "marginals" else 1e-5)
        yield from bench.race(case, ours, peers)


def _language_model(marks: int) -> Model:
    """Random weights, under which some gaps take a mark and most do not."""
    recipe, labels = RECIPES["gru-lm"], MARK_SETS[marks]
    weights = dict(random_model(recipe.model.system, labels=labels).weights)
    weights["head.weight"] = 30 * weights["head.weight"]
    weights["head.bias"] = np.array([1.5 + 0.7 * np.log(marks), *[0] * marks], np.float32)
    vocabulary = Vocabulary([""] * 5 + [chr(FIRST_CODE + i) for i in range(5, VOCABULARY)])
    return replace(recipe.model, vocabulary=vocabulary, labels=labels, weights=weights)


def _searches(bench: Bench, marks: int, count: int, length: int) -> Iterator[Row]:
    for precision in TOLERANCES:
        if not bench.wants(case := f"beam search CLM{marks} {precision} {count}x{length}"):
            continue
        model = _language_model(marks)
        ids = 4 + ((VOCABULARY - 5) ** np.random.default_rng(0).random((count, length))).astype(
            np.int64
        )

        def search(labeller: Labeller, ids: Array = ids) -> Array:
            found = labeller.label(FIRST_CODE + ids.ravel(), np.full(count, length))
            return found.marks * found.chosen

        ours = partial(search, Labeller(model, "numba", precision))
        peers: Contenders = {"numpy": partial(search, Labeller(model, "numpy", "fp32"))}
        expected = peers["numpy"]()
        check(case, ours() == expected, np.ones(ids.size), TOLERANCES[precision])
        if installed("torch"):
            from .torch_recurrent import TorchSearch

            framed = np.pad(ids, ((0, 0), (1, 1)), constant_values=(1, 2))
            for theirs in sorted({"fp32", precision}):
                name = "pytorch-rounded" if theirs == "int8" else "pytorch"
                peers[name] = partial(TorchSearch(model, theirs == "int8").search, framed)
                found = np.array([MARKS.index(label) for label in model.labels])[peers[name]()]
                check(
                    f"{case}: {name}",
                    found.ravel() == expected,
                    np.ones(ids.size),
                    TOLERANCES[theirs],
                )
        yield from bench.race(case, ours, peers)


def run(bench: Bench) -> Iterator[Row]:
    for shape in CHAINS[: 2 if bench.quick else None]:
        yield from _chains(bench, *shape)
    for shape in SEARCHES[: 1 if bench.quick else None]:
        yield from _searches(bench, *shape)
    yield from ngram_crf.run(bench)
