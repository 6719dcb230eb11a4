"""What BERT and the shipped model share: their sizes, their outline, and marks or tags."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from pyseg_kernels import Backend

from ...errors import require
from ...nn import Layer, PostNormBlock, PreNormBlock, freeze_blocks
from ..model import Model
from .decoder import Decoder
from .loss import Loss
from .marks import MarkDecoder, MarkLoss, check_marks
from .network import Encoder
from .pretraining import PretrainingLoss
from .recipe import Settings
from .system import System
from .tags import TagDecoder, TagLoss, check_tagger


class TransformerEncoder(Encoder):
    """Embeddings, and then blocks. At inference, `frozen_blocks` runs all the blocks at once."""

    embeddings: Layer
    blocks: Sequence[PostNormBlock | PreNormBlock]

    def freeze(self, precision: str) -> None:
        self.embeddings.freeze(precision)
        self.frozen_blocks = freeze_blocks(self.blocks, precision)

    def hidden_layers(self) -> list[Layer]:
        return list(self.blocks)


@dataclass(frozen=True, kw_only=True)
class Transformer(System):
    layers: int
    width: int
    heads: int
    hidden: int  # the width inside each feed-forward
    positions: int  # the most ids in a sequence
    dropout: float
    eps: float  # of the layer norms
    segments: bool = False  # an embedding for each of the two passages that pre-training shows

    family: ClassVar = "transformer"

    @property
    def max_length(self) -> int:
        return self.positions

    def loss(self, ops: Backend, model: Model, settings: Settings) -> Loss:
        if settings.pretrain:
            return PretrainingLoss(ops, model, self.eps)
        if model.scheme:
            return TagLoss(ops, model)
        return MarkLoss(ops, model, settings)

    def decoder(self, model: Model, backend: str, precision: str) -> Decoder:
        if model.scheme:
            return TagDecoder(model, backend, precision)
        return MarkDecoder(model, backend, precision)

    def check(self, model: Model) -> None:
        if model.scheme:
            check_tagger(model)
        else:
            check_marks(model)

    def resized(self, **sizes: Any) -> Self:
        """A new width keeps the width of each head, and the proportion of the feed-forward."""
        if width := sizes.get("width"):
            head_width = self.width // self.heads
            is_whole_heads = width % head_width == 0
            is_one_narrow_head = width < head_width and width % 2 == 0  # rotation turns pairs
            require(
                is_whole_heads or is_one_narrow_head,
                f"--width must be a multiple of {head_width}, or an even number below it, "
                f"not {width}",
            )
            sizes["heads"] = max(1, width // head_width)
            sizes["hidden"] = self.hidden * width // self.width
        return super().resized(**sizes)

    def under_recipe(self, trained: Model, wanted: Model) -> Model:
        """A recipe for pre-training brings the segments' embeddings with it."""
        model = super().under_recipe(trained, wanted)
        segments = self.segments or getattr(wanted.system, "segments", False)
        return replace(model, system=replace(self, segments=segments))
