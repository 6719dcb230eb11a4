"""The BiLSTM-CRF (Huang et al. 2015), which is the baseline of Yu et al. (2019).

    ids -> embeddings -> bidirectional LSTMs -> a score for each tag -> CRF

The LSTMs give each character a vector that has seen the whole window, from both sides. The CRF
adds a learnt score for each pair of neighbouring tags, so that the tags are chosen together.
"""

from dataclasses import dataclass
from typing import ClassVar

from pyseg_kernels import Backend

from ..nn import LSTM
from .model import Model
from .shared.decoder import Decoder
from .shared.loss import Loss
from .shared.network import Encoder
from .shared.recipe import Recipe, Settings
from .shared.recurrent import Recurrent, RecurrentEncoder
from .shared.tags import TagDecoder, TagLoss


@dataclass(frozen=True)
class BiLstmCrf(Recurrent):
    """Its loss and decoder are those that `System` gives any tagger, named here to be followed."""

    name: ClassVar = "bilstm_crf"

    def encoder(self, ops: Backend, model: Model) -> Encoder:
        return RecurrentEncoder(ops, self, len(model.vocabulary.forms), cell=LSTM)

    def loss(self, ops: Backend, model: Model, settings: Settings) -> Loss:
        """log Z - score(the true tags), where Z sums exp(score) over every sequence of tags."""
        return TagLoss(ops, model)

    def decoder(self, model: Model, backend: str, precision: str) -> Decoder:
        """Viterbi, over the emissions and the CRF's transitions."""
        return TagDecoder(model, backend, precision)


# Yu et al. have dropout. A CPU does not see its text twice, so here it only slows learning down.
RECIPES = {
    "bilstm-crf": Recipe(
        Model(BiLstmCrf(layers=2, width=128, dropout=0.0), tags="six", crf=True, window=64),
        Settings(batch_size=4096, learning_rate=0.003, embedding_rate=0.7, muon=True, int8=True),
    ),
}
