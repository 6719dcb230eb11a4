"""The loss and the decoder of a tagger, which gives each character a tag of a scheme.

The schemes are in `text.tags`. With a CRF (Lafferty et al. 2001), a tagger scores whole sequences
of tags. Without one, it scores each tag alone.
"""

import numpy as np

import pyseg_kernels
from pyseg_kernels.reference.chain import Chain
from pyseg_kernels.reference.softmax import log_softmax, softmax

from ...arrays import Array, first_rows, last_rows, run_rows, split_evenly
from ...decode import Beams, beam_search
from ...decode.windows import Windows
from ...errors import require
from ...text.tags import SCHEMES
from ..model import Model
from .decoder import Decoder, Predictions
from .loss import Batch, Loss

BEAM_ROWS = 4096  # characters whose tags a thread searches at a time


def check_tagger(model: Model) -> None:
    decoding = model.decoding
    require(model.scheme, "this system needs a tag scheme")
    require(not (model.pairs or model.layout), "a tag scheme has no pairs or layout")
    require(not decoding.partner_weight, "only a language model can be combined with another model")
    if decoding.transition_weight:
        require(
            np.shape(decoding.tag_pairs) == (model.output_size, model.output_size),
            "a transition weight needs the counts of the tags' pairs",
        )


class TagLoss(Loss):
    """-log P(tags): of each window's whole sequence under a CRF, and else of each tag alone."""

    def __call__(self, batch: Batch, weight: float, rng: np.random.Generator) -> float:
        ops = self.ops
        tags = batch.targets["tag"]
        logits, network_backward = self.network(batch.ids, batch.lengths, rng)
        if crf := self.network.crf:
            rows = np.flatnonzero(tags >= 0)  # the frames are no part of the chain
            emissions = ops.embed(logits, rows)
            loss, demissions = crf.loss(emissions, batch.lengths - 2, tags[rows], weight)
            dlogits = ops.scatter(demissions, rows, len(tags))
        else:
            loss, dlogits = ops.cross_entropy(logits, tags, weight)
        network_backward(dlogits)
        return loss


class TagDecoder(Decoder):
    """Finds the best legal sequence of tags y, by Viterbi or by beam search. Its score is

        Σ emissions[t, y_t] + Σ transitions[y_(t-1), y_t] + length_penalty * (number of breaks)

    A CRF has learnt both sums. Without one, as in Wang et al. (2016), the emissions are
    log P(y_t | text), and the transitions are transition_weight times the corpus's
    log P(y_t | y_(t-1)).
    """

    def __init__(self, model: Model, backend: str, precision: str) -> None:
        super().__init__(model, backend, precision)
        self.search_ops = pyseg_kernels.backend(self.search_backend)
        self.scheme = SCHEMES[model.tags]
        decoding = model.decoding

        crf = self.network.crf
        learnt = self.ops.to_host(crf.transitions.value) if crf else 0.0
        self.learnt_chain = Chain.over(learnt, self.scheme.allowed)

        transitions = self.learnt_chain.transitions
        if decoding.transition_weight:
            counts = np.array(decoding.tag_pairs) + 1  # add-one smoothing
            log_p = np.log(counts / counts.sum(1, keepdims=True))
            transitions = transitions + decoding.transition_weight * log_p
        # Each break is followed by a tag that opens a clause, so that is where the bonus goes.
        transitions = transitions + decoding.length_penalty * self.scheme.opens
        self.chain = Chain.over(transitions, self.scheme.allowed)

    def decide(self, rows: Array, passages: Windows) -> Predictions:
        scheme = self.scheme
        lengths = passages.lengths

        # A paragraph starts with a tag that opens a clause, and ends with one that closes it.
        emissions = log_softmax(rows)  # [N, K]
        emissions[np.ix_(first_rows(lengths)[passages.opens], ~scheme.opens)] = -np.inf
        emissions[np.ix_(last_rows(lengths)[passages.closes], ~scheme.closes)] = -np.inf

        if self.model.decoding.beam:
            tags = self._beam_search(emissions, lengths)
        else:
            tags, _ = self.search_ops.viterbi(emissions, lengths, self.chain)

        # The probabilities are those that training fitted, without the terms that decoding adds.
        if self.model.crf:
            _, p, _ = self.search_ops.forward_backward(emissions, lengths, self.learnt_chain)
        else:
            p = softmax(rows)
        p_opens_clause = p[:, scheme.opens].sum(1).clip(0, 1)
        return Predictions(
            marks=scheme.marks[tags],
            breaks=scheme.breaks(p_opens_clause, lengths),
            chosen=scheme.decode(tags, lengths) > 0,
            probabilities={},
        )

    def _beam_search(self, emissions: Array, lengths: Array) -> Array:
        decoding = self.model.decoding
        # Rule out the tags that no legal path uses, or the beam could fill with dead ends.
        _, p, _ = self.search_ops.forward_backward(emissions, lengths, self.chain)
        emissions[p == 0] = -np.inf
        # Before its first step, a hypothesis's last choice is -1, which picks this extra row.
        transitions = np.vstack([self.chain.transitions, self.chain.start])  # [K + 1, K]

        tags = np.empty(len(emissions), np.int64)
        starts = first_rows(lengths)
        by_length = lengths.argsort()  # passages of like lengths finish together

        def search(batch: slice) -> None:
            batch_starts = starts[by_length[batch]]
            batch_lengths = lengths[by_length[batch]]

            def scorer(beams: Beams) -> Array:
                rows = batch_starts[beams.sequences] + beams.step
                return emissions[rows, None] + transitions[beams.choices]  # [A, W, K]

            paths, _ = beam_search(
                scorer,
                batch_lengths,
                decoding.beam,
                history=decoding.history,
                backend=self.search_backend,
            )
            best = paths[:, 0]  # [B, T], padded with -1
            tags[run_rows(batch_starts, batch_lengths)] = best[best >= 0]

        self.ops.parallel_map(search, split_evenly(lengths[by_length], BEAM_ROWS))
        return tags
