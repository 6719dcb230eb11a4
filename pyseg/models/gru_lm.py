"""The GRU language model of Wang et al. (2016), which punctuates by beam search.

It reads characters and marks, and predicts the next. To punctuate, it searches among the ways Y
of inserting marks for the best by log P(Y) + λ Len(Y).

Their softmax over every token would cost ten times what the GRU does. So, by the chain rule, it
is taken in parts (Goodman 2001), each a softmax of a linear map of the state h:

    P(mark m | h)      = P(gap = m | h)
    P(character c | h) = P(gap = none | h) P(class of c | h) P(c | its class, h)

A mark is never followed by another, so after one the first factor is 1. Ids run from common to
rare, and a class is a run of consecutive ids.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from pyseg_kernels import Backend
from pyseg_kernels.reference.softmax import log_softmax, softmax

from ..arrays import Array, first_rows, last_rows, positions, run_rows
from ..decode import Beams, beam_search
from ..decode.windows import Windows
from ..errors import require
from ..nn import GRU, Backward, Embedding, Layer, Linear, Rng
from ..text.characters import FULL_STOP, MARKS
from .model import Decoding, Model
from .shared.decoder import Decoder, Inputs, Predictions
from .shared.loss import Batch, Loss
from .shared.network import Encoder, Network
from .shared.recipe import Recipe, Settings
from .shared.system import System

# The labels of the paper's CLM1 and CLM6, by their numbers of marks.
MARK_SETS = {1: ("", "。"), 6: ("", "，", "。", "？", "！", "：", "；")}
NEVER = np.float32(-1e4)  # the logit of a place that only fills out the last class
LAG = 4  # a break's probability is read from the beam so many characters later


@dataclass(frozen=True)
class GruLm(System):
    embedding: int
    width: int
    classes: int  # at most; with 1, every character shares one softmax

    name: ClassVar = "gru_lm"
    family: ClassVar = "language"
    batch_factor: ClassVar = 4

    def encoder(self, ops: Backend, model: Model) -> GruEncoder:
        marks = len(model.labels) - 1
        return GruEncoder(ops, self, tokens=len(model.vocabulary.forms) + marks)

    def network(self, ops: Backend, model: Model) -> Network:
        return LanguageModel(ops, self, model)

    def loss(self, ops: Backend, model: Model, settings: Settings) -> Loss:
        return LanguageModelLoss(ops, model)

    def decoder(self, model: Model, backend: str, precision: str) -> Decoder:
        return InsertionDecoder(model, backend, precision)

    def check(self, model: Model) -> None:
        decoding = model.decoding
        tagging = model.scheme or model.crf or decoding.transition_weight or decoding.sliding
        require(
            decoding.beam and not tagging,
            "a language model needs a beam, and has no tags or sliding window",
        )
        require(not (model.pairs or model.layout), "a language model has no pairs or layout")

    def fine_tuning(self) -> Settings:
        return replace(super().fine_tuning(), muon=True, int8=True)

    def with_marks(self, model: Model, count: int) -> Model:
        require(count in MARK_SETS, f"--marks must be 1 or 6, not {count}")
        return replace(model, labels=MARK_SETS[count])

    def under_recipe(self, trained: Model, wanted: Model) -> Model:
        """The marks are inputs too, so they cannot change."""
        return replace(super().under_recipe(trained, wanted), labels=trained.labels)


class GruEncoder(Encoder):
    """tokens [N] -> the state after each, [N, H]. It reads from left to right only."""

    def __init__(self, ops: Backend, config: GruLm, tokens: int) -> None:
        self.width = config.width
        self.tokens = Embedding(ops, tokens, config.embedding)
        self.gru = GRU(ops, config.embedding, config.width, directions=1)

    def hidden_layers(self) -> list[Layer]:
        return [self.gru]

    def __call__(self, ids: Array, lengths: Array, rng: Rng = None) -> tuple[Array, Backward]:
        x, tokens_backward = self.tokens(ids)
        h, gru_backward = self.gru(x, lengths)

        def backward(dh: Array) -> None:
            tokens_backward(gru_backward(dh))

        return h, backward

    def stepper(self, ids: Array) -> Callable[[Array, Array], None]:
        """step(which, h) moves each h[b] on by the token ids[which[b]], unless which[b] < 0.

        What the tokens add to the gates is computed here, once for a whole search.
        """
        x, _ = self.tokens(ids)
        gates, _ = self.gru.inputs(x)
        return partial(self.gru.step, gates)


class LanguageModel(Network):
    """`head` scores a gap's labels, `classes` the next character's class, and `members[c]` the
    characters of class c."""

    encoder: GruEncoder
    head: Linear

    def __init__(self, ops: Backend, config: GruLm, model: Model) -> None:
        head = Linear(ops, config.width, len(model.labels), gain=0.1)
        super().__init__(config.encoder(ops, model), head)
        self.ops = ops
        self.vocabulary_size = len(model.vocabulary.forms)
        self.class_size = math.ceil(self.vocabulary_size / config.classes)
        self.members = []
        for first in range(0, self.vocabulary_size, self.class_size):
            size = min(self.class_size, self.vocabulary_size - first)
            self.members.append(Linear(ops, config.width, size, gain=0.1))
        self.classes = Linear(ops, config.width, len(self.members), gain=0.1)

    def mark_tokens(self, labels: Array) -> Array:
        """The marks' tokens come after the characters', starting with label 1."""
        return self.vocabulary_size - 1 + labels

    def freeze(self, precision: str) -> None:
        """The members' layers are packed side by side, so that one operation serves them all."""
        ops = self.ops
        padding = -self.vocabulary_size % self.class_size
        weight = np.hstack([ops.to_host(layer.weight.value) for layer in self.members])
        weight = np.pad(weight, ((0, 0), (0, padding)))
        bias = np.hstack([ops.to_host(layer.bias.value) for layer in self.members])
        bias = np.pad(bias, (0, padding), constant_values=NEVER)
        self.members_weight = ops.pack(ops.to_device(weight), precision)
        self.members_bias = ops.to_device(bias)
        self.members = []
        super().freeze(precision)

    def log_p(self, h: Array, ids: Array) -> Array:
        """[A, W]: log P(ids[a] | h[a, w], and that a character comes next). Once frozen."""
        ops = self.ops
        _, beam, width = h.shape
        classes, members = np.divmod(ids, self.class_size)
        class_logits, _ = self.classes(h.reshape(-1, width))
        member_logits = ops.class_linear(
            h, classes, self.members_weight, self.members_bias, self.class_size
        ).reshape(-1, self.class_size)
        log_p = ops.log_probability(class_logits, classes.repeat(beam))
        log_p += ops.log_probability(member_logits, members.repeat(beam))
        return ops.to_host(log_p).reshape(-1, beam)


class LanguageModelLoss(Loss):
    """-log P(the text with its marks), as the sum of the three parts above."""

    network: LanguageModel

    def __call__(self, batch: Batch, weight: float, rng: np.random.Generator) -> float:
        network = self.network
        tokens, lengths, gap_labels, next_ids = self._with_marks(batch)
        h, encoder_backward = network.encoder(tokens, lengths, rng)
        classes, members = np.divmod(next_ids, network.class_size)  # -1 gives class -1

        gap_loss, dh = self.classify(network.head, h, gap_labels, weight)
        class_loss, dh_classes = self.classify(network.classes, h, classes, weight)
        dh += dh_classes
        loss = gap_loss + class_loss
        for number in np.unique(classes[classes >= 0]):
            rows = np.flatnonzero(classes == number)
            member_loss, dh_members = self.classify(
                network.members[number], self.ops.embed(h, rows), members[rows], weight
            )
            dh[rows] += dh_members
            loss += member_loss
        encoder_backward(dh)
        return loss

    def _with_marks(self, batch: Batch) -> tuple[Array, Array, Array, Array]:
        """Insert the marks as tokens. A target is -1 where there is nothing to predict.

        tokens        曰   ：   學   而
        gap labels    ：   -1   no   no
        next ids      -1   學   而   ...
        """
        known = self.model.labels
        # A mark that the model lacks becomes its first one. The frames' -1 picks the last entry.
        relabel = [known.index(mark) if mark in known else 1 for mark in MARKS] + [-1]
        labels = np.array(relabel)[batch.targets["mark"]]
        next_is_character = np.roll(labels, -1) >= 0
        next_ids = np.where(next_is_character, np.roll(batch.ids, -1), -1)

        marked = np.flatnonzero(labels > 0)
        tokens = np.insert(batch.ids, marked + 1, self.network.mark_tokens(labels[marked]))
        marks_in_window = np.diff(np.searchsorted(marked, last_rows(batch.lengths)), prepend=0)
        return (
            tokens,
            batch.lengths + marks_in_window,
            np.insert(labels, marked + 1, -1),
            np.insert(next_ids, marked, -1),
        )


class InsertionScorer:
    """The scorer that `beam_search` calls. The hypotheses of all the windows advance together.

    Step t reads the mark that a hypothesis last chose, if any, and then character t. It scores
    the labels of the gap after that character. `bonuses` [N, K] are added to those scores.
    """

    def __init__(self, network: LanguageModel, ids: Array, lengths: Array, bonuses: Array) -> None:
        self.network = network
        self.ids = ids
        self.bonuses = bonuses
        self.frame_rows = first_rows(lengths + 2)

        # The stepper knows the marks, starting with label 1, and then each character that occurs.
        marks = network.mark_tokens(np.arange(1, bonuses.shape[1]))
        characters, places = np.unique(ids, return_inverse=True)
        self.step = network.encoder.stepper(np.append(marks, characters))
        self.stepper_ids = len(marks) + places

        # Each window's state, having read its opening frame.
        self.h, _ = network.encoder(ids[self.frame_rows], np.ones_like(self.frame_rows))
        # For each step: the rows read, the hypotheses' scores, and their last few breaks.
        self.trail: list[tuple[Array, Array, Array]] = []

    def __call__(self, beams: Beams) -> Array:
        network = self.network
        count, beam = beams.scores.shape
        rows = self.frame_rows[beams.sequences] + 1 + beams.step

        self.h = network.ops.embed(self.h, beams.parents.ravel())  # [A * W, H]
        # No mark (label 0), and no choice yet (-1), both become negative, which is no step.
        mark_ids = beams.choices.ravel() - 1
        self.step(mark_ids, self.h)
        character = network.log_p(self.h.reshape(count, beam, -1), self.ids[rows])  # [A, W]
        self.step(self.stepper_ids[rows].repeat(beam), self.h)
        gap_logits, _ = network.head(self.h)
        gap = log_softmax(network.ops.to_host(gap_logits)).reshape(count, beam, -1)  # [A, W, K]

        self.trail.append((rows, beams.scores + character, beams.recent[:, :, -LAG:] > 0))
        return character[:, :, None] + gap + self.bonuses[rows, None]


class InsertionDecoder(Decoder):
    """A beam search in each window. A character's row is its label, and its chance of a break."""

    network: LanguageModel

    @property
    def row_size(self) -> int:
        return 2

    def read(self, inputs: Inputs) -> Array:
        decoding = self.model.decoding
        lengths = inputs.windows.lengths
        is_break = np.sign(np.arange(len(self.model.labels)))  # [K]
        scorer = InsertionScorer(
            self.network, inputs.ids, lengths, self._bonuses(inputs)[:, is_break]
        )
        paths, _ = beam_search(
            scorer,
            lengths,
            decoding.beam,
            length_penalty=decoding.length_penalty,
            sizes=1 + is_break,  # Len(Y) counts the character, and its mark if it has one
            history=decoding.history,
            backend=self.search_backend,
        )
        best = paths[:, 0]  # [B, T], padded with -1
        labels = np.zeros(len(inputs.ids), np.int64)
        labels[run_rows(scorer.frame_rows + 1, lengths)] = best[best >= 0]
        return np.stack([labels, self._break_shares(scorer, labels, lengths)], 1)

    def _bonuses(self, inputs: Inputs) -> Array:
        """[N, 2]: what the search adds to the scores of no break and of a break."""
        bonuses = np.zeros((len(inputs.ids), 2))
        if (p := inputs.partner_breaks) is not None:
            log_p = np.log(np.stack([1 - p, p], 1).clip(1e-6))
            bonuses = self.model.decoding.partner_weight * log_p
        # Every paragraph in training ends in a mark. `decide` takes it off a title again.
        last_characters = last_rows(inputs.windows.lengths + 2) - 1
        bonuses[last_characters[inputs.windows.closes], 0] = -np.inf
        return bonuses

    @staticmethod
    def _break_shares(scorer: InsertionScorer, labels: Array, lengths: Array) -> Array:
        """[N]: the share of the beam's probability that breaks at each gap, LAG steps later.

        No step comes after a window's last gap, so that one goes by its label.
        """
        rows, scores, broke = (np.concatenate(part) for part in zip(*scorer.trail, strict=True))
        weights = softmax(scores)  # of the hypotheses at each step
        steps = positions(lengths + 2)[rows] - 1
        shares = np.sign(labels).astype(float)
        for back in range(1, broke.shape[2] + 1):  # a later look overwrites an earlier one
            share = (weights * broke[:, :, -back]).sum(1)
            reaches = steps >= back
            shares[rows[reaches] - back] = share[reaches]
        return shares

    def decide(self, rows: Array, passages: Windows) -> Predictions:
        labels = rows[:, 0].astype(np.int64)
        breaks = rows[:, 1].clip(0, 1)
        chosen = labels > 0

        # The paper's rule for titles: a paragraph ends in a mark only if it has another inside.
        first = first_rows(passages.lengths)
        last = last_rows(passages.lengths)
        is_inner = np.ones(len(rows), bool)
        is_inner[last] = False
        has_inner_mark = np.logical_or.reduceat(chosen & is_inner, first)
        p_no_inner_mark = np.multiply.reduceat(1 - breaks * is_inner, first)
        chosen[last] = has_inner_mark
        breaks[last] = 1 - p_no_inner_mark

        marks = np.array([MARKS.index(label) or FULL_STOP for label in self.model.labels])
        return Predictions(marks[labels], breaks, chosen, probabilities={})


RECIPES = {
    "gru-lm": Recipe(
        Model(
            GruLm(embedding=128, width=256, classes=96),
            labels=MARK_SETS[1],
            decoding=Decoding(beam=15, history=6, length_penalty=0.65),
        ),
        Settings(batch_size=4096, learning_rate=0.003, embedding_rate=0.3, muon=True, int8=True),
    ),
}
