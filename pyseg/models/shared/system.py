"""What a system provides. Training and inference know it by this, and by its `Network`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

from pyseg_kernels import Backend

from ...errors import PysegError, require
from ...nn import CRF, LSTM, Linear
from ..model import Model
from .decoder import Decoder
from .loss import Loss
from .network import Encoder, Network
from .recipe import Settings
from .tags import TagDecoder, TagLoss, check_tagger


@dataclass(frozen=True)
class System(ABC):
    """A subclass's fields are its configuration, which is stored with the model.

    The methods here are those of a tagger. So a new tagger needs only a `name` and an `encoder`.
    """

    name: ClassVar[str]  # in stored models
    family: ClassVar[str] = ""  # if it has one, it can take the heads of others in that family
    takes_hints: ClassVar[bool] = False  # whether `Model.layout` can be set
    # Multiplies the number of characters that a thread takes through the network at a time.
    batch_factor: ClassVar[int] = 1

    @property
    def max_length(self) -> int:
        """Of a sequence of ids."""
        return 4096

    @abstractmethod
    def encoder(self, ops: Backend, model: Model) -> Encoder: ...

    def network(self, ops: Backend, model: Model) -> Network:
        encoder = self.encoder(ops, model)
        width = encoder.width
        return Network(
            encoder,
            head=Linear(ops, width, model.output_size, gain=0.1),
            lstm=LSTM(ops, width, width // 2) if model.lstm else None,
            crf=CRF(ops, model.scheme.allowed) if model.crf and model.scheme else None,
        )

    def loss(self, ops: Backend, model: Model, settings: Settings) -> Loss:
        return TagLoss(ops, model)

    def decoder(self, model: Model, backend: str, precision: str) -> Decoder:
        return TagDecoder(model, backend, precision)

    def check(self, model: Model) -> None:
        """Raise PysegError if this system cannot do what the model's other fields ask."""
        check_tagger(model)

    def fine_tuning(self) -> Settings:
        """Gentle settings for a model that is trained already, in place of all its recipe's."""
        return Settings(batch_size=4096, learning_rate=0.001, embedding_rate=0.03, warmup_steps=10)

    def resized(self, **sizes: Any) -> Self:
        """With the user's --layers, --width or --classes."""
        known = {field.name for field in fields(self)}
        for name in sizes:
            require(name in known, f"this recipe has no --{name}; leave it out")
        return replace(self, **sizes)

    def sized_for(self, characters: int) -> Self:
        """For training from scratch on a corpus of so many characters."""
        return self

    def with_marks(self, model: Model, count: int) -> Model:
        """The model, telling so many marks apart."""
        raise PysegError("--marks is for --recipe gru-lm; a tagger takes --tags")

    def under_recipe(self, trained: Model, wanted: Model) -> Model:
        """A recipe's `wanted` outputs, on the encoder of a `trained` model of this system."""
        ours = self.family or self.name
        theirs = wanted.system.family or wanted.system.name
        require(
            ours == theirs,
            f"--init has a {ours} network and --recipe a {theirs} one; leave one out",
        )
        both_predict_marks = wanted.tags == trained.tags == "marks"
        longest = self.max_length - 3  # pre-training puts a third frame in each window
        return replace(
            wanted,
            system=self,
            vocabulary=trained.vocabulary,
            layout=wanted.layout and self.takes_hints,
            window=trained.window if both_predict_marks else min(wanted.window, longest),
        )
