"""A model as plain data, tied to no back end."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pyseg_kernels import Backend, reference

from ..arrays import Array, spans
from ..errors import require
from ..text.characters import MARKS
from ..text.pairs import PAIRS
from ..text.tags import SCHEMES, Scheme
from ..text.vocabulary import Vocabulary
from .shared.network import Network

if TYPE_CHECKING:
    from .shared.system import System

# Three yes-or-no questions about each character: does a paragraph end after it, is it in a
# heading, and does the · of 《漢書·藝文志》 follow it?
LAYOUT_OUTPUTS = ("paragraph_end", "heading", "separator")


@dataclass(frozen=True)
class Decoding:
    """The settings that can change after training. docs/systems.md gives the formulas."""

    sliding: int = 0  # clauses kept from each sliding window; 0 for overlapping windows
    beam: int = 0  # the beam's width; 0 decodes tags exactly, by Viterbi
    history: int = 0  # hypotheses merge when so many of their last choices agree; 0 for never
    length_penalty: float = 0.0  # λ, the bonus for each mark
    transition_weight: float = 0.0  # of the log-probabilities that `tag_pairs` give
    tag_pairs: list[list[int]] = field(default_factory=list)  # [K, K]: counts of tag j after i
    partner_weight: float = 0.0  # of the partner's log-probabilities, in a language model's search

    def check(self) -> None:
        counts = (self.sliding, self.beam, self.history)
        require(
            all(type(count) is int and count >= 0 for count in counts),
            "sliding, beam and history must be whole numbers",
        )
        weights = (self.length_penalty, self.transition_weight, self.partner_weight)
        require(all(map(math.isfinite, weights)), "the decoding's weights must be finite")


@dataclass(frozen=True)
class Model:
    """A system, what it is asked to predict, and what it has learnt.

    In a recipe, the vocabulary and the weights are still empty.
    """

    system: System
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    weights: Mapping[str, Array] = field(default_factory=dict)

    labels: Sequence[str] = MARKS  # the mark that each output stands for
    tags: str = "marks"  # or the name of a tag scheme, whose tags are then the outputs
    pairs: bool = False  # whether it also predicts quotations and titles
    layout: bool = False  # whether it reads hints, and also predicts LAYOUT_OUTPUTS
    lstm: bool = False  # whether a BiLSTM stands between the encoder and the output layer
    crf: bool = False  # whether a CRF scores whole sequences of tags

    window: int = 126  # characters read at a time
    threshold: float = 0.5  # a gap gets a mark when the probability of a break is above this
    decoding: Decoding = field(default_factory=Decoding)
    partner: Model | None = None  # a tagger that a language model consults

    @property
    def scheme(self) -> Scheme | None:
        return SCHEMES.get(self.tags)

    @cached_property
    def outputs(self) -> dict[str, slice]:
        """What the network predicts, and the columns of the logits that each softmax covers."""
        sizes = {"tag": len(self.scheme.tags)} if self.scheme else {"mark": len(self.labels)}
        if self.pairs:
            sizes |= {kind.name: len(kind.depths) for kind in PAIRS}
        if self.layout:
            sizes |= dict.fromkeys(LAYOUT_OUTPUTS, 2)
        return dict(zip(sizes, spans(np.array(list(sizes.values()))), strict=True))

    @property
    def output_size(self) -> int:
        return max(columns.stop for columns in self.outputs.values())

    def network(self, ops: Backend) -> Network:
        """The network, without its weights."""
        return self.system.network(ops, self)

    def frozen(self, ops: Backend, precision: str) -> Network:
        """The network with its weights, ready for inference."""
        network = self.network(ops)
        network.use_weights({name: ops.to_device(value) for name, value in self.weights.items()})
        network.freeze(precision)
        return network

    def check(self) -> None:
        """Raise PysegError if the fields do not go together."""
        require(set(self.labels) <= set(MARKS), "the labels must be marks")
        require(self.tags in ("marks", *SCHEMES), f"the tags must be marks, {', '.join(SCHEMES)}")
        require(0 < self.threshold < 1, "the threshold must lie between 0 and 1")
        require(0 < self.window <= self.system.max_length - 2, "the window must fit the network")
        self.decoding.check()
        self.system.check(self)

    def mismatch(self) -> str | None:
        """The first way in which the weights do not fit the network, if there is one."""
        expected = {name: x.shape for name, x in self.network(reference).weights().items()}
        found = {name: x.shape for name, x in self.weights.items()}
        for name in expected | found:
            expected_shape = expected.get(name, "absent")
            found_shape = found.get(name, "absent")
            if expected_shape != found_shape:
                return f"{name} should be {expected_shape}, but is {found_shape}"
        return None
