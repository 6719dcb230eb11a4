"""A forward pass, through `model.logits`."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from pyseg import Segmenter
from pyseg.models.model import Model
from pyseg_kernels import Array

from .models import SYSTEMS, VOCABULARY, forward_operations, random_model
from .timing import Bench, Contenders, Row, check, installed

SHAPES = {  # sequences × length
    "bert-4x256": [(1, 19), (1, 128), (3, 101), (8, 64), (16, 128)],
    "bert-12x768": [(1, 19), (1, 128), (5, 77), (8, 128)],
    "default": [(32, 128)],
    "large": [(1, 19), (1, 128), (8, 254)],
}
QUICK_SHAPES = {"bert-4x256": [(4, 64), (2, 128), (16, 128)], "default": [(8, 128)]}


def runtimes(model: Model, precision: str) -> dict[str, Callable[[Array], Array]]:
    """The inference engines that are installed, in each of their settings."""
    peers = {}
    if installed("onnx", "onnxruntime"):
        from . import onnx_peer

        for attention in onnx_peer.attentions(model):
            peers[f"onnxruntime/{attention}"] = onnx_peer.predictor(model, precision, attention)
    if installed("onnx", "openvino", "nncf"):
        from . import openvino_peer

        for setting, predictor in openvino_peer.predictors(model, precision).items():
            peers[f"openvino/{setting}"] = predictor
    return peers


def _peers(model: Model, precision: str) -> dict[str, Callable[[Array], Array]]:
    """Each at this precision. Against int8, PyTorch may use whichever of its own is fastest."""
    peers: dict[str, Callable[[Array], Array]] = {
        "numpy": Segmenter(model, "numpy", precision).logits
    }
    if installed("torch"):
        from . import torch_peer

        for setting in torch_peer.settings_against(precision):
            peers[f"pytorch/{setting}"] = torch_peer.predictor(model, setting)
    return peers | runtimes(model, precision)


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
            ours = Segmenter(model, "numba", precision).logits
            peers = _peers(model, precision)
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
