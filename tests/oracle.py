"""A model that knows the answers, for testing all that surrounds a model."""

import numpy as np

import pyseg
from pyseg.models.shared.decoder import Labels
from pyseg.text.characters import from_codes
from pyseg.text.gaps import Gaps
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
    """Labels a passage as the edition has it. Any other gets only the breaks that its words have there."""

    backend = "numpy"

    def __init__(self, edition):
        gaps = Gaps(edition)
        self.text, self.marks = from_codes(gaps.codes), gaps.labels
        self.tags = [gaps.tags(pairs) for pairs in PAIRS]
        self.seen = []

    def label(self, codes, lengths):
        marks, tags = np.zeros(len(codes), int), np.zeros((2, len(codes)), int)
        for stop, length in zip(lengths.cumsum(), lengths, strict=True):
            rows = slice(stop - length, stop)
            self.seen.append(passage := from_codes(codes[rows]))
            if (start := self.text.find(passage)) >= 0:
                marks[rows] = self.marks[start : start + length]
                tags[:, rows] = [column[start : start + length] for column in self.tags]
            else:
                found = [
                    self.text.find(passage[max(0, n - 2) : n + 1]) + min(n, 2)
                    for n in range(length)
                ]
                marks[rows] = [
                    self.marks[f] * (self.text[f] == c) for f, c in zip(found, passage, strict=True)
                ]
        pairs = {
            kind.name: np.eye(len(kind.depths), dtype="f")[column]
            for kind, column in zip(PAIRS, tags, strict=True)
        }
        return Labels(np.maximum(marks, 1), (marks > 0).astype("f"), marks > 0, pairs)


def knowing(model, edition=EDITION):
    segmenter = pyseg.Segmenter(model)
    segmenter.labeller = Oracle(edition)
    return segmenter
