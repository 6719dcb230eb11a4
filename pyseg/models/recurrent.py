"""The recurrent taggers: Yu et al.'s BiLSTM, and Wang et al.'s bidirectional GRU."""

from dataclasses import dataclass
from typing import ClassVar

from pyseg_kernels import Array, Backend

from ..nn import GRU, LSTM, Backward, Dropout, Embedding, Linear, Rng
from .network import Encoding, Network

CELLS: dict[str, type[LSTM | GRU]] = {"lstm": LSTM, "gru": GRU}


@dataclass(frozen=True)
class RecurrentArchitecture:
    cell: str  # "lstm" or "gru"
    layers: int
    width: int  # of the embeddings, and of the state in each direction
    dropout: float

    kind: ClassVar = "recurrent"
    max_length: ClassVar = 4096
    batch_gain: ClassVar = (
        3  # a step's product has one row for each sequence, so it needs more of them
    )

    def __post_init__(self) -> None:
        if self.cell not in CELLS:
            raise ValueError(f"the cell must be {' or '.join(CELLS)}, not {self.cell!r}")

    def network(self, ops: Backend, vocabulary_size: int, outputs: int) -> Network:
        encoder = RecurrentEncoder(ops, self, vocabulary_size)
        return Network(encoder, Linear(ops, 2 * self.width, outputs, gain=0.1))


class RecurrentEncoder(Encoding):
    """Bidirectional layers. As in Zaremba et al., dropout comes between them, and never between steps."""

    def __init__(self, ops: Backend, a: RecurrentArchitecture, vocabulary_size: int) -> None:
        self.characters, self.dropout = (
            Embedding(ops, vocabulary_size, a.width),
            Dropout(ops, a.dropout),
        )
        self.blocks = [
            CELLS[a.cell](ops, a.width * (2 if i else 1), a.width) for i in range(a.layers)
        ]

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
