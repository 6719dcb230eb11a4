"""A forward pass, through `model.logits`."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from pyseg import Segmenter
from pyseg.models.bert import Bert
from pyseg.models.model import Model
from pyseg_kernels import Array

from .models import SYSTEMS, VOCABULARY, forward_operations, random_model
from .timing import Bench, Contenders, Row, check, installed

SHAPES = {  # sequences × length
    "bert-4x256": [
        (1, 19),
        (1, 128),
        (8, 32),
        (4, 64),
        (2, 128),
        (3, 101),
        (7, 53),
        (32, 64),
        (32, 128),
    ],
    "bert-12x768": [(1, 64), (4, 64), (2, 128), (5, 77), (8, 128)],
    "default": [(1, 19), (2, 128), (32, 128)],
    "large": [(1, 19), (8, 254)],
}
QUICK_SHAPES = {"bert-4x256": [(4, 64), (2, 128), (16, 128)], "default": [(8, 128)]}


def _peers(model: Model, precision: str, post_norm: bool) -> dict[str, Callable[[Array], Array]]:
    peers: dict[str, Callable[[Array], Array]] = {
        "numpy": Segmenter(model, "numpy", precision).logits
    }
    if installed("torch"):
        from . import torch_peer

        peers["pytorch/fp32"] = torch_peer.predictor(model, onednn=False)
        peers["pytorch/fp32, oneDNN"] = torch_peer.predictor(model, onednn=True)
    if post_norm and installed("onnx", "onnxruntime"):
        from . import onnx_peer

        for attention in onnx_peer.ATTENTIONS:
            peers[f"onnxruntime/{precision}, {attention}"] = onnx_peer.predictor(
                model, precision, attention
            )
    return peers


def run(bench: Bench) -> Iterator[Row]:
    for name, shapes in (QUICK_SHAPES if bench.quick else SHAPES).items():
        for precision in ("int8", "fp32"):
            cases = {
                case: shape
                for shape in shapes
                if bench.wants(case := f"{name} {precision} {shape[0]}x{shape[1]}")
            }
            if not cases:
                continue
            model = random_model(SYSTEMS[name])
            ours, peers = (
                Segmenter(model, "numba", precision).logits,
                _peers(model, precision, isinstance(SYSTEMS[name], Bert)),
            )
            exact = Segmenter(model, "numpy", "fp32").logits
            for case, shape in cases.items():
                ids = np.random.default_rng(0).integers(VOCABULARY, size=shape)
                expected = exact(ids)
                for contender, logits in ({"pyseg": ours} | peers).items():
                    check(
                        f"{case}: {contender}",
                        logits(ids),
                        expected,
                        0.15 if precision == "int8" else 1e-4,
                    )
                timed: Contenders = {peer: partial(logits, ids) for peer, logits in peers.items()}
                operations = forward_operations(SYSTEMS[name], *shape)
                yield from bench.race(case, partial(ours, ids), timed, operations, precision)
