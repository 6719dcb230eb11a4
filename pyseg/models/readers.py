"""How each kind of system turns its network's outputs into breaks.

A reader works in two stages. `read` gives a row of numbers for each character of a batch of windows.
`decide` gets those rows joined up into paragraphs, and decodes them.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from pyseg_kernels import Array, Backend
from pyseg_kernels.reference import log_softmax, softmax
from pyseg_kernels.reference.chain import Chain

from ..decode import Beams, beam_search
from ..decode.windows import Windows, split_evenly
from ..text.characters import MARKS
from ..text.tags import FULL_STOP, SCHEMES
from .insertions import Insertions
from .language import LanguageArchitecture, LanguageModel
from .model import Model

BEAM_ROWS = 4096  # characters whose tags are searched at a time


class Labels(NamedTuple):
    """What a model makes of the gaps after N characters."""

    marks: Array  # [N], the likeliest mark if there is a break; never 0
    breaks: Array  # [N], the probability of a break
    chosen: Array  # [N], whether the model's own decoding breaks there
    pairs: list[Array]  # [N, K], the probabilities of the tags for each kind of pair that the model knows


class Reader(ABC):
    def __init__(self, model: Model, ops: Backend, precision: str) -> None:
        self.model, self.ops, self.network = model, ops, model.frozen(ops, precision)
        self.width = model.columns[-1].stop  # of a row

    def read(self, ids: Array, windows: Windows, rows: Array, hints: Array | None) -> Array:
        """For these rows of the framed ids [N]. `hints` [N] are a partner's probabilities of a break."""
        return self.ops.to_host(self.network(ids, windows.lengths + 2)[0])[rows]

    @abstractmethod
    def decide(self, rows: Array, passages: Windows) -> Labels:
        """For passages whose rows lie end to end."""


class GapReader(Reader):
    """A softmax at each gap, and a threshold."""

    def read(self, ids: Array, windows: Windows, rows: Array, hints: Array | None) -> Array:
        logits = super().read(ids, windows, rows, hints)
        return np.concatenate([softmax(logits[:, group]) for group in self.model.columns], 1)

    def decide(self, rows: Array, passages: Windows) -> Labels:
        p, *pairs = (rows[:, group] for group in self.model.columns)
        to_marks = np.eye(len(MARKS), dtype=np.float32)[[MARKS.index(label) for label in self.model.labels]]
        marks = np.einsum("nk,km->nm", p, to_marks)  # not BLAS, whose threads would spin
        breaks = 1 - marks[:, 0]
        # Wang et al. take any line with no break inside for a title. Here that only shifts the odds.
        stops = passages.lengths.cumsum()
        inner = np.add.reduceat(breaks > 0.5, stops - passages.lengths, dtype=int) - (breaks[stops - 1] > 0.5)
        lone = stops[(inner == 0) & passages.opens & passages.closes] - 1
        breaks[lone] /= breaks[lone] + self.model.decoding.heading_odds * marks[lone, 0]
        return Labels(1 + marks[:, 1:].argmax(1), breaks, breaks > self.model.threshold, pairs)


class TagReader(Reader):
    """The best legal run of tags y, by Viterbi or by a beam. Its score is

        Σ emissions[t, y_t] + Σ transitions[y_(t-1), y_t] + length_penalty * (the number of breaks)

    A CRF has learnt both terms. Otherwise they are log P(y_t | text), and transition_weight times the
    corpus's log P(y_t | y_(t-1)).
    """

    def __init__(self, model: Model, ops: Backend, precision: str) -> None:
        super().__init__(model, ops, precision)
        self.scheme, decoding = SCHEMES[model.tags], model.decoding
        free = np.zeros(self.width)
        moves = np.where(self.scheme.allowed, 0.0, -np.inf) + model.weights.get("crf.transitions", 0.0)
        self.learnt = Chain(moves, free, free)
        if decoding.transition_weight:
            counts = np.array(decoding.tag_pairs) + 1
            moves = moves + decoding.transition_weight * np.log(counts / counts.sum(1, keepdims=True))
        self.chain = Chain(moves + decoding.length_penalty * self.scheme.opens, free, free)

    def decide(self, rows: Array, passages: Windows) -> Labels:
        scheme, lengths, stops = self.scheme, passages.lengths, passages.lengths.cumsum()
        emissions = log_softmax(rows)
        emissions[np.ix_((stops - lengths)[passages.opens], ~scheme.opens)] = -np.inf
        emissions[np.ix_(stops[passages.closes] - 1, ~scheme.closes)] = -np.inf
        if self.model.decoding.beam:
            tags = self._search(emissions, lengths)
        else:
            tags = self.ops.viterbi(emissions, lengths, self.chain)[0]
        # The probabilities are those that training fitted, without the terms that only decoding adds.
        p = self.ops.forward_backward(emissions, lengths, self.learnt)[1] if self.model.crf else softmax(rows)
        breaks = scheme.breaks(p[:, scheme.opens].sum(1).clip(0, 1), lengths)
        return Labels(scheme.marks[tags], breaks, scheme.decode(tags, lengths) > 0, [])

    def _search(self, emissions: Array, lengths: Array) -> Array:
        # Tags that lead nowhere are ruled out first, or a beam could fill with paths that cannot end.
        emissions[self.ops.forward_backward(emissions, lengths, self.chain)[1] == 0] = -np.inf
        moves = np.vstack([self.chain.transitions, self.chain.start])  # the choice before the first is -1
        tags, starts, order = (
            np.empty(len(emissions), np.int64),
            lengths.cumsum() - lengths,
            lengths.argsort(),
        )

        def run(batch: slice) -> None:
            first = starts[order[batch]]

            def scorer(beams: Beams) -> Array:
                return emissions[first[beams.sequences] + beams.step, None] + moves[beams.choices]

            decoding = self.model.decoding
            best = beam_search(scorer, lengths[order[batch]], decoding.beam, history=decoding.history)[0][
                :, 0
            ]
            tags[(first[:, None] + np.arange(best.shape[1]))[best >= 0]] = best[best >= 0]

        self.ops.parallel_map(run, split_evenly(lengths[order], BEAM_ROWS))
        return tags


class LanguageReader(Reader):
    """A beam search in each window, whose rows are the label chosen and the probability of a break."""

    network: LanguageModel

    def __init__(self, model: Model, ops: Backend, precision: str) -> None:
        super().__init__(model, ops, precision)
        self.width = 2

    def read(self, ids: Array, windows: Windows, rows: Array, hints: Array | None) -> Array:
        decoding, bonuses = self.model.decoding, np.zeros((len(ids), 2))
        if hints is not None:
            bonuses = decoding.partner_weight * np.log(np.stack([1 - hints, hints], 1).clip(1e-6))
        insertions = Insertions(self.network, ids, windows.lengths, windows.closes, bonuses)
        labels = insertions.search(decoding, len(self.model.labels))
        return np.stack([labels[rows], insertions.breaks[rows]], 1)

    def decide(self, rows: Array, passages: Windows) -> Labels:
        """The rule for titles: a paragraph ends in a mark only if it has another inside."""
        labels, breaks = rows[:, 0].astype(np.int64), rows[:, 1].clip(0, 1)
        chosen, stops = labels > 0, passages.lengths.cumsum()
        chosen[stops - 1] = breaks[stops - 1] = 0
        chosen[stops - 1] = np.logical_or.reduceat(chosen, stops - passages.lengths)
        breaks[stops - 1] = 1 - np.multiply.reduceat(1 - breaks, stops - passages.lengths)
        marks = np.array([MARKS.index(label) or FULL_STOP for label in self.model.labels])
        return Labels(marks[labels], breaks, chosen, [])


def reader_for(model: Model, ops: Backend, precision: str) -> Reader:
    if isinstance(model.architecture, LanguageArchitecture):
        return LanguageReader(model, ops, precision)
    return (TagReader if model.scheme else GapReader)(model, ops, precision)
