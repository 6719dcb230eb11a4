"""Wang et al.'s language model: a GRU that reads characters and marks, and predicts the next.

Their softmax over every token would cost ten times what the GRU does. By the chain rule it is taken in parts:

    P(mark m | h)      = P(gap = m | h)
    P(character c | h) = P(gap = none | h) P(class of c | h) P(c | its class, h)

Each part is a softmax of a linear map of h. A mark is never followed by another, so after one the first
factor is 1. Ids run from common to rare, and a class is a run of consecutive ids.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from pyseg_kernels import Array, Backend

from ..nn import GRU, Backward, Embedding, Linear, Rng
from .network import Encoding, Network

NEVER = np.float32(-1e4)  # the logit of a place that only fills out the last class


@dataclass(frozen=True)
class LanguageArchitecture:
    embedding: int
    width: int
    classes: int  # at most; with 1, every character shares one softmax

    kind: ClassVar = "language"
    max_length: ClassVar = 4096
    batch_gain: ClassVar = 4

    def network(self, ops: Backend, vocabulary_size: int, outputs: int) -> "LanguageModel":
        return LanguageModel(ops, self, vocabulary_size, outputs)


class History(Encoding):
    """tokens [N] -> the state after each."""

    def __init__(self, ops: Backend, a: LanguageArchitecture, tokens: int) -> None:
        self.tokens = Embedding(ops, tokens, a.embedding)
        self.blocks = [GRU(ops, a.embedding, a.width, directions=1)]

    def __call__(self, ids: Array, lengths: Array, rng: Rng = None) -> tuple[Array, Backward]:
        x, tokens_backward = self.tokens(ids)
        h, gru_backward = self.blocks[0](x, lengths)
        return h, lambda dh: tokens_backward(gru_backward(dh))

    def stepper(self, ids: Array) -> Callable[[Array, Array], None]:
        """step(which, h) moves each state h[b] on by the token ids[which[b]], or by none for -1."""
        gru = self.blocks[0]
        return partial(gru.step, gru.inputs(self.tokens(ids)[0])[0])


class LanguageModel(Network):
    """`head` scores the gap's labels, `classes` the next character's class, `members` those within one."""

    encoder: History

    def __init__(
        self, ops: Backend, a: LanguageArchitecture, vocabulary_size: int, labels: int
    ) -> None:
        super().__init__(
            History(ops, a, vocabulary_size + labels - 1), Linear(ops, a.width, labels, gain=0.1)
        )
        self.ops, self.vocabulary_size = ops, vocabulary_size
        self.class_size = size = -(-vocabulary_size // a.classes)
        self.members = [
            Linear(ops, a.width, min(size, vocabulary_size - first), gain=0.1)
            for first in range(0, vocabulary_size, size)
        ]
        self.classes = Linear(ops, a.width, len(self.members), gain=0.1)

    def mark_tokens(self, labels: Array) -> Array:
        """The marks' tokens follow the characters'."""
        return self.vocabulary_size - 1 + labels

    def by_class(self, ids: Array) -> Iterator[tuple[Linear, Array, Array]]:
        """For each class that occurs: its layer, where its characters are in `ids`, and which they are."""
        classes, members = np.divmod(ids, self.class_size)
        for number in np.unique(classes[ids >= 0]):
            which = np.flatnonzero(classes == number)
            yield self.members[number], which, members[which]

    def freeze(self, precision: str) -> None:
        """The members' layers are packed side by side, so that one operation serves a whole step."""
        ops, spare = self.ops, -self.vocabulary_size % self.class_size
        weight = np.hstack([ops.to_host(layer.weight.value) for layer in self.members])
        bias = np.hstack(
            [*(ops.to_host(layer.bias.value) for layer in self.members), np.full(spare, NEVER)]
        )
        pack = ops.pack_int8 if precision == "int8" else ops.pack
        self.packed_members = (
            pack(ops.to_device(np.pad(weight, ((0, 0), (0, spare))))),
            ops.to_device(bias),
        )
        self.members = []
        super().freeze(precision)

    def log_p(self, h: Array, ids: Array) -> Array:
        """[A, W]: log P(ids[a] | h[a, w], that a character comes next), for h [A, W, H]. Once frozen."""
        ops, (_, beam, width) = self.ops, h.shape
        classes, members = np.divmod(ids, self.class_size)
        within = ops.class_linear(h, classes, *self.packed_members, self.class_size)
        log_p = ops.log_probability(self.classes(h.reshape(-1, width))[0], classes.repeat(beam))
        log_p += ops.log_probability(within.reshape(-1, self.class_size), members.repeat(beam))
        return ops.to_host(log_p).reshape(-1, beam)
