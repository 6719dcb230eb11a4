"""Single operations. As in a model, each thread takes a share of the rows."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from pyseg_kernels import Array, Backend, cpu, reference
from pyseg_kernels.reference.sequences import split_evenly
from pyseg_kernels.threads import parallel_map, thread_count

from .timing import Bench, Contenders, Row, check, installed

PRODUCTS = [
    (4096, 256, 1024),
    (509, 331, 173),
    (19, 192, 576),
    (256, 1024, 256),
    (1024, 768, 3072),
    (1024, 3072, 768),
]
ATTENTIONS = [
    (32, 128, 6, 32),
    (32, 64, 4, 64),
    (32, 128, 4, 64),
    (14, 77, 6, 32),
    (8, 128, 12, 64),
    (4, 512, 12, 64),
]
NORMS = [(4096, 192), (509, 331), (1024, 768)]

_rng = np.random.default_rng(0)
Work = Callable[[Backend, slice], Array]  # an operation on some of the sequences


def _normal(*shape: int) -> Array:
    return _rng.standard_normal(shape, np.float32)


def _race(
    bench: Bench,
    case: str,
    work: Work,
    lengths: Array,
    peers: Contenders,
    operations: float = 0,
    precision: str = "fp32",
) -> Iterator[Row]:
    if not bench.wants(case):
        return
    shares = split_evenly(
        lengths, int(lengths.sum()), thread_count() if lengths.sum() >= 128 else 1
    )
    ours, numpy = (
        partial(parallel_map, partial(work, cpu), shares),
        partial(work, reference, slice(0, len(lengths))),
    )
    numpy_peers: Contenders = {
        "numpy/BLAS threads": numpy,
        # As most programs call it, so shown even where it is not NumPy's best.
        "numpy-plain": numpy,
        "numpy/our threads": partial(reference.parallel_map, partial(work, reference), shares),
    }
    expected = numpy()
    check(case, np.concatenate(ours()), expected, 1e-4)
    for name, peer in peers.items():
        check(f"{case}: {name}", peer(), expected, 1e-4)
    yield from bench.race(case, ours, numpy_peers | peers, operations, precision)


def _products(bench: Bench, torch: Any, m: int, k: int, n: int) -> Iterator[Row]:
    x, weight, bias, rows = _normal(m, k), _normal(k, n), _normal(n), np.ones(m, int)
    backends: list[Backend] = [cpu, reference]
    packed = {ops: (ops.pack(weight), ops.pack(weight, "int8")) for ops in backends}
    peers: Contenders = {}
    if torch:
        from torch.utils.mkldnn import MkldnnLinear

        layer = torch.nn.Linear(k, n).requires_grad_(False)
        layer.weight.data, layer.bias.data = torch.tensor(weight.T).contiguous(), torch.tensor(bias)
        peers["pytorch"] = partial(layer, torch.tensor(x))
        peers["pytorch/oneDNN"] = partial(MkldnnLinear(layer, torch.float32), torch.tensor(x))

    def fp32(ops: Backend, part: slice) -> Array:
        return ops.packed_linear(x[part], packed[ops][0], bias, False)

    def int8(ops: Backend, part: slice) -> Array:
        return ops.packed_linear(x[part], packed[ops][1], bias, False)

    yield from _race(bench, f"linear fp32 {m}x{k}x{n}", fp32, rows, peers, 2 * m * k * n)
    yield from _race(bench, f"linear int8 {m}x{k}x{n}", int8, rows, {}, 2 * m * k * n, "int8")


def _attention(bench: Bench, torch: Any, b: int, t: int, h: int, d: int) -> Iterator[Row]:
    qkv, dy, lengths = _normal(b * t, 3, h, d), _normal(b * t, h, d), np.full(b, t)

    def forward(ops: Backend, part: slice) -> Array:
        return ops.attention(qkv[t * part.start : t * part.stop], lengths[part])

    def both(ops: Backend, part: slice) -> Array:
        rows = slice(t * part.start, t * part.stop)
        forward(ops, part)
        dqkv = ops.attention_backward(dy[rows], qkv[rows], lengths[part])
        return dqkv[:, 0]  # dq, which the check looks at

    forward_peers: Contenders = {}
    both_peers: Contenders = {}
    if torch:
        fused = torch.nn.functional.scaled_dot_product_attention
        heads = [
            x.contiguous().requires_grad_()
            for x in torch.tensor(qkv).view(b, t, 3, h, d).permute(2, 0, 3, 1, 4)
        ]
        upstream = torch.tensor(dy).view(b, t, h, d).transpose(1, 2)
        forward_peers["pytorch"] = torch.inference_mode()(lambda: fused(*heads).transpose(1, 2))
        both_peers["pytorch"] = lambda: torch.autograd.grad(fused(*heads), heads, upstream)[
            0
        ].transpose(1, 2)
    shape, operations = f"{b}x{t}x{h}x{d}", 4 * b * t * t * h * d
    yield from _race(
        bench, f"attention forward {shape}", forward, lengths, forward_peers, operations
    )
    yield from _race(
        bench,
        f"attention forward and backward {shape}",
        both,
        lengths,
        both_peers,
        3.5 * operations,
    )


def _norm(bench: Bench, torch: Any, n: int, c: int) -> Iterator[Row]:
    arrays = x, delta, gain, bias = _normal(n, c), _normal(n, c), _normal(c), _normal(c)
    peers: Contenders = {}
    if torch:
        tensors = [torch.tensor(array) for array in arrays]
        peers["pytorch"] = lambda: torch.nn.functional.layer_norm(
            tensors[0] + tensors[1], (c,), *tensors[2:]
        )

    def work(ops: Backend, part: slice) -> Array:
        return ops.add_layer_norm(x[part], delta[part], gain, bias, 1e-5)[1]

    yield from _race(bench, f"add and normalise {n}x{c}", work, np.ones(n, int), peers)


def run(bench: Bench) -> Iterator[Row]:
    torch = None
    if installed("torch"):
        from .torch_peer import torch
    for suite, shapes in ((_products, PRODUCTS), (_attention, ATTENTIONS), (_norm, NORMS)):
        for shape in shapes[: 2 if bench.quick else None]:
            yield from suite(bench, torch, *shape)
