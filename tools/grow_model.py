"""Grow a trained model to the `grown` recipe's size: python tools/grow_model.py SMALL LARGE

The larger network starts out computing just what the smaller one did, so none of its training is
lost. The idea is Net2Net's (Chen et al. 2016). Think of x, which runs through all the blocks, as
a noticeboard. Some layers write to it, and the others read norm(x). New writers start at zero,
so they change nothing. New readers start at random, so that the writers get a gradient.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from pyseg.models import open_model
from pyseg.models.model import Model
from pyseg.models.punctuator import GROWN, Punctuator
from pyseg.models.storage import save_model
from pyseg_kernels import Array, reference

WRITERS = ("characters.table", "hints.embedding.table", "projection.weight", "projection.bias")
WRITERS += ("out.weight", "out.bias", "down.weight", "down.bias")


def _widen(name: str, old: Array, new: Array) -> None:
    """Put `old` into the first rows and columns of `new`."""
    if name.endswith(WRITERS):
        # A norm ignores the mean of x. If that is 0, the new channels can be 0 too.
        old = old - old.mean(-1, keepdims=True)
    elif name.endswith("norm.gain"):
        # Those zeros lower the variance of x, and the gain makes up for it.
        old = old * np.sqrt(len(old) / len(new))
        new[:] = np.median(old)
    elif ".qkv." in name:  # each of q, k and v gets new heads
        old = old.reshape(*old.shape[:-1], 3, -1)
        new = new.reshape(*new.shape[:-1], 3, -1)
    new[tuple(slice(size) for size in old.shape)] = old


def _places(old_layers: int, layers: int) -> list[int]:
    """Where the old blocks go. The new ones are spread evenly between them."""
    return np.linspace(0, layers - 1, old_layers).round().astype(int).tolist()


def _renamed(name: str, places: list[int]) -> str:
    if not name.startswith("encoder.blocks."):
        return name
    _, _, block, rest = name.split(".", 3)
    return f"encoder.blocks.{places[int(block)]}.{rest}"


def grow(small: Model, system: Punctuator) -> Model:
    """`system` is at least as large in every way, and has the same bigrams and width of head."""
    assert isinstance(small.system, Punctuator)
    model = replace(small, system=system)
    network = model.network(reference)
    network.initialize(np.random.default_rng(0))
    weights = network.weights()
    for name, value in weights.items():
        if name.endswith(WRITERS):
            value[:] = 0

    places = _places(small.system.layers, system.layers)
    for name, value in small.weights.items():
        _widen(name, value, weights[_renamed(name, places)])

    # A block's last norm is read by the next block, which expects the norm that it had before.
    for block in sorted(set(range(system.layers)) - set(places)):
        for part in ("gain", "bias"):
            norm = f"encoder.blocks.{{}}.feed_forward_norm.{part}"
            weights[norm.format(block)][:] = weights[norm.format(block - 1)]
    return replace(model, weights=weights)


if __name__ == "__main__":
    source, target = sys.argv[1:]
    save_model(grow(open_model(source), GROWN), Path(target))
