"""Add-and-normalise."""

from .. import Array
from .launch import BAND, Kernel, activations, cover, warp_per_row

_forward = Kernel("norm.cu", "add_layer_norm")
_backward = Kernel("norm.cu", "add_layer_norm_backward")


def add_layer_norm(
    x: Array, delta: Array | None, gain: Array, bias: Array, eps: float
) -> tuple[Array, Array]:
    s = None if delta is None else activations(*x.shape)
    y = activations(*x.shape)
    _forward(warp_per_row(len(x)), x, delta, gain, bias, eps, *x.shape, s, y)
    return x if s is None else s, y


def add_layer_norm_backward(
    ds: Array | None, dy: Array, s: Array, gain: Array, eps: float, dgain: Array, dbias: Array
) -> Array:
    dx = activations(*s.shape)
    _backward(cover(len(s), BAND), ds, dy, s, gain, eps, *s.shape, dgain, dbias, dx)
    return dx
