"""What training minimises: for marks, for the tags of a scheme, and for a language model."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from pyseg_kernels import Array, Backend
from pyseg_kernels.reference.batches import DISTANCES
from pyseg_kernels.reference.sequences import first_rows, last_rows

from ..models.language import LanguageModel
from ..models.model import Model
from ..models.transformer import Architecture
from ..nn import Backward, Layer, Linear
from ..text.characters import MARKS
from .batches import Batch
from .recipes import Settings

PAIR_WEIGHT = 0.5  # of the loss on each kind of pair, beside that on the marks


class Task(Layer, ABC):
    """A model's network, its loss, and any layers that only training uses."""

    def __init__(self, ops: Backend, model: Model) -> None:
        self.ops, self.model, self.tagger = ops, model, model.tagger(ops)

    @abstractmethod
    def __call__(self, batch: Batch, weight: float, rng: np.random.Generator) -> float:
        """Add the gradients of `weight` times the summed losses. Returns the main loss's share of that."""

    def _classify(
        self,
        head: Callable[[Array], tuple[Array, Backward]],
        h: Array,
        targets: Array,
        weight: float,
    ) -> tuple[float, Array]:
        """The cross-entropy of head(h), and its gradient for h."""
        logits, head_backward = head(h)
        loss, dlogits = self.ops.cross_entropy(logits, targets, weight)
        return loss, head_backward(dlogits)


class Objective(Task):
    """The cross-entropy of the marks and of the pairs' tags, and of more heads that only training uses.

    Two side heads predict where each character stands in its clause, counting from the end and from the
    start. Most gaps have no mark, and this gives those something to teach. A cloze head restores masked
    characters, so that each pass over a corpus asks new questions.
    """

    def __init__(self, ops: Backend, model: Model, settings: Settings) -> None:
        super().__init__(ops, model)
        self.side_weight, self.columns, self.side_heads = settings.side_weight, model.columns, []
        if isinstance(a := model.architecture, Architecture):
            self.side_heads = [
                Linear(ops, a.width, DISTANCES, gain=0.1) for _ in range(2 * bool(self.side_weight))
            ]
            if settings.masked:
                size = len(model.vocabulary.forms)
                self.cloze = Linear(
                    ops, a.width, size + -size % 64, gain=0.1
                )  # whole tiles are faster

    def _mask(self, batch: Batch, rng: np.random.Generator) -> tuple[Array, Array]:
        """The ids with some characters made unknown, and the rows of those."""
        chosen = rng.random(len(batch.ids), np.float32) < batch.masked
        chosen[first_rows(batch.lengths)] = chosen[last_rows(batch.lengths)] = False  # the frames
        ids, rows = batch.ids.copy(), self.ops.to_device(np.flatnonzero(chosen))
        ids[rows] = self.model.vocabulary.unknown
        return ids, rows

    def __call__(self, batch: Batch, weight: float, rng: np.random.Generator) -> float:
        ids, masked = self._mask(batch, rng) if batch.masked else (batch.ids, batch.ids[:0])
        h, encoder_backward = self.tagger.encoder(ids, batch.lengths, rng)
        logits, head_backward = self.tagger.head(h)
        losses, dlogits = [], np.empty_like(logits)
        for k, columns in enumerate(self.columns):  # the marks, and then each kind of pair
            scores, targets = logits[:, columns].copy(), batch.labels[:, k].copy()
            share = PAIR_WEIGHT if k else 1
            loss, dlogits[:, columns] = self.ops.cross_entropy(scores, targets, share * weight)
            losses.append(loss)
        dh = head_backward(dlogits)
        if self.side_heads:
            for head, targets in zip(
                self.side_heads, self.ops.side_targets(batch.labels[:, 0]), strict=True
            ):
                dh += self._classify(head, h, targets, weight * self.side_weight)[1]
        if len(masked):
            dh[masked] += self._classify(
                self.cloze, self.ops.embed(h, masked), batch.ids[masked], weight
            )[1]
        encoder_backward(dh)
        return losses[0]


class Tagging(Task):
    """-log P(tags): of each by itself, or under a CRF, of each window's whole run."""

    def __call__(self, batch: Batch, weight: float, rng: np.random.Generator) -> float:
        ops, tags = self.ops, batch.labels[:, 0].copy()
        logits, tagger_backward = self.tagger(batch.ids, batch.lengths, rng)
        if self.tagger.crf:
            rows = np.flatnonzero(tags >= 0)  # the frames are no part of the chain
            loss, drows = self.tagger.crf.loss(
                ops.embed(logits, rows), batch.lengths - 2, tags[rows], weight
            )
            dlogits = ops.scatter(drows, rows, len(tags))
        else:
            loss, dlogits = ops.cross_entropy(logits, tags, weight)
        tagger_backward(dlogits)
        return loss


class LanguageModelling(Task):
    """-log P(the text with its marks), as the sum of the three parts in `models.language`."""

    tagger: LanguageModel

    def _with_marks(self, batch: Batch) -> tuple[Array, Array, Array, Array]:
        """The tokens and their lengths; and for each, the gap's label and the next character, or else -1."""
        known, last = self.model.labels, last_rows(batch.lengths)
        # A mark that the model lacks becomes its first one, and the frames' -1 stays -1.
        relabel = np.array([known.index(mark) if mark in known else 1 for mark in MARKS] + [-1])
        labels = relabel[batch.labels[:, 0]]
        following = np.where(np.roll(labels, -1) >= 0, np.roll(batch.ids, -1), -1)
        marked = np.flatnonzero(labels > 0)
        tokens = np.insert(batch.ids, marked + 1, self.tagger.mark_tokens(labels[marked]))
        lengths = batch.lengths + np.diff(np.searchsorted(marked, last), prepend=0)
        return tokens, lengths, np.insert(labels, marked + 1, -1), np.insert(following, marked, -1)

    def __call__(self, batch: Batch, weight: float, rng: np.random.Generator) -> float:
        ops, network = self.ops, self.tagger
        tokens, lengths, labels, following = self._with_marks(batch)
        h, encoder_backward = network.encoder(tokens, lengths, rng)
        gap_loss, dh = self._classify(network.head, h, labels, weight)
        class_loss, dclasses = self._classify(
            network.classes, h, following // network.class_size, weight
        )
        dh += dclasses
        loss = gap_loss + class_loss
        for layer, rows, members in network.by_class(following):
            member_loss, dmembers = self._classify(layer, ops.embed(h, rows), members, weight)
            dh[rows] += dmembers
            loss += member_loss
        encoder_backward(dh)
        return loss
