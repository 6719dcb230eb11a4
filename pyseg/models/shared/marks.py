"""The loss and the decoder of a model that predicts the mark in each gap directly.

There is a softmax over "no mark" and the seven marks, and one more for each other output.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from pyseg_kernels import Backend

from ...arrays import Array, first_rows, last_rows
from ...decode.windows import Windows
from ...errors import require
from ...nn import Linear
from ...text.characters import MARKS
from ..model import Model
from .decoder import Decoder, Inputs, Predictions
from .loss import Batch, Loss
from .recipe import Settings

# Of the loss on each output.
LOSS_WEIGHTS = {
    "mark": 1.0,
    "quotation": 0.5,
    "title": 0.5,
    "paragraph_end": 0.5,
    "heading": 0.2,
    "separator": 0.5,
}
DISTANCES = 8  # the classes of a distance to a break: 0 to 6, and "7 or more"


def check_marks(model: Model) -> None:
    decoding = model.decoding
    require(not (model.crf or model.lstm), "a CRF or a BiLSTM head needs a tag scheme")
    require(model.system.takes_hints or not model.layout, "this system cannot read a layout")
    require(not decoding.partner_weight, "only a language model can be combined with another model")
    require(
        not (decoding.beam or decoding.length_penalty or decoding.transition_weight),
        "a beam or a length penalty needs a tag scheme or a language model",
    )


def _distances_ahead(marks: Array) -> Array:
    """How far ahead the next break is from each gap; -1 where the window ends too soon to say."""
    places = np.arange(len(marks))
    # The next place that has a mark or is a frame: a running minimum, taken from the right.
    stops = np.where(marks != 0, places, len(marks) - 1)
    stops = np.minimum.accumulate(stops[::-1])[::-1]
    distances = np.minimum(stops - places, DISTANCES - 1)
    known = (marks[stops] > 0) | (distances == DISTANCES - 1)
    return np.where(known, distances, -1)


def clause_distances(marks: Array) -> tuple[Array, Array]:
    """For each character, how many follow it in its clause, and how many precede it."""
    ahead = _distances_ahead(marks)
    # Looking back from a character is looking ahead, in reverse, from the gap before it.
    behind = np.roll(_distances_ahead(marks[::-1])[::-1], 1)
    return ahead, np.where(marks >= 0, behind, -1)


class MarkLoss(Loss):
    """The cross-entropy of each output, and two kinds of auxiliary loss.

    Most gaps have no mark, and teach little. So two `distance_heads` also predict where each
    character stands in its clause. And a `masked_head` restores hidden characters, as in BERT,
    so that each epoch asks new questions about the same text.
    """

    def __init__(self, ops: Backend, model: Model, settings: Settings) -> None:
        super().__init__(ops, model)
        width = self.network.encoder.width
        self.distance_weight = settings.distance_weight
        self.distance_heads = []
        if settings.distance_weight:
            self.distance_heads = [Linear(ops, width, DISTANCES, gain=0.1) for _ in range(2)]
        self.masked_head = None
        if settings.mask_rate:
            size = len(model.vocabulary.forms)
            padding = -size % 64  # products are faster in whole tiles
            self.masked_head = Linear(ops, width, size + padding, gain=0.1)

    def __call__(self, batch: Batch, weight: float, rng: np.random.Generator) -> float:
        ops = self.ops
        masked = self._rows_to_mask(batch, rng)
        ids = batch.ids.copy()
        ids[masked] = self.model.vocabulary.unknown

        h, encoder_backward = self.network.encode(ids, batch.lengths, rng, hints=batch.hints)
        assert self.network.head
        logits, head_backward = self.network.head(h)

        losses = {}
        dlogits = np.empty_like(logits)
        for name, columns in self.model.outputs.items():
            losses[name], dlogits[:, columns] = ops.cross_entropy(
                logits[:, columns].copy(), batch.targets[name], LOSS_WEIGHTS[name] * weight
            )
        dh = head_backward(dlogits)

        if self.distance_heads:
            distances = clause_distances(batch.targets["mark"])
            for head, targets in zip(self.distance_heads, distances, strict=True):
                _, dh_distance = self.classify(head, h, targets, self.distance_weight * weight)
                dh += dh_distance
        if self.masked_head and len(masked):
            rows = ops.to_device(masked)
            answers = batch.ids[masked]
            _, dh_masked = self.classify(self.masked_head, ops.embed(h, rows), answers, weight)
            dh[rows] += dh_masked

        encoder_backward(dh)
        return losses["mark"]

    @staticmethod
    def _rows_to_mask(batch: Batch, rng: np.random.Generator) -> Array:
        if not batch.mask_rate:
            return np.zeros(0, np.int64)
        chosen = rng.random(len(batch.ids), np.float32) < batch.mask_rate
        chosen[first_rows(batch.lengths)] = False  # the frames stay
        chosen[last_rows(batch.lengths)] = False
        return np.flatnonzero(chosen)


def _softmaxes(logits: Array, groups: Iterable[slice]) -> Array:
    """A softmax over each group of the columns of logits [N, K].

    Doubles have the range for one maximum to serve all the groups. They are laid out by columns,
    because NumPy is slow along short rows.
    """
    logits = logits.astype(np.float64, order="F")
    p = np.exp(logits - logits.max(1, keepdims=True))
    for columns in groups:
        group = p[:, columns]
        group /= group.sum(1, keepdims=True)
    return p.astype(np.float32)


def _by_mark(p: Array, labels: Sequence[str]) -> Array:
    """[N, 8]. An imported model has its own labels, and several of them may stand for one mark."""
    if labels == MARKS:
        return p
    p_marks = np.zeros((len(p), len(MARKS)), np.float32)
    for column, mark in enumerate(labels):
        p_marks[:, MARKS.index(mark)] += p[:, column]
    return p_marks


class MarkDecoder(Decoder):
    """A gap is a break if the marks' probabilities add up to more than the threshold.

    It then gets its likeliest mark. A plain argmax would lose a break whose probability is split
    between ， and 。.
    """

    def read(self, inputs: Inputs) -> Array:
        """The probabilities of every output, side by side."""
        h, _ = self.network.encode(inputs.ids, inputs.windows.lengths + 2, hints=inputs.hints)
        assert self.network.head
        logits = self.ops.to_host(self.network.head(h)[0])
        return _softmaxes(logits, self.model.outputs.values())

    def decide(self, rows: Array, passages: Windows) -> Predictions:
        outputs = {name: rows[:, columns] for name, columns in self.model.outputs.items()}
        p_marks = _by_mark(outputs["mark"], self.model.labels)
        breaks = 1 - p_marks[:, 0]
        return Predictions(
            marks=1 + p_marks[:, 1:].argmax(1),
            breaks=breaks,
            chosen=breaks > self.model.threshold,
            probabilities=outputs | {"mark": p_marks},
        )
