"""The bidirectional GRU tagger of Wang et al. (2016).

    ids -> embeddings -> a bidirectional GRU -> P(tag | text) for each character

It learns each tag alone, with no CRF. Only its decoder looks at neighbouring tags, by how often
one follows another in the corpus.
"""

from dataclasses import dataclass
from typing import ClassVar

from pyseg_kernels import Backend

from ..nn import GRU
from .model import Decoding, Model
from .shared.decoder import Decoder
from .shared.loss import Loss
from .shared.network import Encoder
from .shared.recipe import Recipe, Settings
from .shared.recurrent import Recurrent, RecurrentEncoder
from .shared.tags import TagDecoder, TagLoss


@dataclass(frozen=True)
class BiGru(Recurrent):
    """Its loss and decoder are those that `System` gives any tagger, named here to be followed."""

    name: ClassVar = "bigru"

    def encoder(self, ops: Backend, model: Model) -> Encoder:
        return RecurrentEncoder(ops, self, len(model.vocabulary.forms), cell=GRU)

    def loss(self, ops: Backend, model: Model, settings: Settings) -> Loss:
        """The cross-entropy of each character's tag."""
        return TagLoss(ops, model)

    def decoder(self, model: Model, backend: str, precision: str) -> Decoder:
        """The best legal tags, with the corpus's transitions and a bonus for each break."""
        return TagDecoder(model, backend, precision)


RECIPES = {
    "bigru": Recipe(
        Model(
            BiGru(layers=1, width=256, dropout=0.0),
            tags="six",
            window=64,
            decoding=Decoding(transition_weight=1.4, length_penalty=0.3),
        ),
        Settings(batch_size=4096, learning_rate=0.003, embedding_rate=0.3, muon=True, int8=True),
    ),
}
