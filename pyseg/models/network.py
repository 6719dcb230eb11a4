"""What every system's network has in common."""

from collections.abc import Callable

from pyseg_kernels import Array

from ..nn import CRF, Backward, Layer, Rng


class Encoding(Layer):
    """ids [N] -> a vector for each, in its context [N, C]."""

    def __call__(self, ids: Array, lengths: Array, rng: Rng = None) -> tuple[Array, Backward]:
        raise NotImplementedError


class Network(Layer):
    """ids [N] -> logits [N, K]: an encoder, and a head on it. With a CRF, those are its emissions."""

    crf: CRF | None = None

    def __init__(self, encoder: Encoding, head: Callable[[Array], tuple[Array, Backward]]) -> None:
        self.encoder, self.head = encoder, head

    def __call__(self, ids: Array, lengths: Array, rng: Rng = None) -> tuple[Array, Backward]:
        h, encoder_backward = self.encoder(ids, lengths, rng)
        logits, head_backward = self.head(h)
        return logits, lambda dlogits: encoder_backward(head_backward(dlogits))
