"""One bidirectional LSTM or GRU layer: inference, and a training step's forward and backward passes.

nn.GRU applies the reset gate after its product, so its results differ from ours and cannot be checked against
them. Its arithmetic is as much, and it is timed. The peer that is checked has the slides' equations.
An int8 case also meets "pytorch-rounded": the faster of bf16 and, for inference, dynamic int8.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from pyseg.inference.labeller import BATCH_ROWS
from pyseg.models.shared.recurrent import Recurrent
from pyseg.nn import GRU, LSTM
from pyseg.train.trainer import SHARD_ROWS
from pyseg_kernels import Array, Backend, cpu, reference
from pyseg_kernels.reference.sequences import split_evenly
from pyseg_kernels.threads import thread_count

from .timing import Bench, Contenders, Row, check, installed

CELLS: dict[str, type[LSTM | GRU]] = {"lstm": LSTM, "gru": GRU}
SHAPES = [
    (64, 64, 256, 128),
    (64, 64, 256, 256),
    (1, 64, 128, 128),
    (13, 101, 200, 173),
]  # B, T, inputs, width
MODES = ("inference int8", "inference fp32", "training int8", "training fp32")


def _ours(
    ops: Backend, cell: str, mode: str, weights: dict[str, Array], x: Array, dy: Array
) -> Any:
    """Shares the sequences between threads as the labeller and the trainer do. Gives y, or in training dx."""
    training, lengths = mode.startswith("training"), np.full(len(x), x.shape[1])
    rows = (SHARD_ROWS if training else BATCH_ROWS) * Recurrent.batch_factor
    shares = split_evenly(lengths, rows, thread_count())
    layers = [CELLS[cell](ops, x.shape[2], dy.shape[2] // 2) for _ in shares]
    for layer in layers:
        layer.use_weights(weights)
        layer.use_int8(mode.endswith("int8"))
        if not training:
            layer.freeze(mode.split()[1])

    def run(i: int) -> Array:
        y, backward = layers[i](x[shares[i]].reshape(-1, x.shape[2]), lengths[shares[i]])
        return backward(dy[shares[i]].reshape(y.shape)) if training else y

    return partial(ops.parallel_map, run, range(len(shares)))


def _torch_peers(
    cell: str, mode: str, weights: dict[str, Array], x: Array, dy: Array
) -> Contenders:
    from .torch_peer import has_bf16
    from .torch_recurrent import SlidesGRU, built_in, torch

    training, inputs, upstream = mode.startswith("training"), torch.tensor(x), torch.tensor(dy)
    inputs.requires_grad_(training)

    def run(layer: Any, bf16: bool = False) -> Any:
        with (
            torch.inference_mode(not training),
            torch.autocast("cpu", torch.bfloat16, enabled=bf16),
        ):
            y = layer(inputs)[0].float()
        return torch.autograd.grad(y, [inputs, *layer.parameters()], upstream)[0] if training else y

    name, layer = f"nn.{cell.upper()}", built_in(cell, weights).train(training)
    peers: Contenders = {f"pytorch/{name}": partial(run, layer)}
    if cell == "gru":
        peers["pytorch/the slides' GRU"] = partial(run, SlidesGRU(weights))
    if mode.endswith("int8") and has_bf16():
        peers[f"pytorch-rounded/{name}, bf16"] = partial(run, layer, True)
    if mode == "inference int8":
        quantized = torch.ao.quantization.quantize_dynamic(
            torch.nn.Sequential(layer), {type(layer)}
        )
        peers[f"pytorch-rounded/{name}, int8"] = partial(run, quantized)
    return peers


def _race(bench: Bench, case: str, cell: str, mode: str, shape: tuple[int, ...]) -> Iterator[Row]:
    (count, length, inputs, width), rng = shape, np.random.default_rng(0)
    layer = CELLS[cell](reference, inputs, width)
    layer.initialize(rng)
    weights = layer.weights()
    x, dy = (rng.standard_normal((count, length, c), np.float32) for c in (inputs, 2 * width))
    arrays = weights, x, dy
    training, precision = mode.startswith("training"), mode.split()[1]
    ours, numpy = (
        _ours(cpu, cell, mode, *arrays),
        _ours(reference, cell, mode.replace("int8", "fp32"), *arrays),
    )
    expected, tolerance = np.concatenate(numpy()), 0.1 if precision == "int8" else 1e-4
    check(case, np.concatenate(ours()), expected, tolerance)
    peers = _torch_peers(cell, mode, *arrays) if installed("torch") else {}
    for name, peer in peers.items():
        result = peer()
        if "nn.GRU" not in name:
            check(f"{case}: {name}", result, expected, tolerance)
    operations = (
        (6 if training else 2)
        * count
        * length
        * sum(w.size for w in weights.values() if w.ndim == 2)
    )
    yield from bench.race(case, ours, {"numpy": numpy} | peers, operations, precision)


def run(bench: Bench) -> Iterator[Row]:
    for shape in SHAPES[: 1 if bench.quick else None]:
        for cell in CELLS:
            for mode in MODES:
                if bench.wants(case := f"{cell} {mode} {'x'.join(map(str, shape))}"):
                    yield from _race(bench, case, cell, mode, shape)
