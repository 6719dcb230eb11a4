"""Inference: the same model, with its linear layers swapped for ones whose weights are packed once."""

from typing import NoReturn

from pyseg_kernels import Array

from .attention import SelfAttention
from .basic import Linear
from .layer import Backward, Layer
from .recurrent import Matrix

PRECISIONS = ("fp32", "int8")


def _no_backward(dy: Array) -> NoReturn:
    raise RuntimeError("a frozen layer has no backward pass")


class FrozenLinear(Layer):
    def __init__(self, linear: Linear, precision: str) -> None:
        ops = linear.ops
        pack, self.apply = (
            (ops.pack_int8, ops.packed_int8_linear) if precision == "int8" else (ops.pack, ops.packed_linear)
        )
        self.packed, self.bias, self.gelu = pack(linear.weight.value), linear.bias.value, linear.gelu

    def __call__(self, x: Array) -> tuple[Array, Backward]:
        return self.apply(x, self.packed, self.bias, self.gelu), _no_backward


def freeze(layer: Layer, precision: str) -> None:
    """Swap every Linear under `layer` for a FrozenLinear. With int8, attention goes to integers too."""
    if precision == "int8" and isinstance(layer, SelfAttention):
        layer.attend = layer.ops.int16_attention
    if isinstance(layer, Matrix):
        layer.use_int8(precision == "int8")
        layer.frozen = layer.packed()
    for name, child in list(layer.children()):
        if isinstance(child, Linear):
            setattr(layer, name, FrozenLinear(child, precision))
        else:
            freeze(child, precision)
