"""Growing a trained model into a deeper and wider one.

The larger network starts out computing just what the smaller one did, so none of its training is
lost. The idea is Net2Net's (Chen et al. 2016). Think of x, which runs through all the blocks, as
a noticeboard. Some layers write to it, and the others read norm(x). New writers start at zero,
so they change nothing. New readers start at random, so that the writers get a gradient.
"""

from dataclasses import replace

import numpy as np

from pyseg_kernels import reference

from ..arrays import Array
from ..errors import PysegError, require
from ..models.model import Model
from ..models.punctuator import Punctuator, PunctuatorEncoder
from ..models.shared.system import System
from ..nn import Layer, Parameter


def _writers(encoder: PunctuatorEncoder) -> list[Parameter]:
    """The parameters of the layers whose outputs are added to x."""
    embeddings = encoder.embeddings
    layers: list[Layer | None] = [
        embeddings.characters,
        embeddings.bigrams.projection,
        embeddings.hints,
        embeddings.segments,
    ]
    for block in encoder.blocks:
        layers += [block.attention.out, block.feed_forward.down]
    return [parameter for layer in layers if layer for parameter in layer.parameters().values()]


def _widen(name: str, old: Array, new: Array) -> None:
    """Put `old` into the first rows and columns of `new`."""
    if name.endswith("norm.gain"):
        # The new channels are 0, which lowers the variance of x. The gain makes up for that.
        old = old * np.sqrt(len(old) / len(new))
        new[:] = np.median(old)  # a typical gain, for the new channels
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


def _can_grow(small: Punctuator, large: Punctuator) -> bool:
    def fixed(system: Punctuator) -> tuple[int, ...]:
        head_width = system.width // system.heads
        return head_width, system.convolution, system.bigram_buckets, system.bigram_width

    fits = small.layers <= large.layers and small.width <= large.width
    return fits and small.hidden <= large.hidden and fixed(small) == fixed(large)


def grow(small: Model, system: System) -> Model:
    """The same model, with the sizes of `system`."""
    refusal = (
        "only a smaller network with the same bigrams and width of head can grow into this "
        "recipe's; start from the shipped model, or from one of the recipe large"
    )
    old = small.system
    if not (isinstance(old, Punctuator) and isinstance(system, Punctuator)):
        raise PysegError(refusal)
    require(_can_grow(old, system) and not small.lstm, refusal)

    model = replace(small, system=replace(system, segments=old.segments))
    network = model.network(reference)
    assert isinstance(network.encoder, PunctuatorEncoder)
    network.initialize(np.random.default_rng(0))
    writers = _writers(network.encoder)
    for writer in writers:
        writer.value[:] = 0

    parameters = network.parameters()
    places = _places(old.layers, system.layers)
    for name, value in small.weights.items():
        parameter = parameters[_renamed(name, places)]
        if parameter in writers:
            # A norm ignores the mean of x. If that is 0, the new channels can be 0 too.
            value = value - value.mean(-1, keepdims=True)
        _widen(name, value, parameter.value)

    weights = network.weights()
    # A block's last norm is read by the next block, which expects the norm that it had before.
    for block in sorted(set(range(system.layers)) - set(places)):
        for part in ("gain", "bias"):
            norm = f"encoder.blocks.{{}}.feed_forward_norm.{part}"
            weights[norm.format(block)][:] = weights[norm.format(block - 1)]
    return replace(model, weights=weights)
