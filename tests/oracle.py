"""A model that knows the answers, for testing all that surrounds a model."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

import pyseg
from pyseg.arrays import spans
from pyseg.models.shared.decoder import Predictions
from pyseg.text.characters import from_codes
from pyseg.text.gaps import Gaps
from pyseg.text.hints import FILL
from pyseg.text.pairs import PAIRS

EDITION = """\
孫子曰：「兵者，國之大事，死生之地，存亡之道，不可不察也。」故經之以五事，校之以計，而索其情：一曰道，二曰天，三曰地，四曰將，五曰法。
道者，令民與上同意，可與之死，可與之生，而不畏危也。天者，陰陽、寒暑、時制也。
子曰：「《詩》三百，一言以蔽之，曰『思無邪』。」
白日依山盡，黃河入海流。
欲窮千里目，更上一層樓。
一作邪，非是。
始計第一
学而时习之，不亦说乎？问曰：“何谓也？”所谓“君子”，如此。
"""


class Oracle:
    """Labels text as the edition has it, whatever its layout.

    Words that the edition lacks get only the breaks that their last three characters have there.
    """

    backend = "numpy"
    search_backend = "numpy"

    def __init__(self, model, edition):
        gaps = Gaps(edition)
        self.model = model
        ends = gaps.lengths.cumsum()
        self.text = from_codes(np.insert(gaps.codes, ends, ord("\n")))
        columns = [gaps.labels, *(gaps.tags(pairs) for pairs in PAIRS)]
        self.labels = np.insert(np.stack(columns, 1), ends, 0, axis=0)
        self.seen = []  # the passages
        self.hints = None

    def paragraphs(self, passage, line_ends):
        """A line goes on into the next if the edition has those words together."""
        start = 0
        for stop, following in pairwise([*line_ends, len(passage)]):
            if passage[max(start, stop - 4) : min(following, stop + 4)] not in self.text:
                yield passage[start:stop]
                start = stop
        yield passage[start:]

    def answers(self, words):
        if (start := self.text.find(words)) >= 0:
            return self.labels[start : start + len(words)]
        answers = np.zeros((len(words), 3), int)
        for n in range(len(words)):
            if (start := self.text.find(words[max(0, n - 2) : n + 1])) >= 0:
                answers[n, 0] = self.labels[start + min(n, 2), 0]
        return answers

    def label(self, codes, lengths, hints=None, closes=None):
        self.hints = hints
        is_line_end = np.zeros(len(codes)) if hints is None else hints[:, FILL]
        paragraphs = []
        for rows in spans(lengths):
            self.seen.append(passage := from_codes(codes[rows]))
            paragraphs += self.paragraphs(passage, 1 + np.flatnonzero(is_line_end[rows]))
        marks, *tags = np.vstack([np.zeros((0, 3), int), *map(self.answers, paragraphs)]).T
        others = {
            kind.name: np.eye(len(kind.depths), dtype="f")[column]
            for kind, column in zip(PAIRS, tags, strict=True)
        }
        ends = np.isin(np.arange(len(codes)) + 1, np.cumsum([len(p) for p in paragraphs]))
        others["paragraph_end"] = np.stack([~ends, ends], 1).astype("f")
        return Predictions(np.maximum(marks, 1), (marks > 0).astype("f"), marks > 0, others)


def knowing(model, edition=EDITION, layout=True):
    model = replace(model, layout=layout)
    segmenter = pyseg.Segmenter(model)
    segmenter.labeller = Oracle(model, edition)
    return segmenter
