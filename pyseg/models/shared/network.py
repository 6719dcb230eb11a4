"""The frame of every network: an encoder, and an output layer on top of it."""

from abc import ABC, abstractmethod

from pyseg_kernels.interface import FrozenBlocks

from ...arrays import Array
from ...nn import CRF, LSTM, Backward, Layer, Linear, Parameter, Rng, Weight


class Encoder(Layer, ABC):
    """ids [N] -> a vector for each character in its context, [N, width]."""

    width: int
    frozen_blocks: FrozenBlocks | None = None  # a Transformer's, once it is ready for inference

    @abstractmethod
    def __call__(self, ids: Array, lengths: Array, rng: Rng = None) -> tuple[Array, Backward]:
        """`lengths` [B] divides the ids into sequences.

        Training gives an `rng`, which dropout draws from. Without one this is inference.
        """

    def hidden_layers(self) -> list[Layer]:
        """The layers after the embeddings, whose matrices Muon can train."""
        return []


class Network(Layer):
    """ids [N] -> logits [N, K]. Under a CRF, the logits are its emission scores.

    Without a `head`, the encoder's outputs are the logits.
    """

    def __init__(
        self,
        encoder: Encoder,
        head: Linear | None,
        lstm: LSTM | None = None,
        crf: CRF | None = None,
    ) -> None:
        self.encoder = encoder
        self.lstm = lstm
        self.head = head
        self.crf = crf

    def __call__(self, ids: Array, lengths: Array, rng: Rng = None) -> tuple[Array, Backward]:
        h, encoder_backward = self.encoder(ids, lengths, rng)
        if self.lstm:
            h, lstm_backward = self.lstm(h, lengths)
        if self.head:
            h, head_backward = self.head(h)

        def backward(dh: Array) -> None:
            if self.head:
                dh = head_backward(dh)
            if self.lstm:
                dh = lstm_backward(dh)
            encoder_backward(dh)

        return h, backward

    def encode(
        self, ids: Array, lengths: Array, rng: Rng = None, **inputs: Array | None
    ) -> tuple[Array, Backward]:
        """The encoder alone, with any further inputs that it takes, such as `hints`."""
        given = {name: value for name, value in inputs.items() if value is not None}
        return self.encoder(ids, lengths, rng, **given)

    def use_int8(self, int8: bool) -> None:
        """The output layer is small, and stays exact."""
        self.encoder.use_int8(int8)
        if self.lstm:
            self.lstm.use_int8(int8)

    def hidden_matrices(self) -> list[Parameter]:
        """The parameters that Muon can train."""
        layers = self.encoder.hidden_layers()
        parameters = [parameter for layer in layers for parameter in layer.parameters().values()]
        return [parameter for parameter in parameters if isinstance(parameter, Weight)]

    def head_parameters(self) -> list[Parameter]:
        """The parameters that fine-tuning adds to an encoder."""
        layers = [layer for layer in (self.lstm, self.head, self.crf) if layer]
        return [parameter for layer in layers for parameter in layer.parameters().values()]
