"""BERT's two tasks: restore masked characters, and tell whether one passage follows another."""

from typing import NamedTuple

import numpy as np

from pyseg_kernels import Array, Backend
from pyseg_kernels.reference.sequences import first_rows, spans

from ..models.model import Model
from ..models.transformer import Architecture, Encoder
from ..nn import LayerNorm, Linear
from ..text.tags import SCHEMES
from .batches import Batch
from .objective import Task

ASKED = 0.15  # of the characters
MASKED, REPLACED = 0.8, 0.1  # of those; the rest are shown as they are


class Cloze(NamedTuple):
    """B pairs of passages, each as [CLS] first [SEP] second [SEP]."""

    ids: Array  # [N], with the masks in place
    lengths: Array  # [B]
    segments: Array  # [N]
    tags: Array  # [N], -1 on the frames
    asked: Array  # [M], the rows to restore
    answers: Array  # [M]
    follows: Array  # [B], whether the second passage is the true one


def make_cloze(batch: Batch, model: Model, rng: np.random.Generator) -> Cloze:
    """Cut each window between two clauses, and give about half of them another window's second part.

    The id of an unknown character doubles as [MASK].
    """
    vocabulary, opens = model.vocabulary, SCHEMES[model.tags].opens
    rows, firsts, seconds = np.stack([batch.ids, batch.labels[:, 0]], 1), [], []
    for window in (rows[span] for span in spans(batch.lengths)):
        clauses = 2 + np.flatnonzero(opens[window[2:-1, 1]])
        cut = rng.choice(clauses) if len(clauses) else len(window) // 2 + 1
        firsts.append(np.vstack([window[:cut], (vocabulary.end, -1)]))
        seconds.append(window[cut:])
    source, swapped = np.arange(len(firsts)), np.flatnonzero(rng.random(len(firsts)) < 0.5)
    source[swapped] = np.roll(swapped, 1)
    parts = []
    for first, second in zip(firsts, (seconds[b] for b in source), strict=True):
        room = model.window + 3 - len(first)
        parts += [
            first,
            np.vstack([second[: room - 1], (vocabulary.cut_end, -1)])
            if len(second) > room
            else second,
        ]
    (ids, tags), sizes = np.concatenate(parts).T.copy(), np.array([len(part) for part in parts])
    asked = np.flatnonzero((tags >= 0) & (rng.random(len(ids)) < ASKED))
    answers, fate = ids[asked], rng.random(len(asked))
    others = rng.choice(ids[tags >= 0], len(asked))
    ids[asked] = np.select(
        [fate < MASKED, fate < MASKED + REPLACED], [vocabulary.unknown, others], answers
    )
    segments, follows = (np.arange(len(sizes)) % 2).repeat(sizes), source == np.arange(len(source))
    return Cloze(
        ids, sizes.reshape(-1, 2).sum(1), segments, tags, asked, answers, follows.astype(np.int64)
    )


class Pretraining(Task):
    """The two heads exist only in training.

    The model's own head learns the tags from the encoder's outputs, and sends no gradient back.
    So its score shows how much the two tasks alone have taught the encoder about clauses.
    """

    def __init__(self, ops: Backend, model: Model) -> None:
        super().__init__(ops, model)
        a = model.architecture
        assert isinstance(a, Architecture)
        self.transform, self.norm = (
            Linear(ops, a.width, a.width, gelu=True),
            LayerNorm(ops, a.width, a.eps),
        )
        self.characters = Linear(ops, a.width, len(model.vocabulary.forms), gain=0.1)
        self.follows = Linear(ops, a.width, 2, gain=0.1)

    def __call__(self, batch: Batch, weight: float, rng: np.random.Generator) -> float:
        """Returns the loss on the masked characters."""
        ops, encoder, cloze = self.ops, self.tagger.encoder, make_cloze(batch, self.model, rng)
        assert isinstance(encoder, Encoder)
        h, encoder_backward = encoder(cloze.ids, cloze.lengths, rng, cloze.segments)
        self._classify(self.tagger.head, h, cloze.tags, weight)
        heads = first_rows(cloze.lengths)
        _, dheads = self._classify(
            self.follows, ops.embed(h, heads), cloze.follows, weight * self.model.window
        )
        loss, dh = 0.0, ops.scatter(dheads, heads, len(h))
        if len(cloze.asked):
            x, transform_backward = self.transform(ops.embed(h, cloze.asked))
            _, x, norm_backward = self.norm(x)
            loss, dx = self._classify(self.characters, x, cloze.answers, weight / ASKED)
            dh += ops.scatter(transform_backward(norm_backward(None, dx)), cloze.asked, len(h))
        encoder_backward(dh)
        return loss
