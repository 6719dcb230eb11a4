"""BERT's two pre-training tasks (Devlin et al. 2019), which need no marks.

The masked language model restores hidden characters. Next sentence prediction tells whether one
passage really follows another.
"""

from typing import NamedTuple

import numpy as np

from pyseg_kernels import Backend

from ...arrays import Array, first_rows, spans
from ...nn import LayerNorm, Linear
from ...text.tags import SCHEMES
from ..model import Model
from .loss import Batch, Loss

ASKED = 0.15  # the share of the characters that the model must restore
MASKED = 0.8  # of those, the share that is hidden
REPLACED = 0.1  # and the share that is swapped for another. The rest are shown as they are.


class PassagePairs(NamedTuple):
    """B pairs of passages, each as [CLS] first [SEP] second [SEP]."""

    ids: Array  # [N]
    lengths: Array  # [B]
    segments: Array  # [N]: 0 in the first passage and 1 in the second
    tags: Array  # [N], -1 on the frames
    follows: Array  # [B]: 1 if the second passage is the true one


def pair_passages(batch: Batch, model: Model, rng: np.random.Generator) -> PassagePairs:
    """Cut each window between two clauses, and give about half of them another's second part."""
    vocabulary = model.vocabulary
    opens_clause = SCHEMES[model.tags].opens
    rows = np.stack([batch.ids, batch.targets["tag"]], 1)  # [N, 2], so that both are cut alike

    firsts = []
    seconds = []
    for span in spans(batch.lengths):
        window = rows[span]
        # The first row is a frame, and the second opens the first clause, so neither is a cut.
        clause_starts = 2 + np.flatnonzero(opens_clause[window[2:-1, 1]])
        cut = rng.choice(clause_starts) if len(clause_starts) else len(window) // 2 + 1
        firsts.append(np.vstack([window[:cut], (vocabulary.end, -1)]))
        seconds.append(window[cut:])

    # Window b gets the second part of window sources[b].
    unswapped = np.arange(len(firsts))
    swapped = np.flatnonzero(rng.random(len(firsts)) < 0.5)
    sources = unswapped.copy()
    sources[swapped] = np.roll(swapped, 1)

    parts = []
    for first, source in zip(firsts, sources, strict=True):
        second = seconds[source]
        room = model.window + 3 - len(first)
        if len(second) > room:
            second = np.vstack([second[: room - 1], (vocabulary.cut_end, -1)])
        parts += [first, second]

    ids, tags = np.concatenate(parts).T.copy()
    sizes = np.array([len(part) for part in parts])  # [2B]
    return PassagePairs(
        ids=ids,
        lengths=sizes.reshape(-1, 2).sum(1),
        segments=(np.arange(len(sizes)) % 2).repeat(sizes),
        tags=tags,
        follows=(sources == unswapped).astype(np.int64),
    )


def mask(pairs: PassagePairs, mask_id: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The ids [N] that the model is shown, and the rows [M] that it must restore."""
    is_character = pairs.tags >= 0
    asked = np.flatnonzero(is_character & (rng.random(len(pairs.ids)) < ASKED))
    fate = rng.random(len(asked))
    others = rng.choice(pairs.ids[is_character], len(asked))

    shown = pairs.ids.copy()
    shown[asked] = np.select(
        [fate < MASKED, fate < MASKED + REPLACED], [mask_id, others], default=pairs.ids[asked]
    )
    return shown, asked


class PretrainingLoss(Loss):
    """Returns the loss on the masked characters. The two tasks' heads exist only in training.

    Meanwhile the model's own head learns the tags from the encoder's outputs, but sends no
    gradient back. It is a probe: its score shows what the two tasks alone teach about clauses.
    """

    def __init__(self, ops: Backend, model: Model, eps: float) -> None:
        super().__init__(ops, model)
        width = self.network.encoder.width
        self.transform = Linear(ops, width, width, gelu=True)
        self.norm = LayerNorm(ops, width, eps)
        self.characters = Linear(ops, width, len(model.vocabulary.forms), gain=0.1)
        self.follows = Linear(ops, width, 2, gain=0.1)

    def __call__(self, batch: Batch, weight: float, rng: np.random.Generator) -> float:
        ops = self.ops
        pairs = pair_passages(batch, self.model, rng)
        # The id of an unknown character doubles as [MASK].
        ids, asked = mask(pairs, self.model.vocabulary.unknown, rng)
        h, encoder_backward = self.network.encode(ids, pairs.lengths, rng, segments=pairs.segments)

        assert self.network.head
        self.classify(self.network.head, h, pairs.tags, weight)

        # There is one answer for a whole window, at its [CLS], so it has a window's weight.
        cls_rows = first_rows(pairs.lengths)
        window_weight = weight * self.model.window
        _, dcls = self.classify(self.follows, ops.embed(h, cls_rows), pairs.follows, window_weight)
        dh = ops.scatter(dcls, cls_rows, len(h))

        loss = 0.0
        if len(asked):
            x, transform_backward = self.transform(ops.embed(h, asked))  # [M, C]
            _, x, norm_backward = self.norm(x)
            loss, dx = self.classify(self.characters, x, pairs.ids[asked], weight / ASKED)
            dx = transform_backward(norm_backward(None, dx))
            dh += ops.scatter(dx, asked, len(h))
        encoder_backward(dh)
        return loss
