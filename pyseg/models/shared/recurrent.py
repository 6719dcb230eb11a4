"""What the two recurrent taggers share: a stack of bidirectional layers over embeddings."""

from dataclasses import dataclass, replace
from typing import ClassVar

from pyseg_kernels import Backend

from ...arrays import Array
from ...nn import GRU, LSTM, Backward, Dropout, Embedding, Layer, Rng
from .network import Encoder
from .recipe import Settings
from .system import System


@dataclass(frozen=True)
class Recurrent(System):
    layers: int
    width: int  # of the embeddings, and of the state in each direction
    dropout: float

    family: ClassVar = "recurrent"
    # A time step's product has one row for each sequence, so it needs many sequences.
    batch_factor: ClassVar = 3

    def fine_tuning(self) -> Settings:
        return replace(super().fine_tuning(), muon=True, int8=True)


class RecurrentEncoder(Encoder):
    """As in Zaremba et al. (2014), dropout comes between layers, and never between time steps."""

    def __init__(
        self, ops: Backend, config: Recurrent, vocabulary_size: int, cell: type[LSTM | GRU]
    ) -> None:
        self.width = 2 * config.width  # the two directions, side by side
        self.characters = Embedding(ops, vocabulary_size, config.width)
        self.dropout = Dropout(ops, config.dropout)
        input_widths = [config.width] + [self.width] * (config.layers - 1)
        self.blocks = [cell(ops, inputs, config.width) for inputs in input_widths]

    def hidden_layers(self) -> list[Layer]:
        return list(self.blocks)

    def __call__(self, ids: Array, lengths: Array, rng: Rng = None) -> tuple[Array, Backward]:
        h, characters_backward = self.characters(ids)
        backwards = [characters_backward]
        for block in self.blocks:
            h, block_backward = block(h, lengths)
            h, dropout_backward = self.dropout(h, rng)
            backwards += [block_backward, dropout_backward]

        def backward(dh: Array) -> None:
            for layer_backward in reversed(backwards):
                dh = layer_backward(dh)

        return h, backward
