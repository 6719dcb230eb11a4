"""A trained model as plain data, tied to no back end."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from pyseg_kernels import Array, Backend, reference
from pyseg_kernels.reference.sequences import spans

from ..nn import CRF
from ..text.characters import MARKS
from ..text.pairs import PAIRS
from ..text.tags import SCHEMES, Scheme
from ..text.vocabulary import Vocabulary
from .language import LanguageArchitecture
from .network import Network
from .recurrent import RecurrentArchitecture
from .templates import TemplateArchitecture
from .transformer import Architecture

AnyArchitecture: TypeAlias = (
    Architecture | RecurrentArchitecture | TemplateArchitecture | LanguageArchitecture
)


@dataclass(frozen=True)
class Decoding:
    """What can change after training. docs/systems.md gives the formulas."""

    sliding: int = 0  # clauses kept from each sliding window; 0 for overlapping windows
    beam: int = 0  # 0 decodes tags exactly, by Viterbi
    history: int = 0  # hypotheses merge when so many of their last choices agree; 0 for never
    length_penalty: float = 0.0  # λ, the bonus for each mark
    transition_weight: float = 0.0  # of the log-probabilities that `tag_pairs` give
    tag_pairs: list[list[int]] = field(
        default_factory=list
    )  # [K, K], how often each tag follows each
    partner_weight: float = 0.0  # of the partner's log-probabilities, beside the language model's
    heading_odds: float = 1.0  # divides the odds of a mark at the end of a line that has no other


@dataclass(frozen=True)
class Model:
    architecture: AnyArchitecture
    vocabulary: Vocabulary
    weights: Mapping[str, Array] = field(default_factory=dict)
    labels: Sequence[str] = MARKS  # the mark that each of the K outputs stands for
    pairs: bool = False  # whether more outputs follow, for the tags of quotations and titles
    window: int = 126  # characters read at a time
    threshold: float = 0.5  # a gap gets a mark when the probability of a break is above this
    tags: str = "marks"  # or the name of a scheme, whose tags are then the outputs
    crf: bool = False  # whether a CRF scores whole runs of those tags
    decoding: Decoding = field(default_factory=Decoding)
    partner: "Model | None" = None  # a tagger that a language model consults

    @property
    def scheme(self) -> Scheme | None:
        return SCHEMES.get(self.tags)

    @property
    def columns(self) -> tuple[slice, ...]:
        """The outputs that share a softmax: the marks or tags, and then each kind of pair."""
        first = len(self.scheme.tags if self.scheme else self.labels)
        return tuple(spans(np.array([first, *(len(kind.depths) for kind in PAIRS if self.pairs)])))

    def tagger(self, ops: Backend) -> Network:
        """The network, without its weights."""
        network = self.architecture.network(ops, len(self.vocabulary.forms), self.columns[-1].stop)
        if self.crf:
            network.crf = CRF(ops, SCHEMES[self.tags].allowed)
        return network

    def frozen(self, ops: Backend, precision: str) -> Network:
        """The network, ready for inference."""
        tagger = self.tagger(ops)
        tagger.use_weights({name: ops.to_device(value) for name, value in self.weights.items()})
        tagger.freeze(precision)
        return tagger

    def mismatch(self) -> str | None:
        """The first way in which the weights do not fit the architecture, if there is one."""
        expected = {name: value.shape for name, value in self.tagger(reference).weights().items()}
        found = {name: value.shape for name, value in self.weights.items()}
        for name in expected | found:
            if expected.get(name) != found.get(name):
                return f"{name} should be {expected.get(name, 'absent')}, but is {found.get(name, 'absent')}"
        return None

    def conflict(self) -> str | None:
        """The first way in which the other fields do not go together, if there is one."""
        d, tags = self.decoding, self.columns[0].stop
        generates, has_scheme = (
            isinstance(self.architecture, LanguageArchitecture),
            self.scheme is not None,
        )
        counts, factors = (d.sliding, d.beam, d.history), (d.length_penalty, d.transition_weight)
        rules = {
            "the labels must be marks": set(self.labels) <= set(MARKS),
            "the window must fit the network": 0 < self.window <= self.architecture.max_length - 2,
            f"the tags must be marks, {', '.join(SCHEMES)}": has_scheme or self.tags == "marks",
            "a CRF needs a tag scheme, and pairs need marks": not (
                self.pairs if has_scheme else self.crf
            ),
            "sliding, beam and history must be whole numbers": all(
                type(n) is int and n >= 0 for n in counts
            ),
            "the decoding's weights must be finite": all(
                map(math.isfinite, (*factors, d.partner_weight))
            ),
            "a language model needs a beam, and has no tags or sliding window": (
                not generates or (d.beam > 0 and not has_scheme and not d.sliding)
            ),
            "a beam or a length penalty needs a tag scheme or a language model": (
                generates or has_scheme or not (d.beam or d.length_penalty)
            ),
            "a transition weight needs the counts of the tags' pairs": (
                not d.transition_weight or (has_scheme and np.shape(d.tag_pairs) == (tags, tags))
            ),
            "only a language model can be combined with another model": generates
            or not d.partner_weight,
        }
        return next((rule for rule, holds in rules.items() if not holds), None)
