"""A trained model as plain data, tied to no back end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pyseg_kernels import Array, Backend, reference
from pyseg_kernels.reference.sequences import spans

from ..nn import freeze
from ..text.characters import MARKS
from ..text.pairs import PAIRS
from ..text.vocabulary import Vocabulary
from .transformer import Architecture, Tagger


@dataclass(frozen=True)
class Model:
    architecture: Architecture
    vocabulary: Vocabulary
    weights: Mapping[str, Array] = field(default_factory=dict)
    labels: Sequence[str] = MARKS  # the mark that each of the K outputs stands for
    pairs: bool = False  # whether more outputs follow, for the tags of quotations and titles
    window: int = 126  # characters read at a time
    threshold: float = 0.5  # a gap gets a mark when the probability of a break is above this

    @property
    def columns(self) -> tuple[slice, ...]:
        """The outputs that share a softmax: the marks, and then each kind of pair."""
        sizes = [len(self.labels), *(len(kind.depths) for kind in PAIRS if self.pairs)]
        return tuple(spans(np.array(sizes)))

    def tagger(self, ops: Backend) -> Tagger:
        """The network, without its weights."""
        return Tagger(ops, self.architecture, len(self.vocabulary.forms), self.columns[-1].stop)

    def frozen(self, ops: Backend, precision: str) -> Tagger:
        """The network, ready for inference."""
        tagger = self.tagger(ops)
        tagger.use_weights(self.weights)
        freeze(tagger, precision)
        return tagger

    def mismatch(self) -> str | None:
        """The first way in which the weights do not fit the architecture, if there is one."""
        expected = {name: value.shape for name, value in self.tagger(reference).weights().items()}
        found = {name: value.shape for name, value in self.weights.items()}
        for name in expected | found:
            if expected.get(name) != found.get(name):
                return f"{name} should be {expected.get(name, 'absent')}, but is {found.get(name, 'absent')}"
        return None
