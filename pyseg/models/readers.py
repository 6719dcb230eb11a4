"""How each kind of system turns its network's outputs into breaks.

A reader works in two stages. `read` gives a row of numbers for each character of a batch of windows.
`decide` gets those rows joined up into paragraphs, and decodes them.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from pyseg_kernels import Array, Backend, reference
from pyseg_kernels.reference.chain import Chain
from pyseg_kernels.reference.sequences import first_rows, last_rows, run_rows, split_evenly
from pyseg_kernels.reference.softmax import log_softmax, softmax

from ..decode import Beams, beam_search
from ..decode.windows import Windows
from ..text.characters import FULL_STOP, MARKS
from ..text.tags import SCHEMES
from .insertions import Insertions
from .language import LanguageArchitecture, LanguageModel
from .model import Model

BEAM_ROWS = 4096  # characters whose tags are searched at a time


class Labels(NamedTuple):
    """What a model makes of the gaps after N characters."""

    marks: Array  # [N], the likeliest mark if there is a break; never 0
    breaks: Array  # [N], the probability of a break
    chosen: Array  # [N], whether the model's own decoding breaks there
    pairs: list[
        Array
    ]  # [N, K], the probabilities of the tags for each kind of pair that the model knows


class Reader(ABC):
    def __init__(self, model: Model, ops: Backend, precision: str) -> None:
        self.model, self.ops, self.network = model, ops, model.frozen(ops, precision)
        self.width = model.columns[-1].stop  # of a row
        self.decoder = "numpy" if ops is reference else "numba"  # the back end of a beam search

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
        to_marks = np.eye(len(MARKS), dtype=np.float32)[
            [MARKS.index(label) for label in self.model.labels]
        ]
        marks = np.einsum("nk,km->nm", p, to_marks)  # not BLAS, whose threads would spin
        breaks = 1 - marks[:, 0]
        # Wang et al. take any line with no break inside for a title. Here that only shifts the odds.
        first, last = first_rows(passages.lengths), last_rows(passages.lengths)
        inner = np.add.reduceat(breaks > 0.5, first, dtype=int) - (breaks[last] > 0.5)
        lone = last[(inner == 0) & passages.opens & passages.closes]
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
        self.learnt = Chain.over(model.weights.get("crf.transitions", 0.0), self.scheme.allowed)
        moves = self.learnt.transitions
        if decoding.transition_weight:
            counts = np.array(decoding.tag_pairs) + 1
            moves = moves + decoding.transition_weight * np.log(
                counts / counts.sum(1, keepdims=True)
            )
        self.chain = Chain.over(
            moves + decoding.length_penalty * self.scheme.opens, self.scheme.allowed
        )

    def decide(self, rows: Array, passages: Windows) -> Labels:
        scheme, lengths = self.scheme, passages.lengths
        emissions = log_softmax(rows)
        emissions[np.ix_(first_rows(lengths)[passages.opens], ~scheme.opens)] = -np.inf
        emissions[np.ix_(last_rows(lengths)[passages.closes], ~scheme.closes)] = -np.inf
        if self.model.decoding.beam:
            tags = self._search(emissions, lengths)
        else:
            tags = self.ops.viterbi(emissions, lengths, self.chain)[0]
        # The probabilities are those that training fitted, without the terms that only decoding adds.
        p = (
            self.ops.forward_backward(emissions, lengths, self.learnt)[1]
            if self.model.crf
            else softmax(rows)
        )
        breaks = scheme.breaks(p[:, scheme.opens].sum(1).clip(0, 1), lengths)
        return Labels(scheme.marks[tags], breaks, scheme.decode(tags, lengths) > 0, [])

    def _search(self, emissions: Array, lengths: Array) -> Array:
        # Tags that lead nowhere are ruled out first, or a beam could fill with paths that cannot end.
        emissions[self.ops.forward_backward(emissions, lengths, self.chain)[1] == 0] = -np.inf
        moves = np.vstack(
            [self.chain.transitions, self.chain.start]
        )  # the choice before the first is -1
        tags, starts, order = (
            np.empty(len(emissions), np.int64),
            first_rows(lengths),
            lengths.argsort(),
        )
        decoding = self.model.decoding

        def run(batch: slice) -> None:
            first, sizes = starts[order[batch]], lengths[order[batch]]

            def scorer(beams: Beams) -> Array:
                return emissions[first[beams.sequences] + beams.step, None] + moves[beams.choices]

            paths, _ = beam_search(
                scorer, sizes, decoding.beam, history=decoding.history, backend=self.decoder
            )
            best = paths[:, 0]
            tags[run_rows(first, sizes)] = best[best >= 0]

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
        insertions = Insertions(self.network, len(self.model.labels), ids, windows, bonuses)
        return np.stack(insertions.search(decoding, self.decoder), 1)[rows]

    def decide(self, rows: Array, passages: Windows) -> Labels:
        """The rule for titles: a paragraph ends in a mark only if it has another inside."""
        labels, breaks = rows[:, 0].astype(np.int64), rows[:, 1].clip(0, 1)
        chosen, first, last = labels > 0, first_rows(passages.lengths), last_rows(passages.lengths)
        chosen[last] = breaks[last] = 0
        chosen[last] = np.logical_or.reduceat(chosen, first)
        breaks[last] = 1 - np.multiply.reduceat(1 - breaks, first)
        marks = np.array([MARKS.index(label) or FULL_STOP for label in self.model.labels])
        return Labels(marks[labels], breaks, chosen, [])


def reader_for(model: Model, ops: Backend, precision: str) -> Reader:
    if isinstance(model.architecture, LanguageArchitecture):
        return LanguageReader(model, ops, precision)
    return (TagReader if model.scheme else GapReader)(model, ops, precision)
