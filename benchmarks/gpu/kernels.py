"""Our product beside cuBLAS's, and our attention beside CuPy's and PyTorch's, all checked first."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from pyseg.models.punctuator import GROWN
from pyseg.models.registry import RECIPES
from pyseg_kernels import Array, gpu, reference
from pyseg_kernels.gpu.cublas import cublas_product
from pyseg_kernels.gpu.cuda import BF16, cupy
from pyseg_kernels.gpu.product import factor, product
from pyseg_kernels.reference.activation import gelu

from ..timing import Bench, Contenders, Row, check
from .checks import activations, parameters
from .timing import from_torch, pytorch, race

ATTENTIONS = [
    (256, 128, 6, 64),
    (512, 64, 6, 64),
    (128, 256, 6, 64),
    (256, 128, 6, 32),
    (64, 128, 6, 32),
]
CHECKED = 256  # rows of a large result


def layer_shapes() -> list[tuple[int, int, int]]:
    """The rows, inputs and outputs of the `grown` recipe's linear layers, in a training step."""
    rows = RECIPES["grown"].settings.batch_size
    width = GROWN.width
    hidden = GROWN.hidden
    layers = (width, hidden), (hidden, width), (width, 3 * width), (width, width)
    return [(rows, *layer) for layer in layers]


def _products(bench: Bench, m: int, k: int, n: int) -> Iterator[Row]:
    x, weight, dz, bias = (
        activations(m, k),
        parameters(k, n, std=k**-0.5),
        activations(m, n),
        parameters(n),
    )
    fx, fw, fdz, device_bias = factor(x), factor(weight), factor(dz), gpu.to_device(bias)
    x, dz = x.astype(np.float32), dz.astype(np.float32)
    z, y, dx = (cupy.empty((m, width), BF16) for width in (n, n, k))
    dweight, top = cupy.zeros((k, n), np.float32), x[:CHECKED] @ weight
    cases: dict[str, tuple[tuple[Any, ...], Array]] = {
        "product": ((fx, fw, z), top),
        "product for dx": ((fdz, fw.T, dx), dz[:CHECKED] @ weight.T),
        "product for dweight": ((fx.T, fdz, dweight), x.T[:CHECKED] @ dz),
        "product with bias and GELU": ((fx, fw, z, device_bias, y), gelu(top + bias)),
    }
    for name, (arguments, expected) in cases.items():
        if bench.wants(case := f"{name} {m}x{k}x{n}"):
            for multiply in (product, cublas_product):
                arguments[-1].fill(0)
                multiply(*arguments)
                check(
                    f"{case}: {multiply.__name__}",
                    gpu.to_host(arguments[-1][:CHECKED]),
                    expected,
                    0.01,
                )
            peers: Contenders = {"cublas": partial(cublas_product, *arguments)}
            yield from race(bench, case, partial(product, *arguments), peers)


def _plain_attention(q: Array, k: Array, v: Array, dy: Array | None) -> Array:
    """y, or with `dy`, dq. Each is [B, H, T, D]."""
    scale = q.shape[-1] ** -0.5
    scores = (scale * q) @ k.swapaxes(2, 3)
    p = cupy.exp(scores - scores.max(-1, keepdims=True))
    p /= p.sum(-1, keepdims=True)
    y = p @ v
    if dy is None:
        return y
    ds = p * (dy @ v.swapaxes(2, 3) - (dy * y).sum(-1, keepdims=True))
    return (scale * (ds @ k), scale * (ds.swapaxes(2, 3) @ q), p.swapaxes(2, 3) @ dy)[0]


def _fused_attention(torch: Any, q: Any, k: Any, v: Any, dy: Any) -> Any:
    with torch.set_grad_enabled(dy is not None):
        y = torch.nn.functional.scaled_dot_product_attention(q, k, v)
        return y if dy is None else torch.autograd.grad(y, (q, k, v), dy)[0]


def _attention(bench: Bench, b: int, t: int, h: int, d: int, backward: bool) -> Iterator[Row]:
    if not bench.wants(case := f"attention forward{' and backward' * backward} {b}x{t}x{h}x{d}"):
        return
    qkv, dy, lengths = parameters(b * t, 3, h, d), parameters(b * t, h, d), np.full(b, t)
    device_qkv, device_dy = (gpu.to_device(x.astype(BF16)) for x in (qkv, dy))

    def ours() -> Array:
        if not backward:
            return gpu.attention(device_qkv, lengths)
        _, saved = gpu.training_attention(device_qkv, lengths, None, "bf16")
        return gpu.attention_backward(device_dy, saved, lengths)[:, 0]

    first = qkv[:t], lengths[:1]
    expected = (
        reference.attention_backward(dy[:t], *first)[:, 0]
        if backward
        else reference.attention(*first)
    )
    check(case, gpu.to_host(ours()[:t]), expected, 0.02)
    heads = [x.reshape(b, t, h, d).swapaxes(1, 2).copy() for x in (*qkv.swapaxes(0, 1), dy)]
    peers: Contenders = {}
    for dtype in ("float16", "float32"):  # CuPy has no batched product in bfloat16
        q, k, v, do = (gpu.to_device(x.astype(dtype)) for x in heads)
        peers[f"cupy/{dtype}"] = peer = partial(_plain_attention, q, k, v, do if backward else None)
        check(
            f"{case}: cupy",
            gpu.to_host(peer()[0]).astype(np.float32).swapaxes(0, 1),
            expected,
            0.02,
        )
    torch, device = pytorch()
    if torch:
        *tensors, upstream = (torch.tensor(x).to(device, torch.bfloat16) for x in heads)
        inputs = [*(x.requires_grad_() for x in tensors), upstream if backward else None]
        peers["pytorch"] = partial(_fused_attention, torch, *inputs)
        check(f"{case}: pytorch", from_torch(peers["pytorch"]()[0]).swapaxes(0, 1), expected, 0.02)
    yield from race(bench, case, ours, peers)


def run(bench: Bench) -> Iterator[Row]:
    for shape in layer_shapes()[: 2 if bench.quick else None]:
        yield from _products(bench, *shape)
    for heads in ATTENTIONS[: 1 if bench.quick else None]:
        for backward in (False, True):
            yield from _attention(bench, *heads, backward)
